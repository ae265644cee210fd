//! A set of files to install under a prefix or pack into an archive.

use std::fs::{self, File};
use std::io::{self, Result, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use zip::write::SimpleFileOptions;

// Modes are fixed, whatever the umask: the registry refuses plugins that anyone can write.
const EXECUTABLE: u32 = 0o755;
const DATA: u32 = 0o644;

#[derive(Default)]
pub(crate) struct Bundle(Vec<Entry>);

struct Entry {
    /// With `/` between its parts.
    path: String,
    mode: u32,
    bytes: Vec<u8>,
}

impl Bundle {
    pub(crate) fn add_executable(&mut self, path: impl Into<String>, bytes: Vec<u8>) {
        self.0.push(Entry { path: path.into(), mode: EXECUTABLE, bytes });
    }

    pub(crate) fn add_data(&mut self, path: impl Into<String>, bytes: Vec<u8>) {
        self.0.push(Entry { path: path.into(), mode: DATA, bytes });
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|entry| (&*entry.path, &*entry.bytes))
    }

    pub(crate) fn install(&self, prefix: &Path) -> Result<()> {
        self.0.iter().try_for_each(|entry| {
            let path = prefix.join(&entry.path);
            entry.write(&path).map_err(|error| naming(&path, &error))
        })
    }

    /// Writes a tarball with everything under `folder`. The same files give the same bytes.
    pub(crate) fn pack(&self, tarball: &Path, folder: &str) -> Result<()> {
        let file = File::create(tarball).map_err(|error| naming(tarball, &error))?;
        let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::default()));
        for Entry { path, mode, bytes } in &self.0 {
            let mut header = tar::Header::new_gnu();
            header.set_size(bytes.len() as u64);
            header.set_mode(*mode);
            header.set_mtime(tar::DETERMINISTIC_TIMESTAMP);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, Path::new(folder).join(path), &bytes[..])?;
        }
        archive.into_inner()?.finish().map(drop)
    }

    /// The same as a zip file, with `prefix` before each name.
    pub(crate) fn zip(&self, archive: &Path, prefix: &str) -> Result<()> {
        let file = File::create(archive).map_err(|error| naming(archive, &error))?;
        let mut archive = zip::ZipWriter::new(file);
        for Entry { path, mode, bytes } in &self.0 {
            let options = SimpleFileOptions::default().unix_permissions(*mode);
            archive.start_file(format!("{prefix}{path}"), options)?;
            archive.write_all(bytes)?;
        }
        Ok(archive.finish().map(drop)?)
    }
}

impl Entry {
    fn write(&self, path: &Path) -> Result<()> {
        let mut folders = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, EXECUTABLE);
        folders.recursive(true).create(path.parent().unwrap_or(path))?;
        // Writing over a plugin in place would crash the programs that have it mapped.
        let partial = path.with_extension("partial");
        fs::write(&partial, &self.bytes)?;
        #[cfg(unix)]
        fs::set_permissions(&partial, std::os::unix::fs::PermissionsExt::from_mode(self.mode))?;
        fs::rename(partial, path)
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| naming(path, &error))
}

fn naming(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    fn bundle(plugin: &[u8]) -> Bundle {
        let mut bundle = Bundle::default();
        bundle.add_executable("lib/plugin.so", plugin.into());
        bundle.add_data("share/licence", b"terms".into());
        bundle
    }

    #[test]
    fn an_upgrade_leaves_an_open_plugin_intact() {
        let prefix = tempfile::tempdir().unwrap();
        let path = prefix.path().join("lib/plugin.so");
        bundle(b"old").install(prefix.path()).unwrap();
        let open = File::open(&path).unwrap();
        bundle(b"new").install(prefix.path()).unwrap();
        assert_eq!(io::read_to_string(open).unwrap(), "old");
        assert_eq!(read(&path).unwrap(), b"new");
    }

    #[test]
    fn a_tarball_has_one_folder_and_fixed_modes() {
        let tarball = tempfile::NamedTempFile::new().unwrap();
        bundle(b"code").pack(tarball.path(), "top").unwrap();
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(tarball));
        let entries = archive.entries().unwrap().map(Result::unwrap).map(|mut entry| {
            let mut text = String::new();
            entry.read_to_string(&mut text).unwrap();
            format!(
                "{} {:o} {text}",
                entry.path().unwrap().display(),
                entry.header().mode().unwrap()
            )
        });
        let expected = ["top/lib/plugin.so 755 code", "top/share/licence 644 terms"];
        assert_eq!(entries.collect::<Vec<_>>(), expected);
    }
}
