//! `infer` steps against real model servers, and against one that breaks each duty in turn.

mod common;

use std::{
    collections::BTreeSet,
    env, fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use common::{RunOutput, TestEnv, project, skip};
use serde_json::{Value, json};

/// The folder into which `scripts/setup` installs the servers, if it has.
fn servers() -> Option<PathBuf> {
    let cache =
        env::var_os("SHAKEDOWN_CACHE_DIR").map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("shakedown")));
    let found = cache.map(|cache| cache.join("servers")).filter(|servers| servers.join("iris").exists());
    if found.is_none() {
        skip("the model servers are not installed: run scripts/setup");
    }
    found
}

struct Server {
    child: Child,
    log: PathBuf,
    http: u16,
    grpc: u16,
}

impl Server {
    /// `command` is given the ports for HTTP and gRPC.
    fn start(env: &TestEnv, command: impl FnOnce(&str, &str) -> Command) -> Self {
        // Below the range from which the system hands out ports, so that no other test's socket takes them meanwhile.
        let free = || {
            std::iter::repeat_with(|| fastrand::u16(10_000..30_000))
                .find(|port| TcpListener::bind(("0.0.0.0", *port)).is_ok())
        };
        let (http, grpc) = (free().unwrap(), free().unwrap());
        let log = env.path(&format!("server-{http}.log"));
        let output = fs::File::create(&log).unwrap();
        let mut command = command(&http.to_string(), &grpc.to_string());
        command.current_dir(env.path("")).stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        Self { child: command.spawn().unwrap(), log, http, grpc }
    }

    fn wait_for(&mut self, path: &str) {
        let answers = |port: u16| -> std::io::Result<bool> {
            let (mut stream, mut status) = (TcpStream::connect(("127.0.0.1", port))?, [0; 12]);
            write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n")?;
            stream.read_exact(&mut status).map(|()| status.ends_with(b"200"))
        };
        let until = Instant::now() + Duration::from_secs(180);
        while !(answers(self.http).unwrap_or(false) && TcpStream::connect(("127.0.0.1", self.grpc)).is_ok()) {
            let alive = self.child.try_wait().unwrap().is_none() && Instant::now() < until;
            assert!(alive, "the server does not start:\n{}", fs::read_to_string(&self.log).unwrap());
            sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// The inference findings of one scenario, each as `severity check`.
fn findings_of(ran: &RunOutput, scenario: &str) -> BTreeSet<String> {
    let own = ran.findings().into_iter().filter(|finding| finding.message.ends_with(&format!("(scenario {scenario})")));
    own.map(|finding| format!("{} {}", finding.severity, finding.check.trim_start_matches("inference/"))).collect()
}

#[test]
fn kserve_and_mlserver_answer_in_every_protocol_and_datatype() {
    let Some(servers) = servers() else { return };
    let env = TestEnv::new();
    let kserve = |script: &str, http: &str, grpc: &str| {
        let mut command = Command::new(servers.join("kserve/bin/python"));
        command.arg(project(script)).args(["--model_name", "iris", "--http_port", http, "--grpc_port", grpc]);
        command
    };
    let mut iris = Server::start(&env, |http, grpc| kserve("fixtures/servers/iris.py", http, grpc));
    let mut parrot = Server::start(&env, |http, grpc| kserve("fixtures/servers/parrot.py", http, grpc));
    let mut mlserver = Server::start(&env, |http, grpc| {
        let parameters = json!({"version": "v1", "uri": servers.join("iris/model.joblib")});
        let model =
            json!({"name": "iris", "implementation": "mlserver_sklearn.SKLearnModel", "parameters": parameters});
        let settings = json!({"http_port": http, "grpc_port": grpc, "parallel_workers": 0, "metrics_endpoint": null});
        env.write("mlserver/model-settings.json", model.to_string())
            .write("mlserver/settings.json", settings.to_string());
        let mut command = Command::new(servers.join("mlserver/bin/mlserver"));
        command.args(["start", "mlserver"]);
        command
    });
    iris.wait_for("/v2/models/iris/ready");
    parrot.wait_for("/openai/v1/models");
    mlserver.wait_for("/v2/models/iris/ready");

    let ports = [
        ("kserve", iris.http),
        ("kserveGrpc", iris.grpc),
        ("mlserver", mlserver.http),
        ("mlserverGrpc", mlserver.grpc),
        ("parrot", parrot.http),
    ];
    let flags = ports.map(|(name, port)| format!("--set={name}={port}"));
    let args = ["run".into(), project("fixtures/scenarios/real-servers.yaml"), "--skip=uninstall".into()];
    let ran = env.run(args.into_iter().chain(flags)).exits(0);

    let calls = ran.runs()[0]["inference"].as_array().unwrap();
    assert_eq!(calls.len(), 16, "{calls:#?}");
    assert!(calls.iter().all(|call| call["complaint"].is_null() && call["latenciesMs"][0].is_u64()), "{calls:#?}");
    for check in ["wrong-answer", "protocols-disagree", "id-not-echoed", "health", "metadata", "malformed-reply"] {
        assert_eq!(ran.status(&format!("inference/{check}")), "passed", "{check}");
    }
    assert_eq!(ran.status("idempotency/outage"), "passed");
    for server in ["kserve", "mlserver"] {
        assert_eq!(findings_of(&ran, server), ["warning error-reply".into()].into(), "a bad tensor gets status 500");
    }
    assert_eq!(findings_of(&ran, "openai"), [].into());
}

/// The fault, the protocols in which it is tried, and the one finding that it must give.
const FAULTS: [(&str, &[&str], &str); 26] = [
    ("strict", &["v2", "grpc"], ""),
    ("factor", &["v2", "grpc"], ""),
    ("versioned", &["v1"], ""),
    ("loaded", &["v2", "grpc"], ""),
    ("engine-dies", &["openai"], "error request-failed"),
    ("rewords", &["openai"], "warning protocols-disagree"),
    ("none", &["v1", "v2", "grpc", "openai"], ""),
    ("triples", &["v2", "grpc"], "error wrong-answer"),
    ("triples", &["unexpected"], "error protocols-disagree"),
    ("own-id", &["v2", "grpc"], "error id-not-echoed"),
    ("short", &["v2", "grpc"], "error malformed-reply"),
    ("no-outputs", &["v2", "grpc"], "error malformed-reply"),
    ("unhealthy", &["v1", "v2", "grpc"], "error health"),
    ("no-platform", &["v2", "grpc"], "error metadata"),
    ("any-model", &["v2", "grpc"], "error error-reply"),
    ("any-model", &["v1", "openai"], "warning error-reply"),
    ("any-tensor", &["v2", "grpc"], "error error-reply"),
    ("plain-error", &["v2"], "error error-reply"),
    ("blames-itself", &["v2", "grpc"], "warning error-reply"),
    ("cold", &["v2"], "warning first-request-failed"),
    ("hangs", &["v2"], "error request-failed"),
    ("endless", &["v2", "grpc"], "error request-failed"),
    ("leaks", &["v2"], "error request-failed"),
    ("no-stream", &["openai"], "error malformed-reply"),
    ("no-done", &["openai"], "error malformed-reply"),
    ("buffered", &["openai", "sized"], "error stream-buffered"),
];

const TOKEN: &str = "hunter2hunter2";

fn step(server: &Server, fault: &str, protocol: &str) -> Value {
    let mut infer = match protocol {
        "openai" | "sized" => {
            json!({"input": {"prompt": "count"}, "stream": true, "expect": "one two three four five six"})
        }
        "unexpected" => json!({"input": [0.5, 2.0], "protocols": ["v1", "v2"]}),
        _ => json!({"input": [0.5, 2.0], "protocols": [protocol], "expect": [1, 4]}),
    };
    let tensor = json!({"name": "x", "datatype": "FP32", "shape": [1], "data": [1.0]});
    let more = match fault {
        "strict" => json!({"input": [1, 2], "expect": [2, 4]}),
        "factor" => {
            json!({"input": {"inputs": [tensor], "outputs": [{"name": "doubled", "parameters": {"factor": 5}}]}, "expect": [5]})
        }
        "versioned" => json!({"version": "2", "expect": ["NaN", "-Infinity"], "duties": false}),
        "loaded" => {
            json!({"load": {"requests": 12, "that": "replies.filter(r, r.outputs[0].values[1] == 4.0).size() == 12"}})
        }
        "rewords" => json!({"input": {"temperature": 0}, "expect": null}),
        _ => json!({}),
    };
    json_patch::merge(&mut infer, &more);
    let fault = if protocol == "sized" { protocol } else { fault };
    let address = json!({
        "url": format!("http://127.0.0.1:{}", server.http),
        "grpcPort": server.grpc,
        "model": "double",
        "headers": {"x-fault": fault, "Authorization": format!("Bearer {TOKEN}")},
        "eventually": fault == "cold",
    });
    json_patch::merge(&mut infer, &address);
    json!({"infer": infer, "timeout": if fault == "hangs" { "1s" } else { "2m" }})
}

#[test]
fn each_broken_duty_gives_its_own_finding() {
    let Some(servers) = servers() else { return };
    let env = TestEnv::new();
    let mut server = Server::start(&env, |http, grpc| {
        let mut command = Command::new(servers.join("kserve/bin/python"));
        command.args([&project("fixtures/servers/faulty.py"), http, grpc]);
        command
    });
    server.wait_for("/v2");
    let cases = FAULTS
        .iter()
        .flat_map(|(fault, protocols, finding)| protocols.iter().map(move |protocol| (*fault, *protocol, *finding)));
    let scenarios = cases.clone().map(|(fault, protocol, _)| {
        // A stream's pace is measured, so it does not share the harness with 32 MiB replies.
        json!({"name": format!("{fault} {protocol}"), "serial": fault == "endless", "steps": [step(&server, fault, protocol)]})
    });
    let suite = json!({
        "apiVersion": "shakedown/v1",
        "kind": "Suite",
        "name": "faults",
        "install": [{"manifests": [project("fixtures/scenarios/stack.yaml")]}],
        "scenarios": scenarios.collect::<Value>(),
    });
    let ran =
        env.write("suite.yaml", format!("{suite:#}")).run(["run", "suite.yaml", "--skip=reinstall,uninstall"]).exits(1);

    for (fault, protocol, finding) in cases {
        let expected: BTreeSet<_> =
            Some(finding.to_owned()).filter(|finding| !finding.is_empty()).into_iter().collect();
        assert_eq!(findings_of(&ran, &format!("{fault} {protocol}")), expected, "{fault} {protocol}\n{}", ran.stdout);
    }
    let report = ran.report.to_string();
    assert!(report.contains("larger than 32 MiB") && report.contains("cannot use Bearer"), "{}", ran.stdout);
    assert!(!ran.stdout.contains(TOKEN) && !report.contains(TOKEN));
}
