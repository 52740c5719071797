//! Runs on a cluster that is somebody else's too. It is a control plane, so no pod gets ready on it.

mod common;

use std::{
    fs,
    process::{Command, Stdio},
};

use common::{RunOutput, SUITE, TestEnv, files_in, kubectl, program};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use rstest::rstest;
use serde_json::{Value, json};
use shakedown::Cluster;

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}";

struct Shared {
    cluster: Cluster,
    env: TestEnv,
    _runtime: tokio::runtime::Runtime,
}

impl Shared {
    fn with(env: TestEnv) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let cluster = runtime.block_on(Cluster::start()).unwrap();
        env.write("kubeconfig", fs::read(cluster.kubeconfig()).unwrap());
        Self { cluster, env, _runtime: runtime }
    }

    #[track_caller]
    fn admin(&self, mut program: Command, line: &str) -> String {
        program.args(line.split(' ')).current_dir(self.env.path("")).env("KUBECONFIG", self.cluster.kubeconfig());
        let output = program.env("HOME", self.env.path("home")).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn kubectl(&self, line: &str) -> String {
        self.admin(Command::new(kubectl()), line)
    }

    /// The names and versions of all objects of the kinds that these tests write.
    fn state(&self) -> String {
        self.kubectl("get ns,cm,secret,svc,crd,pvc -A -o custom-columns=N:.metadata.name,V:.metadata.resourceVersion")
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.env.command(format!("run {line} --cluster kubeconfig --context shakedown").split(' '));
        command.env("KUBECONFIG", self.env.path("kubeconfig"));
        command
    }

    fn run(&self, line: &str) -> RunOutput {
        self.env.finish(self.command(line).output().unwrap())
    }
}

/// An HTTP proxy that leads every CONNECT to this address. Returns its own.
fn proxy_to(server: String) -> std::net::SocketAddr {
    use std::{
        io::{BufRead, BufReader, Write, copy},
        net::{TcpListener, TcpStream},
        thread::spawn,
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    spawn(move || {
        for mut near in listener.incoming().flatten() {
            BufReader::new(&near).lines().map_while(Result::ok).find(String::is_empty);
            let mut far = TcpStream::connect(&server).unwrap();
            near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let (mut from_near, mut from_far) = (near.try_clone().unwrap(), far.try_clone().unwrap());
            spawn(move || copy(&mut from_near, &mut far));
            spawn(move || copy(&mut from_far, &mut near));
        }
    });
    address
}

#[test]
fn a_cluster_behind_a_proxy_takes_a_plugins_login_from_the_home_folder() {
    let shared = Shared::with(TestEnv::new());
    shared.kubectl("create serviceaccount robot");
    shared.kubectl("create clusterrolebinding robot --clusterrole=cluster-admin --serviceaccount=default:robot");
    let version = "client.authentication.k8s.io/v1";
    let login = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": shared.kubectl("create token robot").trim()}});
    let mut config: Value = serde_json::from_str(&shared.kubectl("config view --raw --flatten -o json")).unwrap();
    let cluster = &mut config["clusters"][0]["cluster"];
    let proxy = proxy_to(cluster["server"].as_str().unwrap().trim_start_matches("https://").into());
    // Nothing listens on that port, so only the proxy leads to the server.
    (cluster["server"], cluster["proxy-url"]) = ("https://127.0.0.1:1".into(), format!("http://{proxy}").into());
    let plugin = json!({"apiVersion": version, "command": "sh", "args": ["-c", "cat \"$HOME/login\""], "interactiveMode": "Never"});
    config["users"][0]["user"] = json!({"exec": plugin});
    shared.env.write("kubeconfig", config.to_string()).write("own/login", login.to_string()).write("map.yaml", MAP);
    let mut run = shared.command("map.yaml --apply client-side");
    run.env("SHAKEDOWN_CACHE_DIR", common::cached("")).env("HOME", shared.env.path("own"));
    assert_eq!(shared.env.finish(run.output().unwrap()).exits(0).status("idempotency/changed"), "passed");
    assert!(shared.kubectl("get configmap settings").contains("settings"));
}

#[test]
fn a_run_stops_before_its_first_write_if_it_would_change_what_it_did_not_make() {
    let shared = Shared::with(TestEnv::with("faults/kubeconfig-unannounced"));
    shared.kubectl("create namespace shop");
    shared.kubectl("label namespace shop pod-security.kubernetes.io/enforce=restricted");
    shared.kubectl("create secret generic db --from-literal=pw=of-the-user");
    let before = shared.state();

    let ran = shared.run("suite.yaml --uninstall").exits(2).says("nothing was written").says("--allow-overwrite");
    ran.says("Secret default/db would change in data.pw").says("Namespace shop would change in metadata.labels");
    assert_eq!(shared.state(), before);

    let ran = shared.run("suite.yaml --uninstall --allow-overwrite").exits(0).says("Secret default/db will change");
    assert_eq!(ran.status("uninstall/leftover"), "not-checked");
    let names = |state: String| Vec::from_iter(state.lines().map(|line| line.split(' ').next().unwrap().to_owned()));
    assert_eq!(names(shared.state()), names(before));
    assert!(shared.kubectl("get namespace shop --show-labels").contains("enforce=privileged"));
}

#[test]
fn a_command_is_stopped_at_the_write_and_an_object_that_it_would_not_change_is_left_untouched() {
    let shared = Shared::with(TestEnv::new());
    shared.env.write("map.yaml", MAP);
    shared.kubectl("apply -f map.yaml");
    let before = shared.state();
    shared.run("map.yaml --uninstall").exits(0);
    assert_eq!(shared.state(), before);

    for write in [
        "label configmap settings a=b",
        "delete configmap settings",
        "delete --raw /api/v1/namespaces/default/configmaps",
    ] {
        let command = format!("kubectl create configmap new && kubectl {write}; true");
        shared.env.write("suite.yaml", format!("{SUITE}install: [command: '{command}']"));
        shared.run("suite.yaml").exits(2).says("ConfigMap default/settings would");
        assert_eq!(shared.state(), before, "{write}");
    }
    let stage = "{command: kubectl create configmap new, uninstall: kubectl delete configmap --all --wait=false; true}";
    shared.env.write("suite.yaml", format!("{SUITE}install: [{stage}]"));
    shared.run("suite.yaml --uninstall --skip reinstall --allow-overwrite").exits(0);
    assert_eq!(shared.state(), before);
}

#[test]
fn a_helm_release_that_was_there_is_never_uninstalled() {
    let shared = Shared::with(TestEnv::with("faults/helm-uninstall-deletes-existing"));
    let path = program("kubernetes-helm", "helm");
    let helm = |line: &str| shared.admin(Command::new(&path), line);
    let empty = shared.state();
    shared.run("chart --uninstall").exits(0);
    assert_eq!(shared.state(), empty, "a release of the run's own goes");

    helm("install db chart");
    shared.env.write(
        "thing.yaml",
        "{apiVersion: t.example.com/v1, kind: Thing, metadata: {name: mine}, spec: {owner: somebody}}",
    );
    shared.kubectl("wait --for condition=Established crd/things.t.example.com");
    shared.kubectl("apply -f thing.yaml");
    let before = shared.state();
    shared.run("chart --uninstall").exits(2).says("the Helm release default/db would be upgraded");
    assert_eq!(shared.state(), before);

    let [upgrade, uninstall] =
        ["upgrade --install db chart", "uninstall db"].map(|line| format!("{} {line}", path.display()));
    shared.env.write("suite.yaml", format!("{SUITE}install: [{{command: {upgrade}, uninstall: {uninstall}}}]"));
    shared.run("suite.yaml --uninstall").exits(2).says("would upgrade a Helm release that was there before");
    assert_eq!(shared.state(), before);

    shared.run("suite.yaml --uninstall --allow-overwrite");
    shared.run("chart --uninstall --allow-overwrite --snapshots kept --update-snapshots").exits(0);
    shared.kubectl("get thing/mine pvc/db-data configmap/db-cfg");
    assert!(helm("status db").contains("STATUS: deployed"));
    assert!(!files_in(&shared.env.path("kept")).keys().any(|name| name.starts_with("Thing")));
}

#[test]
fn what_a_run_made_goes_after_an_interrupt_and_what_a_neighbour_made_meanwhile_stays() {
    let shared = Shared::with(TestEnv::with("faults/kubeconfig-unannounced"));
    nix::unistd::mkfifo(&shared.env.path("reached"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    shared.env.edit("suite.yaml", "sleep ${nap}", "echo > reached; sleep 600");
    let before = shared.state();
    let child = shared.command("suite.yaml").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    shared.env.read("reached");
    shared.kubectl("create configmap neighbours");
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();
    shared.env.finish(child.wait_with_output().unwrap()).exits(130);
    shared.kubectl("delete configmap neighbours");
    assert_eq!((shared.state(), shared.env.leftovers()), (before, vec![]));
}

#[test]
fn what_a_neighbour_makes_during_the_run_is_theirs_and_what_kubernetes_makes_for_the_stack_goes() {
    const SET: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db:1}]}}
  volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}]
";
    let shared = Shared::with(TestEnv::with("faults/helm-uninstall-deletes-existing"));
    let neighbour = format!("kubectl --kubeconfig {} apply -f", shared.cluster.kubeconfig().display());
    shared.env.write("thing.yaml", "{apiVersion: t.example.com/v1, kind: Thing, metadata: {name: theirs}}");
    shared.env.write("map.yaml", MAP).write("theirs.yaml", MAP.replace("a: b", "a: theirs")).write("set.yaml", SET);
    let stages = format!(
        "[manifests: [chart/templates/crd.yaml], command: {neighbour} thing.yaml -f theirs.yaml, \
         command: 'kubectl apply -f set.yaml && kubectl wait --for create pvc/d-db-0 && kubectl delete sts db', manifests: [map.yaml]]"
    );
    shared.env.write("suite.yaml", format!("{SUITE}install: {stages}"));
    shared
        .run("suite.yaml --uninstall")
        .exits(2)
        .says("ConfigMap default/settings would change")
        .says("others use them");
    assert_eq!(shared.kubectl("get configmap/settings thing/theirs -o jsonpath={..data.a}"), "theirs");
    assert_eq!(shared.kubectl("get pvc -o name"), "");
}

#[rstest]
#[case::stored_in_a_version_that_is_not_served(false, "None")]
#[case::behind_a_conversion_webhook_that_is_down(
    true,
    "Webhook, webhook: {conversionReviewVersions: [v1], \
    clientConfig: {service: {namespace: default, name: gone}}}"
)]
fn a_definition_stays_while_a_neighbour_may_use_it(#[case] is_moved: bool, #[case] strategy: &str) {
    let shared = Shared::with(TestEnv::new());
    let crd = |v1: &str, v2: &str, strategy: &str| {
        let schema = "schema: {openAPIV3Schema: {type: object}}";
        format!(
            "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: things.t.test}},
              spec: {{group: t.test, scope: Cluster, names: {{kind: Thing, plural: things}}, conversion: {{strategy: {strategy}}},
                versions: [{{name: v1, {v1}, {schema}}}, {{name: v2, {v2}, {schema}}}]}}}}"
        )
    };
    let last = match is_moved {
        true => crd("served: true, storage: false", "served: true, storage: true", strategy),
        false => crd("served: false, storage: true", "served: true, storage: false", strategy),
    };
    shared.env.write("first.yaml", crd("served: true, storage: true", "served: true, storage: false", "None"));
    shared.env.write("thing.yaml", "{apiVersion: t.test/v1, kind: Thing, metadata: {name: theirs}}");
    let neighbour = format!("kubectl --kubeconfig {} apply -f thing.yaml", shared.cluster.kubeconfig().display());
    let stages = format!("[manifests: [first.yaml], command: {neighbour}, manifests: [last.yaml]]");
    shared.env.write("last.yaml", last).write("suite.yaml", format!("{SUITE}install: {stages}"));
    shared.run("suite.yaml --skip reinstall --uninstall");
    assert_eq!(shared.kubectl("get crd -o jsonpath={..metadata.name}{..deletionTimestamp}"), "things.t.test");
}

#[test]
fn other_tenants_objects_are_neither_the_stacks_nor_in_its_bundle() {
    let shared = Shared::with(TestEnv::with("faults/bundle-holds-whole-cluster"));
    shared.kubectl("apply -f other-team.yaml");
    shared.kubectl("create configmap next-door --from-literal=a=MK54nextdoor");
    // It writes past the guard, as another tenant does.
    let neighbour =
        format!("kubectl --kubeconfig {} create configmap late-comer-$$", shared.cluster.kubeconfig().display());
    shared.env.write("neighbour", neighbour).write("map.yaml", MAP);
    let stages = "install: [manifests: [bad.yaml], command: sh neighbour && kubectl apply -f map.yaml]";
    shared.env.write("suite.yaml", [SUITE, stages].concat());
    let ran = shared.run("suite.yaml --uninstall").exits(1);
    assert_eq!(Vec::from_iter(ran.findings().into_iter().map(|finding| finding.check)), ["install/refused"]);
    assert_eq!(ran.runs()[0]["objects"], 2);
    for (name, text) in files_in(&shared.env.path("shakedown-report")) {
        let told =
            ["MK5", "payments", "billing", "next-door", "late-comer"].into_iter().find(|word| text.contains(word));
        assert_eq!(told, None, "in {name}");
    }
    assert_eq!(shared.kubectl("get configmap -o name").matches("late-comer").count(), 2);

    let evidence: Value = serde_json::from_str(&shared.env.read("shakedown-report/bundles/s/evidence.json")).unwrap();
    let listed = evidence["sight"]["only"].as_array().unwrap();
    assert!(
        !listed.is_empty() && listed.iter().all(|part| part["namespace"] == "default" || part["name"] == "default")
    );
}

#[test]
fn a_secret_that_a_command_reads_elsewhere_is_withheld() {
    let shared = Shared::with(TestEnv::with("faults/bundle-holds-whole-cluster"));
    shared.kubectl("apply -f other-team.yaml");
    shared.env.write("read", "kubectl -n payments get secret unrelated -o jsonpath={.data.pw} | base64 -d; false");
    shared.env.write("suite.yaml", format!("{SUITE}install: [command: sh read]"));
    assert!(!shared.run("suite.yaml --skip reinstall").exits(1).says("<withheld>").stdout.contains("MK51"));
}

#[test]
fn objects_go_to_the_contexts_namespace_unless_another_is_given() {
    let shared = Shared::with(TestEnv::new());
    shared.env.write("map.yaml", MAP);
    shared.kubectl("create namespace team");
    shared.kubectl("config --kubeconfig kubeconfig set-context shakedown --namespace team");
    let holders = || shared.kubectl("get cm -A --field-selector metadata.name=settings -o jsonpath={..namespace}");
    shared.run("map.yaml --skip reinstall").exits(0);
    assert_eq!(holders(), "team");
    shared.run("map.yaml --skip reinstall -n default").exits(0);
    assert_eq!(holders(), "default team");
}

#[test]
fn the_administrator_of_one_namespace_gets_a_true_verdict() {
    let shared = Shared::with(TestEnv::with("faults/named-credentials-leak"));
    for (namespace, role) in [("team", "--clusterrole=admin"), ("blind", "--role=writer")] {
        shared.kubectl(&format!("create namespace {namespace}"));
        shared
            .kubectl(&format!("create role writer -n {namespace} --verb=get,create,patch --resource=deployments.apps"));
        shared.kubectl(&format!("create rolebinding member -n {namespace} {role} --user=member"));
    }
    let user = shared.kubectl("config view -o jsonpath={.users[0].name}");
    shared.kubectl(&format!("config --kubeconfig kubeconfig set users.{user}.act-as member"));
    let scenario = "scenarios:
      - {name: new-namespace, steps: [command: 'true']}
      - {name: own, namespace: {name: team}, steps: [assert: {kind: Deployment, metadata: {name: web}}]}
      - {name: beyond, namespace: {name: team}, steps: [assert: {kind: ClusterRole, metadata: {name: view}}]}";
    shared.env.write("suite.yaml", format!("{SUITE}install: [manifests: [app.yaml]]\n{scenario}"));

    let ran = shared.run("suite.yaml -n team --timeout 3s --skip reinstall").exits(1);
    assert_eq!(Vec::from_iter(ran.errors().iter().map(common::Finding::name)), ["web"], "{}", ran.stdout);
    assert_eq!([0, 1, 2].map(|n| &ran.runs()[0]["scenarios"][n]["status"]), ["not-checked", "passed", "not-checked"]);

    let ran = shared.run("app.yaml -n blind --timeout 3s").exits(0).says("not all of the stack could be seen");
    assert_eq!(["install/unsettled", "idempotency/changed"].map(|check| ran.status(check)), ["not-checked"; 2]);
    ran.says("this user may not list the kind Deployment in blind");
    shared.run("app.yaml -n blind --timeout 3s --require api").exits(3);
}
