//! Taking the programs out of a download.

use std::{
    fs::{File, OpenOptions},
    io::{self, BufReader, BufWriter, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    Conda,
    TarBz2,
    /// It has the program of that name in any folder.
    TarGz(&'static str),
    /// The bare program of that name.
    Program(&'static str),
}

/// Writes the programs in `download` straight into `folder`.
pub(super) fn unpack(download: File, format: Format, folder: &Path) -> io::Result<()> {
    let download = BufReader::new(download);
    match format {
        Format::Program(name) => write_program(download, &folder.join(name)),
        Format::TarBz2 => unpack_tar(bzip2::bufread::MultiBzDecoder::new(download), folder, is_in_bin),
        Format::TarGz(name) => {
            unpack_tar(flate2::bufread::GzDecoder::new(download), folder, |path| path.ends_with(name))
        }
        Format::Conda => {
            let mut zip = zip::ZipArchive::new(download)?;
            let payload = zip.file_names().flatten().find(|name| name.starts_with("pkg-")).map(String::from);
            let payload = payload.ok_or_else(|| io::Error::other("the package has no payload"))?;
            unpack_tar(zstd::Decoder::new(zip.by_name(&payload)?)?, folder, is_in_bin)
        }
    }
}

fn is_in_bin(path: &Path) -> bool {
    path.parent() == Some(Path::new("bin"))
}

fn unpack_tar(tar: impl Read, folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> io::Result<()> {
    for entry in tar::Archive::new(tar).entries()? {
        let entry = entry?;
        let path = entry.path()?.into_owned();
        if entry.header().entry_type().is_file()
            && is_wanted(&path)
            && let Some(name) = path.file_name()
        {
            write_program(entry, &folder.join(name))?;
        }
    }
    Ok(())
}

fn write_program(mut content: impl Read, path: &Path) -> io::Result<()> {
    let file = OpenOptions::new().write(true).create_new(true).mode(0o755).open(path)?;
    let mut file = BufWriter::with_capacity(1 << 20, file);
    io::copy(&mut content, &mut file)?;
    file.flush()
}
