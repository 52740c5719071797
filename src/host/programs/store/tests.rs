use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use rstest::rstest;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::*;
use crate::{host::programs::makers::Makers, model::HelmMajor};

#[derive(Clone, Copy)]
enum Reply {
    Whole,
    Cut,
    Corrupt,
    NotFound,
}

fn package() -> Vec<u8> {
    let mut tar = tar::Builder::new(bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast()));
    for path in ["bin/etcd", "info/index.json"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(7);
        tar.append_data(&mut header, path, &b"program"[..]).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

/// Serves the package with these replies in turn, the last for ever, and counts the requests for it.
async fn serve(replies: &'static [Reply]) -> (Download, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/etcd", listener.local_addr().unwrap());
    let sha256 = hex::encode(Sha256::digest(package()));
    let download = Download { name: "etcd-1".into(), url, sum: Sum::Pinned(sha256.clone()), format: Format::TarBz2 };
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let (mut head, mut reader) = (String::new(), BufReader::new(&mut socket));
            while reader.read_line(&mut head).await.unwrap() > 2 {}
            let (status, body, missing) = if head.contains(".sha256") {
                (200, format!("{sha256}  etcd\n").into_bytes(), 0)
            } else {
                match replies[count.fetch_add(1, Ordering::SeqCst).min(replies.len() - 1)] {
                    Reply::Whole => (200, package(), 0),
                    Reply::Cut => (200, package()[..20].to_vec(), 100),
                    Reply::Corrupt => (200, b"a captive portal".to_vec(), 0),
                    Reply::NotFound => (404, Vec::new(), 0),
                }
            };
            let head = format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\n\r\n", body.len() + missing);
            socket.write_all(&[head.as_bytes(), &body].concat()).await.unwrap();
        }
    });
    (download, requests)
}

/// A mirror that has one archive under any name, and lists these sums for the files of `download`.
async fn mirror(download: impl Fn(&Makers) -> Download, os: &'static str, is_sound: bool) -> Download {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let download = download(&Makers::of(os, "aarch64", Some(format!("http://{}/", listener.local_addr().unwrap()))));
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for path in ["kustomize", "release/etcd", "release/etcdctl", "platform/helm"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(7);
        tar.append_data(&mut header, path, &b"program"[..]).unwrap();
    }
    let archive = tar.into_inner().unwrap().finish().unwrap();
    let sum = hex::encode(Sha256::digest(if is_sound { &archive[..] } else { b"" }));
    let sums = format!("{}  another.tar.gz\n{sum}  {}\n", "0".repeat(64), download.url.rsplit('/').next().unwrap());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let (mut head, mut reader) = (String::new(), BufReader::new(&mut socket));
            while reader.read_line(&mut head).await.unwrap() > 2 {}
            let body = if head.contains(".tar.gz HTTP") { &archive } else { sums.as_bytes() };
            let head = format!("HTTP/1.1 200 \r\ncontent-length: {}\r\n\r\n", body.len());
            socket.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
        }
    });
    download
}

#[rstest]
#[case(
    "etcd",
    Makers::etcd,
    "linux",
    "/github.com/etcd-io/etcd/releases/download/v3.7.0/etcd-v3.7.0-linux-arm64.tar.gz"
)]
#[case("kustomize", Makers::kustomize, "macos", "/kustomize%2Fv5.8.1/kustomize_v5.8.1_darwin_arm64.tar.gz")]
#[case("helm", |makers: &Makers| makers.helm(HelmMajor::NEWEST).0, "macos", "/get.helm.sh/helm-v4.2.0-darwin-arm64.tar.gz")]
#[tokio::test]
async fn a_makers_release_is_taken_only_with_the_sum_that_they_list(
    #[case] program: &str,
    #[case] of: fn(&Makers) -> Download,
    #[case] os: &'static str,
    #[case] path: &str,
    #[values(true, false)] is_sound: bool,
) {
    let (root, download) = (tempfile::tempdir().unwrap(), mirror(of, os, is_sound).await);
    assert!(download.url.ends_with(path), "{}", download.url);
    match (Store { root: root.path().into() }).program(&download, program, &Progress::silent()).await {
        Ok(found) => assert_eq!((is_sound, names(found.parent().unwrap())), (true, vec![program.to_owned()])),
        Err(error) => assert!(!is_sound && matches!(error, ProgramError::Corrupt { .. }), "{error}"),
    }
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

async fn etcd(root: &Path, download: &Download) -> Result<PathBuf, ProgramError> {
    Store { root: root.to_owned() }.program(download, "etcd", &Progress::silent()).await
}

#[tokio::test]
async fn eight_first_runs_download_once() {
    let cache = tempfile::tempdir().unwrap();
    let (download, requests) = serve(&[Reply::Whole]).await;
    for program in futures::future::join_all((0..8).map(|_| etcd(cache.path(), &download))).await {
        assert_eq!(fs::read(program.unwrap()).unwrap(), b"program");
    }
    assert_eq!(requests.load(Ordering::SeqCst), 1);
    assert_eq!(names(&cache.path().join("etcd-1")), ["etcd"]);
}

#[tokio::test]
async fn passing_faults_and_the_remains_of_a_killed_run_are_overcome() {
    let cache = tempfile::tempdir().unwrap();
    fs::create_dir_all(cache.path().join(".etcd-1.partial/etcd")).unwrap();
    fs::create_dir_all(cache.path().join("etcd-1")).unwrap();
    let (download, _) = serve(&[Reply::Cut, Reply::Corrupt, Reply::Whole]).await;
    assert!(etcd(cache.path(), &download).await.unwrap().is_file());
    assert_eq!(names(cache.path()), [".etcd-1.lock", "etcd-1"]);
}

#[rstest]
#[case::cut(&[Reply::Cut], "cannot download", 3)]
#[case::corrupt(&[Reply::Corrupt], "is corrupt", 3)]
#[case::absent(&[Reply::NotFound], "cannot download", 1)]
#[tokio::test]
async fn a_lasting_fault_leaves_no_program(
    #[case] replies: &'static [Reply],
    #[case] says: &str,
    #[case] tries: usize,
) {
    let cache = tempfile::tempdir().unwrap();
    let (download, requests) = serve(replies).await;
    let error = etcd(cache.path(), &download).await.unwrap_err().to_string();
    assert!(error.contains(says) && error.contains(&download.url), "{error}");
    assert_eq!(requests.load(Ordering::SeqCst), tries);
    assert_eq!(names(cache.path()), [".etcd-1.lock"]);
}

#[tokio::test]
async fn a_bare_program_is_checked_against_its_published_sum() {
    let cache = tempfile::tempdir().unwrap();
    let (download, requests) = serve(&[Reply::Corrupt, Reply::Whole]).await;
    let download = Download {
        sum: Sum::ListedIn(format!("{}.sha256", download.url)),
        format: Format::Program("etcd"),
        ..download
    };
    assert_eq!(fs::read(etcd(cache.path(), &download).await.unwrap()).unwrap(), package());
    assert_eq!(requests.load(Ordering::SeqCst), 2);
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (download, _) = serve(&[Reply::Whole]).await;
    let error = etcd(file.path(), &download).await.unwrap_err();
    assert_eq!(error.to_string(), format!("cannot write to {}", file.path().display()));
}
