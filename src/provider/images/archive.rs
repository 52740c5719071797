//! What a Docker or OCI archive holds, learnt without reading its layers.

use std::{
    collections::{BTreeMap, HashMap},
    env,
    fs::File,
    io::{self, Read, Seek},
    path::{self, Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use super::reference::in_full;
use crate::{evidence::cluster::LoadedImage, manifest::InputError};

/// Where an image that its archive does not name is filed.
pub(super) const UNNAMED: &str = "shakedown.invalid/image";
/// Manifests and configurations are far smaller than this.
const LARGEST_DOCUMENT: u64 = 4 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Image {
    /// The digest of its configuration, which covers its layers.
    pub id: String,
    /// In full, and at least one.
    pub names: Vec<String>,
}

/// An uncompressed archive with at least one image.
#[derive(Debug)]
pub struct Archive {
    path: PathBuf,
    pub(super) images: Vec<Image>,
    _decompressed: Option<TempPath>,
}

impl Archive {
    /// A compressed archive is first written out in `folder`, since containerd reads plain ones only.
    pub async fn open(path: &Path, folder: &Path) -> Result<Self, InputError> {
        let (file, folder) = (path.to_owned(), folder.to_owned());
        let read = tokio::task::spawn_blocking(move || Self::read(&file, &folder)).await;
        read.unwrap_or_else(|error| Err(error.into())).map_err(|source| {
            InputError::new(path.display(), format!("not an image archive: {source}"))
                .help("make one with `docker save`, or as an OCI archive")
        })
    }

    fn read(path: &Path, folder: &Path) -> io::Result<Self> {
        let decompressed = decompress(path, folder)?;
        let path = path::absolute(decompressed.as_deref().unwrap_or(path))?;
        let images = Contents::of(&path)?.images()?;
        if images.is_empty() {
            return Err(io::Error::other("it holds no image for this machine"));
        }
        Ok(Self { path, images, _decompressed: decompressed })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.images.iter().flat_map(|image| &image.names).map(String::as_str)
    }

    /// Each image once, by its first name.
    pub fn loaded(&self) -> Vec<LoadedImage> {
        let loaded = |image: &Image| LoadedImage { reference: image.names[0].clone(), digest: image.id.clone() };
        self.images.iter().map(loaded).collect()
    }
}

fn decompress(path: &Path, folder: &Path) -> io::Result<Option<TempPath>> {
    let mut file = File::open(path)?;
    let mut magic = [0; 4];
    file.read_exact(&mut magic)?;
    file.rewind()?;
    let mut plain: Box<dyn Read> = match magic {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(file)),
        [0x28, 0xb5, 0x2f, 0xfd] => Box::new(zstd::Decoder::new(file)?),
        _ => return Ok(None),
    };
    let mut copy = NamedTempFile::new_in(folder)?;
    io::copy(&mut plain, &mut copy)?;
    Ok(Some(copy.into_temp_path()))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerImage {
    config: String,
    repo_tags: Option<Vec<String>>,
}

/// An OCI index or manifest.
#[derive(Deserialize)]
struct OciDocument {
    #[serde(default)]
    manifests: Vec<Descriptor>,
    config: Option<Descriptor>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    architecture: String,
}

impl Descriptor {
    fn runs_here(&self) -> bool {
        let here = if env::consts::ARCH == "aarch64" { "arm64" } else { "amd64" };
        self.platform.as_ref().is_none_or(|platform| platform.architecture == here)
    }

    /// OCI's own annotation often holds no more than a tag, which names nothing.
    fn name(&self) -> Option<&String> {
        let standard = self.annotations.get("org.opencontainers.image.ref.name");
        self.annotations.get("io.containerd.image.name").or(standard.filter(|name| name.contains([':', '/'])))
    }
}

/// Where each small file lies in the archive.
struct Contents {
    file: File,
    spans: HashMap<PathBuf, (u64, u64)>,
}

impl Contents {
    fn of(path: &Path) -> io::Result<Self> {
        let mut archive = tar::Archive::new(File::open(path)?);
        let length = path.metadata()?.len();
        let mut spans = HashMap::new();
        for entry in archive.entries_with_seek()? {
            let entry = entry?;
            if entry.raw_file_position().saturating_add(entry.size()) > length {
                return Err(io::Error::other("it is cut short"));
            }
            if entry.size() <= LARGEST_DOCUMENT {
                let name = entry.path()?;
                let name = name.strip_prefix(".").unwrap_or(&name).to_owned();
                spans.insert(name, (entry.raw_file_position(), entry.size()));
            }
        }
        Ok(Self { file: archive.into_inner(), spans })
    }

    fn bytes(&self, name: &str) -> io::Result<Vec<u8>> {
        let missing = || io::Error::other(format!("it has no {name}"));
        let &(start, length) = self.spans.get(Path::new(name)).ok_or_else(missing)?;
        let mut bytes = Vec::new();
        (&self.file).seek(io::SeekFrom::Start(start))?;
        (&self.file).take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn json<T: DeserializeOwned>(&self, name: &str) -> io::Result<T> {
        serde_json::from_slice(&self.bytes(name)?).map_err(|error| io::Error::other(format!("{name}: {error}")))
    }

    fn images(&self) -> io::Result<Vec<Image>> {
        let mut names = Vec::new();
        if self.spans.contains_key(Path::new("manifest.json")) || !self.spans.contains_key(Path::new("index.json")) {
            for image in self.json::<Vec<DockerImage>>("manifest.json")? {
                let id = format!("sha256:{}", hex::encode(Sha256::digest(self.bytes(&image.config)?)));
                names.push((id, image.repo_tags.unwrap_or_default()));
            }
        } else {
            for top in self.json::<OciDocument>("index.json")?.manifests.iter().filter(|top| top.runs_here()) {
                names.extend(self.oci_id(top)?.map(|id| (id, top.name().into_iter().cloned().collect())));
            }
        }
        let mut images: Vec<Image> = Vec::new();
        for (id, names) in names {
            let names = names.iter().map(|name| in_full(name));
            match images.iter_mut().find(|image| image.id == id) {
                Some(image) => image.names.extend(names),
                None => images.push(Image { id, names: names.collect() }),
            }
        }
        for image in images.iter_mut().filter(|image| image.names.is_empty()) {
            image.names.push(format!("{UNNAMED}:{}", image.id.replace(':', "-")));
        }
        Ok(images)
    }

    /// Follows indexes down to this machine's manifest. Nothing nests them as deep as the limit, but a forged one loops.
    fn oci_id(&self, top: &Descriptor) -> io::Result<Option<String>> {
        let mut digest = top.digest.clone();
        for _ in 0..8 {
            let document: OciDocument = self.json(&format!("blobs/{}", digest.replacen(':', "/", 1)))?;
            if let Some(config) = document.config {
                return Ok(Some(config.digest));
            }
            let Some(next) = document.manifests.into_iter().find(Descriptor::runs_here) else { break };
            digest = next.digest;
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use rstest::rstest;

    use super::*;

    const EMPTY_OBJECT: &str = "sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a";

    fn tar(files: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, name, content.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap()
    }

    fn docker(tags: &str) -> Vec<u8> {
        tar(&[("manifest.json", &format!(r#"[{{"Config":"c.json","RepoTags":{tags}}}]"#)), ("c.json", "{}")])
    }

    fn oci(name: &str) -> Vec<u8> {
        let index =
            r#"{"manifests":[{"digest":"sha256:a","annotations":{"org.opencontainers.image.ref.name":"NAME"}}]}"#;
        let platforms =
            r#"{"manifests":[{"digest":"sha256:x","platform":{"architecture":"unknown"}},{"digest":"sha256:b"}]}"#;
        let manifest = format!(r#"{{"config":{{"digest":"{EMPTY_OBJECT}"}}}}"#);
        tar(&[
            ("index.json", &index.replace("NAME", name)),
            ("blobs/sha256/a", platforms),
            ("blobs/sha256/b", &manifest),
        ])
    }

    fn gzip(plain: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(plain).unwrap();
        encoder.finish().unwrap()
    }

    async fn open(bytes: &[u8]) -> Result<Vec<LoadedImage>, InputError> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("image.tar");
        std::fs::write(&path, bytes).unwrap();
        Archive::open(&path, folder.path()).await.map(|archive| archive.loaded())
    }

    #[rstest]
    #[case::docker(docker(r#"["app:1","app:2"]"#), "docker.io/library/app:1")]
    #[case::compressed(gzip(&docker(r#"["team/app:1"]"#)), "docker.io/team/app:1")]
    #[case::untagged(docker("null"), "shakedown.invalid/image:sha256-44136fa3")]
    #[case::oci(oci("registry.test/app:1"), "registry.test/app:1")]
    #[case::oci_with_a_bare_tag(oci("latest"), "shakedown.invalid/image:sha256-44136fa3")]
    #[tokio::test]
    async fn an_image_has_a_name_and_an_id(#[case] bytes: Vec<u8>, #[case] name: &str) {
        let [image] = <[_; 1]>::try_from(open(&bytes).await.unwrap()).unwrap();
        assert!(image.reference.starts_with(name), "{image:?}");
        assert_eq!(image.digest, EMPTY_OBJECT);
    }

    #[rstest]
    #[case::a_file_system(tar(&[("bin/sh", "")]), "it has no manifest.json")]
    #[case::no_image(tar(&[("manifest.json", "[]")]), "it holds no image")]
    #[case::broken_json(tar(&[("manifest.json", "[")]), "manifest.json: EOF")]
    #[case::cut(docker("null")[..520].to_vec(), "it is cut short")]
    #[tokio::test]
    async fn anything_else_is_refused_with_its_cause(#[case] bytes: Vec<u8>, #[case] cause: &str) {
        let error = open(&bytes).await.unwrap_err();
        assert!(error.file.ends_with("image.tar") && error.cause.contains(cause), "{error}");
    }
}
