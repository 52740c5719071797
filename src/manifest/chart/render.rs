//! Renders a chart as it is installed, and in the other ways that the checks compare with that.

use std::{
    cell::RefCell,
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

use futures::future::{OptionFuture, join_all};
use regex::Regex;

use super::{Release, failure, latent, trace::Tracer};
use crate::{
    evidence::chart::{Chart, LatentFault, Move, Variant},
    host::{self, RunOptions},
    manifest::{InputError, LoadError, decode::MOST_BYTES, decode_lossily, place},
    model::{KubeVersion, Object, ObjectId, Objects, chart::in_own_chart},
};

/// Helm allows 53 characters, which hardly a chart survives. Names that GitOps tools compose do reach this length.
const LONG_NAME: &str = "platform-production-eu-west-1-blue-green";
/// Only `helm upgrade` takes these.
const OF_UPGRADE: [&str; 6] = [
    "--reuse-values",
    "--reset-values",
    "--reset-then-reuse-values",
    "--cleanup-on-fail",
    "--history-max",
    "--install",
];

/// What a chart is told of the cluster before there is one.
pub struct Capabilities<'a> {
    pub kubernetes: KubeVersion,
    /// Whether the cluster may turn out to be of another version.
    pub is_guess: bool,
    /// Of what is installed before the chart.
    pub crds: &'a Objects,
}

pub struct Rendering {
    pub objects: Objects,
    /// Once more, the same way.
    pub again: Objects,
    pub chart: Chart,
}

struct Renderer<'a> {
    flags: Vec<String>,
    tracer: Tracer<'a>,
    /// Most templates come out the same each time, and large CRDs are dear to read.
    read: RefCell<HashMap<(String, String), Vec<Object>>>,
}

impl Release {
    pub async fn render(&self, cluster: Capabilities<'_>) -> Result<Rendering, LoadError> {
        static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
            let names = r"rand[A-Z]\w*|gen[A-Z]\w*|uuidv4|now|ago|htpasswd|bcrypt|encryptAES|shuffle|keys|values";
            Regex::new(&format!(r"[\s(|{{]({names})[\s)}}]")).expect("a valid pattern")
        });
        let actions = self.source.actions();
        let asks_for = asked_apis(&actions);
        let flags = api_versions(&asks_for, cluster.crds).map(|version| format!("--api-versions={version}"));
        let flags = flags.chain([format!("--kube-version={}", cluster.kubernetes)]).collect();
        let mut renderer = Renderer { flags, tracer: Tracer::new(&self.source), read: RefCell::default() };
        if let Some(least) = failure::least_kubernetes(&self.source, cluster.kubernetes).filter(|_| cluster.is_guess) {
            renderer.flags.push(format!("--kube-version={least}"));
        }
        let lean = self.without_large_plain_files(&actions)?;
        let moves = lean.moves(&actions);
        let if_needed = |is_needed: bool, flag| OptionFuture::from(is_needed.then(|| renderer.objects(&lean, flag)));
        let (own, latent, again, as_upgrade, moved) = tokio::join!(
            renderer.objects(self, None),
            renderer.latent_faults(&lean),
            if_needed(RANDOM.is_match(&actions), None),
            if_needed(actions.contains(".IsUpgrade") || actions.contains(".IsInstall"), Some("--is-upgrade")),
            join_all(moves.iter().map(|(_, release)| renderer.objects(release, None))),
        );
        let own = own?;
        let known: Objects = cluster.crds.iter().chain(&own).collect();
        let split = |all: &[Object], namespace: &str| -> (Objects, Objects) {
            all.iter().map(|object| place(object, namespace, &known)).partition(|object| !object.is_helm_test())
        };
        let (objects, tests) = split(&own, &self.namespace);
        let is_plain = |object: &&Object| object.template().is_some_and(|path| !lean.source.files.contains_key(path));
        let plain = Vec::from_iter(own.iter().filter(is_plain).cloned());
        let split = |others: &[Object], namespace: &str| split(&[&plain, others].concat(), namespace);
        let again = again.transpose()?.map_or(objects.clone(), |all| split(&all, &self.namespace).0);
        let differing = |others: &Objects| -> Objects {
            others.iter().filter(|other| objects.get(other.id()).is_none_or(|own| own.json() != other.json())).collect()
        };
        // A chart may refuse an upgrade that it cannot look up the old values for.
        let as_upgrade = as_upgrade.and_then(Result::ok).map(|all| differing(&split(&all, &self.namespace).0));
        let mut variants = Vec::new();
        for ((change, Release { name: release, namespace, .. }), rendered) in moves.into_iter().zip(moved) {
            // A chart that refuses a name or a namespace has told its users so.
            let Ok(all) = rendered.map(|all| split(&all, &namespace).0) else { continue };
            let dropped = objects.iter().map(Object::id).filter(|id| !all.contains(id)).cloned().collect();
            variants.push(Variant { change, release, namespace, changed: differing(&all), dropped });
        }
        let chart = Chart {
            release: self.name.clone(),
            namespace: self.namespace.clone(),
            helm: self.helm.version.clone(),
            is_helm_chosen: false,
            tests,
            as_upgrade: as_upgrade.unwrap_or_default(),
            variants,
            latent,
            asks_for,
            floats: self.written_floats(),
            uses_revision: actions.contains(".Release.Revision"),
            uses_lookup: actions.contains("lookup "),
            swaps: Vec::new(),
            source: self.source.clone(),
        };
        Ok(Rendering { objects, again, chart })
    }

    /// The objects of what `helm get manifest` printed.
    pub fn read_manifest(&self, output: &str) -> Result<Vec<Object>, InputError> {
        Renderer { flags: Vec::new(), tracer: Tracer::new(&self.source), read: RefCell::default() }.read(output)
    }

    /// Large CRDs are most of Helm's work, and a file with no actions comes out the same however it is rendered.
    fn without_large_plain_files(&self, actions: &str) -> Result<Self, LoadError> {
        const LARGE: usize = 64 << 10;
        let is_plain = |path: &str, bytes: &[u8]| {
            let is_unread = |folder: &str| in_own_chart(path).starts_with(folder) && !actions.contains(folder);
            let is_manifest = is_unread("crds/") || (is_unread("templates/") && !actions.contains("BasePath"));
            is_manifest && bytes.len() > LARGE && memchr::memmem::find(bytes, b"{{").is_none()
        };
        let mut files = self.source.files.clone();
        files.retain(|path, bytes| !is_plain(path, bytes));
        Ok(if files.len() < self.source.files.len() { self.with_files(files, true)? } else { self.clone() })
    }

    /// Where values name the release or its namespace, whoever moves it is meant to change those too.
    fn moves(&self, actions: &str) -> Vec<(Move, Self)> {
        let source = &self.source;
        let of_user =
            source.values.iter().map(|file| &*file.text).chain(source.set.values().chain(&source.args).map(|s| &**s));
        let of_user: Vec<_> = of_user.collect();
        // Such as `shop-db`, `http://shop:80` or `db.shop.svc`, but not an image or a class that is called so.
        let names = |texts: &[&str], word: &str, key: &str| {
            let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim_start().starts_with('#'));
            lines.map(|line| line.split_once(": ").or(line.rsplit_once('=')).unwrap_or(("", line))).any(
                |(own, value)| {
                    let (own, value) = (
                        own.to_lowercase(),
                        value.split(" #").next().unwrap_or_default().trim_matches([' ', '"', '\'']),
                    );
                    let host =
                        value.rsplit("://").next().and_then(|rest| rest.split([':', '/']).next()).unwrap_or_default();
                    let is_in_host =
                        host.split('.').any(|label| label == word || label.starts_with(&format!("{word}-")));
                    !own.contains("image")
                        && !own.contains("repository")
                        && is_in_host
                        && (host != word || own.contains(key) || value != word)
                },
            )
        };
        let renamed = |change, name: String| (change, self.moved(&name, &self.namespace));
        let mut moves = Vec::new();
        if actions.contains(".Release.Name") && !names(&of_user, &self.name, "name") {
            moves.extend([renamed(Move::OtherName, "prod".into()), renamed(Move::LongName, LONG_NAME.into())]);
        }
        let all_values = [&of_user[..], &[source.text("values.yaml").unwrap_or_default()]].concat();
        if !names(if self.namespace == "default" { &of_user } else { &all_values }, &self.namespace, "namespace") {
            moves.push((Move::OtherNamespace, self.moved(&self.name, &format!("{}-b", self.namespace))));
        }
        moves
    }

    fn written_floats(&self) -> BTreeSet<String> {
        let source = &self.source;
        let texts =
            source.files.keys().filter_map(|path| source.text(path)).chain(source.values.iter().map(|f| &*f.text));
        let texts = texts.chain(source.set.values().chain(&source.args).map(String::as_str));
        let lines = texts.filter(|text| text.contains("e+")).flat_map(str::lines);
        lines.filter_map(|line| line.split('#').next()).flat_map(Chart::floats_in).map(Into::into).collect()
    }
}

impl Renderer<'_> {
    async fn objects(&self, release: &Release, flag: Option<&str>) -> Result<Vec<Object>, LoadError> {
        // With --debug, Helm also prints what is no valid YAML.
        let mut command = release.with_chart(&["template", "--include-crds", "--debug"], &OF_UPGRADE);
        command.args(&self.flags).args(flag).env("KUBECONFIG", "/dev/null");
        let finished = host::run(command, RunOptions { capture: MOST_BYTES + 1, ..RunOptions::default() }).await?;
        let objects = self.read(&decode_lossily(&release.source.name, &finished.stdout.bytes)?.text)?;
        if finished.success() { Ok(objects) } else { Err(failure::of(&finished, &self.tracer).into()) }
    }

    /// Tries all features at once, and only if that fails each of the first few by itself.
    async fn latent_faults(&self, release: &Release) -> Vec<LatentFault> {
        const MOST_SWITCHES: usize = 24;
        let (mut faults, switches) = (latent::undefined_helpers(&self.tracer), latent::switches(&release.source));
        let with = async |switches: &[String]| {
            self.objects(release, Some(&format!("--set={}=true", switches.join("=true,")))).await
        };
        if switches.is_empty() || with(&switches).await.is_ok() {
            return faults;
        }
        for switch in switches.chunks(1).take(MOST_SWITCHES) {
            if let Err(LoadError::Input(error)) = with(switch).await {
                faults.extend(latent::of_switch(&switch[0], error));
            }
        }
        faults
    }

    /// Helm heads each document with `# Source: PATH`.
    fn read(&self, output: &str) -> Result<Vec<Object>, InputError> {
        let mut pieces: Vec<(String, String)> = Vec::new();
        for line in output.split_inclusive('\n') {
            match (line.strip_prefix("# Source: ").map(str::trim_end), pieces.last_mut()) {
                (Some(template), Some((last, _))) if template == *last => {}
                (Some(template), _) if self.tracer.locate(template).is_some() => {
                    pieces.push((template.into(), String::new()))
                }
                (_, Some((_, text))) => text.push_str(line),
                (_, None) => {}
            }
        }
        let (mut objects, mut read) = (Vec::new(), self.read.borrow_mut());
        for piece in pieces {
            if !read.contains_key(&piece) {
                read.insert(piece.clone(), self.tracer.objects(&piece.0, &piece.1)?);
            }
            objects.extend_from_slice(&read[&piece]);
        }
        Ok(objects)
    }
}

/// Such as `policy/v1` and `policy/v1/PodDisruptionBudget`.
fn asked_apis(actions: &str) -> BTreeSet<String> {
    static API: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""((?:[a-z0-9.-]+/)?v\d\w*(?:/[A-Z]\w+)?)""#).expect("a valid pattern"));
    let actions = actions.split("}}").filter(|action| action.to_lowercase().contains("capabilities"));
    actions.flat_map(|action| API.captures_iter(action)).map(|found| found[1].to_owned()).collect()
}

/// With no cluster, Helm knows the groups of Kubernetes but none of their kinds, and no CRD.
fn api_versions(asked: &BTreeSet<String>, crds: &Objects) -> impl Iterator<Item = String> {
    let is_stable = |api: &&String| {
        let version = api.split('/').rfind(|part| part.starts_with('v')).unwrap_or_default();
        let group = api.split('/').next().filter(|group| *group != version).unwrap_or_default();
        version[1..].parse::<u8>().is_ok() && ObjectId::new(group, "", "", "").is_built_in()
    };
    let of_crd = |crd: &Object| {
        let (group, kind) = (crd.at("/spec/group").text(), crd.at("/spec/names/kind").text());
        Vec::from_iter(
            crd.served_versions().iter().flat_map(|v| [format!("{group}/{v}"), format!("{group}/{v}/{kind}")]),
        )
    };
    Vec::from_iter(asked.iter().filter(is_stable).cloned().chain(crds.iter().flat_map(of_crd))).into_iter()
}
