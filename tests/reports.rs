//! Reports, snapshots, `merge` and `diff`, through the program.

mod common;

use std::{collections::BTreeMap, env, fs, path::Path, process::Command};

use common::{TestEnv, project, skip};
use serde_json::{Value, json};

const QUICK: [&str; 2] = ["--skip", "reinstall,uninstall"];

/// Has a value of each kind that a cluster draws, and a password that is also outside its Secret.
const STACK: &str = "\
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop}, stringData: {password: planted-password}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
data:
  dsn: host=db password=planted-password mode=safe
---
{apiVersion: v1, kind: Service, metadata: {name: web, namespace: shop}, spec: {type: NodePort, ports: [{port: 80}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, namespace: shop}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: run, image: example.invalid/migrate}]}}}
";

fn files(dir: &Path) -> BTreeMap<String, String> {
    let files = walkdir::WalkDir::new(dir).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file());
    let name = |path: &Path| path.strip_prefix(dir).unwrap().display().to_string();
    files.map(|file| (name(file.path()), String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into())).collect()
}

#[test]
fn fresh_clusters_give_identical_snapshots_and_a_change_shows_without_its_secret() {
    let env = TestEnv::new();
    let run = |flags: &[&str]| env.run([&["run", "stack.yaml", "--snapshots"], flags, &QUICK].concat());
    env.write("stack.yaml", STACK);
    run(&["first", "--update-snapshots"]).exits(0);
    run(&["second", "--update-snapshots"]).exits(0);
    let snapshots = files(&env.path("first"));
    assert_eq!(snapshots, files(&env.path("second")));
    assert!(snapshots["Secret_shop_db.yaml"].contains("password: <withheld>"), "{snapshots:#?}");
    env.run(["diff", "first", "second"]).exits(0);

    env.write("stack.yaml", STACK.replace("mode=safe", "mode=fast"));
    let ran = run(&["first"]).exits(1);
    let finding = ran.only("snapshot/changed");
    assert_eq!((finding.name(), finding.line(), ran.errors().len()), ("settings", 9, 1));
    assert!(ran.stdout.contains("password=<withheld> mode=fast"), "{}", ran.stdout);
    let diff = env.finish(env.command(["diff", "first", "shakedown-report"]).output().unwrap()).exits(1).stdout;
    assert!(diff.contains("~ ConfigMap shop/settings") && diff.ends_with("0 added, 0 removed, 1 changed\n"), "{diff}");

    let outputs = snapshots.into_iter().chain(files(&env.path("shakedown-report")));
    for (name, text) in outputs.chain([("stdout".into(), ran.stdout), ("stderr".into(), ran.stderr)]) {
        assert!(!text.contains("planted-password") && !text.contains("cGxhbnRlZC1wYXNzd29yZA"), "{name}");
    }
}

fn service(name: &str, node_port: &str) -> String {
    let metadata = format!("{{name: {name}, namespace: default}}");
    format!(
        "---\napiVersion: v1\nkind: Service\nmetadata: {metadata}\nspec:\n  type: NodePort\n  ports:\n  \
         - port: 80\n    nodePort: {node_port}\n"
    )
}

#[test]
fn a_baseline_excuses_old_findings_wherever_they_move() {
    let env = TestEnv::new();
    let lint = |flags: &[&str]| env.run([&["lint", "stack.yaml", "--fail-on", "warning"], flags].concat());
    env.write("stack.yaml", service("old", "31380"));
    lint(&["--report-dir", "before"]).exits(1);
    env.write("stack.yaml", format!("\n\n{}", service("old", "31380")));
    let excused = lint(&["--baseline", "before/report.json"]).exits(0);
    assert_eq!(excused.runs()[0]["baselined"], json!([excused.findings()[0].fingerprint]));
    env.write("stack.yaml", service("new", "31390") + &service("old", "31380"));
    let stdout = lint(&["--baseline", "before/report.json"]).exits(1).stdout;
    assert!(stdout.contains("31390") && !stdout.contains("31380"), "{stdout}");
}

#[test]
fn github_gets_annotations_and_a_summary_after_what_other_steps_wrote() {
    let env = TestEnv::new();
    env.write("a, b.yaml", service("gate", "31380")).write("summary", "earlier\n");
    let mut command = env.command(["lint", "a, b.yaml"]);
    let ran = env.finish(command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary").output().unwrap());
    assert!(ran.stdout.contains("::warning file=a%2C b.yaml,line=9,title=port/fixed-node-port::"), "{}", ran.stdout);
    assert_eq!(env.read("summary"), format!("earlier\n{}\n", env.read("shakedown-report/summary.md")));
}

/// Three cells, of which the first is sound.
fn matrix(env: &TestEnv) {
    for (release, node_port) in [("a", "30080"), ("b", "99"), ("c", "99")] {
        env.write(&format!("{release}.yaml"), service("gate", node_port));
    }
    env.write(
        "suite.yaml",
        "apiVersion: shakedown/v1\nkind: Suite\nname: gate\nvars: {release: a}\nmatrix: {release: [a, b, c]}\n\
         install:\n  - manifests: ['${release}.yaml']\n",
    );
}

#[test]
fn shards_merge_only_if_all_are_there_and_alike() {
    let env = TestEnv::new();
    let shard =
        |shard: &str, dir: &str| env.run(["lint", "suite.yaml", "--shard", shard, "--report-dir", dir]).exits(1);
    matrix(&env);
    shard("1/2", "one");
    shard("2/2", "two");
    let merged = env.run(["merge", "two/report.json", "one"]).exits(1);
    assert_eq!(merged.runs().iter().map(|run| &run["verdict"]).collect::<Vec<_>>(), ["pass", "fail", "fail"]);
    assert_eq!(merged.stdout.matches("error[").count(), 1, "{}", merged.stdout);

    assert!(env.run(["merge", "one"]).exits(3).stdout.contains("shard 2/2 left no report"));
    env.write("suite.yaml", env.read("suite.yaml") + "# edited\n");
    shard("2/2", "two");
    assert!(env.run(["merge", "one", "two"]).exits(2).stderr.contains("different inputs"));
}

#[test]
fn diff_says_what_it_cannot_compare() {
    let env = TestEnv::new();
    matrix(&env);
    env.write("notes/readme.txt", "").run(["lint", "suite.yaml", "--report-dir", "linted"]).exits(1);
    for (args, cause) in [
        (&["notes", "notes"][..], "neither snapshots nor a report"),
        (&["absent", "notes"], "absent: No such file"),
        (&["linted", "linted", "--run", "="], "--run"),
        (&["linted", "linted", "--run", "=b"], "resources were not stored"),
    ] {
        let stderr = env.run([&["diff"], args].concat()).exits(2).stderr;
        assert!(stderr.contains(cause), "{stderr}");
    }
}

/// Opens the report in Chromium, and gives the value of `script` there.
fn in_browser(env: &TestEnv, script: &str, flags: &[&str]) -> Option<Value> {
    let Some(browser) = ["chromium-headless-shell", "chromium"].into_iter().find_map(|name| which::which(name).ok())
    else {
        skip("no Chromium is installed; run scripts/setup");
        return None;
    };
    let probe = format!("<script>document.body.textContent = JSON.stringify((() => {{ {script} }})())</script></body>");
    env.write("probed.html", env.read("shakedown-report/report.html").replace("</body>", &probe));
    let mut command = Command::new(browser);
    command.args(["--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]).args(flags);
    command.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
    command.arg(format!("--user-data-dir={}", env.path("browser").display()));
    let output = command.arg(format!("file://{}", env.path("probed.html").display())).output().unwrap();
    let page = String::from_utf8_lossy(&output.stdout);
    let body = page.split_once("<body>").and_then(|(_, rest)| rest.split_once("</body>")).map(|(body, _)| body);
    Some(serde_json::from_str(body.unwrap_or_default()).unwrap_or_else(|_| panic!("{output:?}")))
}

#[test]
fn the_page_filters_five_hundred_findings_and_has_a_dark_mode() {
    let env = TestEnv::new();
    let services = (0..500).map(|n| service(&format!("gate-{n}-x"), &(31000 + n).to_string()));
    let marked_up = service("broken", "99 # <img src=x>");
    env.write("stack.yaml", services.collect::<String>() + &marked_up).run(["lint", "stack.yaml"]).exits(1);
    let script = "
        const form = document.forms.filter;
        const shown = (field, value) => {
            form.reset();
            form.elements[field].value = value;
            form.dispatchEvent(new Event('input'));
            return [...document.querySelectorAll('.finding')].filter((node) => node.offsetParent).length;
        };
        return {
            shown: [shown('text', ''), shown('text', 'GATE-42-x'), shown('text', 'nowhere gate'), shown('severity', 'error')],
            fetched: document.querySelectorAll('[src], link').length,
            quoted: document.body.textContent.includes('<img src=x>'),
            paper: getComputedStyle(document.body).backgroundColor,
        };";
    let Some(light) = in_browser(&env, script, &[]) else { return };
    assert_eq!(light, json!({"shown": [501, 1, 0, 1], "fetched": 0, "quoted": true, "paper": "rgb(255, 255, 255)"}));
    let dark = in_browser(&env, script, &["--blink-settings=preferredColorScheme=0"]).unwrap();
    assert_eq!(dark["paper"], "rgb(20, 23, 28)");
}

#[test]
fn the_qualification_guide_works_as_written() {
    let (env, guide) = (TestEnv::new(), fs::read_to_string(project("docs/qualification.md")).unwrap());
    let blocks = |fence| guide.split(fence).skip(1).map(|rest| rest.split("```").next().unwrap()).collect::<String>();
    std::os::unix::fs::symlink(project("fixtures"), env.path("fixtures")).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_shakedown")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-ec", &blocks("```sh\n")]).current_dir(env.path("")).env_remove("GITHUB_STEP_SUMMARY");
    shell.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
    env.finish(shell.output().unwrap()).exits(0);

    let (changes, page) = (env.read("changes.txt"), env.read("qualification/report.html"));
    assert!(changes.starts_with(&blocks("```text\n")), "{changes}");
    for text in ["now allows get, list on secrets", "the load balancer is wired", "sha256:", "--upgrade-from"] {
        assert!(page.contains(text), "{text}");
    }
}
