//! Getting Kubernetes and shakedown itself from a server of this machine that is laid out like their releases.

mod common;

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use common::{RunOutput, TestEnv, program, project};
use rstest::rstest;

const SUITE: &str = "apiVersion: shakedown/v1\nkind: Suite\nname: shop
install: [{command: 'echo ${kubernetes} >version'}, {manifests: [map.yaml]}]";

/// Serves the folder's files, and returns its URL.
fn serve(folder: PathBuf) -> String {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or("/-");
            _ = match fs::File::open(folder.join(&path[1..])) {
                Ok(mut file) => {
                    write!(client, "HTTP/1.0 200 OK\r\n\r\n").and_then(|()| io::copy(&mut file, &mut client).map(drop))
                }
                Err(_) => write!(client, "HTTP/1.0 404 Not Found\r\n\r\n"),
            };
        }
    });
    url
}

/// Runs a script in a folder that it makes, with these as `$1` and so on.
fn in_folder(folder: &Path, script: &str, args: &[PathBuf]) {
    fs::create_dir_all(folder).unwrap();
    assert!(Command::new("sh").args(["-ec", script, "sh"]).args(args).current_dir(folder).status().unwrap().success());
}

/// With a cache that holds only the pinned programs of 1.34 and Helm.
fn run_with_mirror(env: &TestEnv) -> RunOutput {
    env.write("suite.yaml", SUITE).write("map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    fs::create_dir_all(env.path("cache/programs")).unwrap();
    let pinned = [
        ("kubernetes-server-1.34", "kube-apiserver"),
        ("kubernetes-client-1.34", "kubectl"),
        ("kubernetes-helm-4", "helm"),
        ("etcd-3.4", "etcd"),
    ];
    for (package, name) in pinned {
        let folder = program(package, name).parent().unwrap().to_owned();
        symlink(&folder, env.path("cache/programs").join(folder.file_name().unwrap())).unwrap();
    }
    let mut command = env.command(["run", "suite.yaml", "--skip", "reinstall,uninstall"]);
    command.env("SHAKEDOWN_CACHE_DIR", env.path("cache")).env("NO_PROXY", "*");
    env.finish(command.env("SHAKEDOWN_MIRROR", serve(env.path("mirror"))).output().unwrap()).exits(0)
}

#[test]
fn the_default_version_comes_from_its_makers() {
    let env = TestEnv::new();
    let release = env.path("mirror/dl.k8s.io/release");
    in_folder(&release, "echo v1.37.2 >stable-1.37.txt", &[]);
    let programs =
        ["kube-apiserver", "kube-controller-manager", "kubectl"].map(|it| program(&format!("{it}-1.37"), it));
    let script = r#"for file; do ln -s "$file"; sha256sum <"$file" | cut -c-64 >"${file##*/}.sha256"; done"#;
    in_folder(&release.join("v1.37.2/bin/linux/amd64"), script, &programs);
    let script = r#"name=etcd-v3.7.0-linux-amd64
        tar -cC "${1%/*}" --transform "s|^|$name/|" etcd | gzip -1 >$name.tar.gz && sha256sum $name.tar.gz >SHA256SUMS"#;
    in_folder(
        &env.path("mirror/github.com/etcd-io/etcd/releases/download/v3.7.0"),
        script,
        &[program("etcd-3.7", "etcd")],
    );

    let ran = run_with_mirror(&env);
    assert_eq!((&ran.runs()[0]["serverVersion"], env.read("version")), (&"1.37.2".into(), "1.37\n".into()));
    assert!(env.path("cache/programs/etcd-3.7.0/etcd").exists());
}

#[test]
fn where_the_default_version_is_out_of_reach_the_run_says_which_it_takes() {
    let env = TestEnv::new();
    let ran = run_with_mirror(&env);
    assert_eq!((&ran.runs()[0]["serverVersion"], env.read("version")), (&"1.34.3".into(), "1.34\n".into()));
    assert!(ran.stderr.contains("using Kubernetes 1.34: the default, 1.37, is not in the cache"), "{}", ran.stderr);
}

#[rstest]
#[case::released("", 0)]
#[case::not_released("rm *.gz*", 4)]
#[case::corrupt("echo >>$name.tar.gz", 1)]
#[case::with_no_sum("rm *.sha256", 1)]
fn the_action_takes_a_released_binary_if_its_sum_is_right(#[case] damage: &str, #[case] code: i32) {
    let env = TestEnv::new();
    let script = "name=shakedown-x86_64-unknown-linux-musl; mkdir $name; echo program >$name/shakedown
        tar -czf $name.tar.gz $name; sha256sum --binary $name.tar.gz >$name.tar.gz.sha256\n";
    in_folder(&env.path("release"), &(script.to_owned() + damage), &[]);
    let mut command = Command::new(project("scripts/download-release"));
    command.arg(serve(env.path("release"))).arg(env.path("bin")).env("no_proxy", "*");
    env.finish(command.output().unwrap()).exits(code);
    assert_eq!(fs::read_to_string(env.path("bin/shakedown")).ok().as_deref(), (code == 0).then_some("program\n"));
}
