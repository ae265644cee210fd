//! The disk cache of one device and driver. It is disposable: an entry that is missing, damaged
//! or cannot be written only costs the time to make it again.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

const CHECKSUM_BYTES: usize = 16;
/// Room for several thousand programs, where a model needs dozens.
pub(super) const MAX_PROGRAM_BYTES: u64 = 512 << 20;

#[derive(Debug)]
pub(crate) struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// `identity` names the device and its driver's version.
    pub(crate) fn new(root: Option<&Path>, identity: &str) -> Self {
        Self {
            folder: root
                .map(|root| root.join(format!("opencl-{:016x}", xxh3_64(identity.as_bytes())))),
        }
    }

    /// The name of the entry of this kind that `key` determines.
    pub(crate) fn entry(kind: &str, key: &str) -> String {
        format!("{:032x}.{kind}", xxh3_128(key.as_bytes()))
    }

    pub(crate) fn load(&self, entry: &str) -> Option<Vec<u8>> {
        let path = self.folder.as_ref()?.join(entry);
        // Reading a pipe would hang.
        let stored = path.is_file().then(|| fs::read(&path).ok())??;
        let contents = unseal(entry, &stored).map(<[u8]>::to_vec);
        if contents.is_none() {
            log::debug!("{} is damaged, and will be rebuilt", path.display());
        }
        contents
    }

    pub(crate) fn store(&self, entry: &str, contents: &[u8]) {
        if let Err(error) = self.try_store(entry, contents) {
            log::debug!("{entry} was not cached: {error}");
        }
    }

    pub(crate) fn try_store(&self, entry: &str, contents: &[u8]) -> io::Result<PathBuf> {
        let folder =
            self.folder.as_ref().ok_or_else(|| io::Error::other("there is no cache folder"))?;
        fs::create_dir_all(folder)?;
        // Renamed into place, so that another process sees all of it or none.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        file.write_all(&checksum(entry, contents))?;
        let path = folder.join(entry);
        file.persist(&path)?;
        Ok(path)
    }

    /// Marks an entry as in use, so that [`Cache::trim`] takes it last.
    pub(crate) fn touch(&self, entry: &str) {
        let file = self
            .folder
            .as_ref()
            .map(|folder| fs::File::options().append(true).open(folder.join(entry)));
        let _ = file.map(|file| file?.set_modified(SystemTime::now()));
    }

    /// Removes the longest unused entries of a kind, until the rest fit in `bytes`.
    pub(crate) fn trim(&self, kind: &str, bytes: u64) {
        let entries = self.folder.iter().flat_map(fs::read_dir).flatten().flatten();
        let of_kind = entries.filter(|entry| entry.path().extension().is_some_and(|it| it == kind));
        let mut files: Vec<_> =
            of_kind.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        files.sort_by_key(|(file, _)| Reverse(file.modified().ok()));
        let mut total = 0;
        for (file, path) in files {
            total += file.len();
            if total > bytes {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Covers the name too, so that one entry cannot pass for another.
pub(crate) fn checksum(entry: &str, contents: &[u8]) -> [u8; CHECKSUM_BYTES] {
    xxh3_128_with_seed(contents, xxh3_64(entry.as_bytes())).to_le_bytes()
}

pub(crate) fn unseal<'a>(entry: &str, stored: &'a [u8]) -> Option<&'a [u8]> {
    let (contents, sum) = stored.split_last_chunk::<CHECKSUM_BYTES>()?;
    (checksum(entry, contents) == *sum).then_some(contents)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_entry_under_its_own_name_is_returned() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(Some(root.path()), "device");
        let path = cache.try_store("a", b"binary").unwrap();
        assert_eq!(cache.load("a").unwrap(), b"binary");
        assert_eq!(Cache::new(Some(root.path()), "newer driver").load("a"), None);

        fs::copy(&path, path.with_file_name("b")).unwrap();
        assert_eq!(cache.load("b"), None);
        let whole = fs::read(&path).unwrap();
        for at in 0..whole.len() {
            fs::write(&path, &whole[..at]).unwrap();
            assert_eq!(cache.load("a"), None);
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            fs::write(&path, flipped).unwrap();
            assert_eq!(cache.load("a"), None);
        }
    }

    #[test]
    fn trimming_takes_the_longest_unused_of_one_kind() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::new(Some(root.path()), "device");
        let names = ["t.tuning", "a.program", "b.program", "c.program", "d.program"];
        for (name, age) in names.into_iter().zip(1..) {
            let file =
                fs::File::options().append(true).open(cache.try_store(name, &[0; 84]).unwrap());
            file.unwrap()
                .set_modified(SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(age))
                .unwrap();
        }
        cache.touch("a.program");
        cache.trim("program", 250);
        assert_eq!(names.map(|name| cache.load(name).is_some()), [true, true, false, false, true]);
    }

    #[test]
    fn a_folder_that_cannot_be_made_is_bypassed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache::new(Some(file.path()), "device");
        cache.store("a", b"binary");
        assert_eq!(cache.load("a"), None);
    }
}
