//! Compiled kernels on disk. Nothing here can fail a run: any fault costs only a compile.
//!
//! An entry is a checksum, a line of JSON with the kernel's [`Needs`], and an object file. It is
//! written under another name and then renamed, so processes need no locks.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use cubecl_common::hash::{StableHash, StableHasher};

use crate::compile::{Needs, Object};

const VARIABLE: &str = "HITCUBE_CACHE";
const LIMIT_BYTES: u64 = 256 << 20;
/// Every file of ours ends so, unfinished ones too. No other is ever removed.
const SUFFIX: &str = ".hitcube-kernel";

/// The folder of compiled kernels, which is made if it is missing; or why there is none.
pub fn folder() -> Result<PathBuf, String> {
    let folder = match std::env::var_os(VARIABLE).filter(|value| !value.is_empty()) {
        Some(value) if value.eq_ignore_ascii_case("off") => {
            return Err(format!("{VARIABLE} is off"));
        }
        Some(value) => PathBuf::from(value),
        None => dirs::cache_dir().ok_or("there is no home folder")?.join("hitcube"),
    };
    if buildid::build_id().is_none() {
        return Err("this program has no build id to tell its kernels from others".into());
    }
    prepare(&folder).map_err(|cause| format!("{}: {cause}", folder.display()))
}

fn prepare(folder: &Path) -> io::Result<PathBuf> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    // The program may change its working folder later.
    let folder = folder.canonicalize()?;
    expect_private(&folder.metadata()?).map(|()| folder)
}

/// Whoever can write the cache can run code as its user.
#[cfg(unix)]
fn expect_private(metadata: &Metadata) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: it only returns a number.
    let is_own = [0, unsafe { libc::geteuid() }].contains(&metadata.uid());
    match is_own && metadata.mode() & 0o022 == 0 {
        true => Ok(()),
        false => Err(io::Error::other("other users can write it")),
    }
}

#[cfg(not(unix))]
fn expect_private(_: &Metadata) -> io::Result<()> {
    Ok(())
}

pub struct Cache {
    folder: PathBuf,
    limit: u64,
    /// The bytes that this process may add before it looks at the folder's size.
    allowance: AtomicU64,
}

impl Cache {
    pub fn open() -> Option<Self> {
        let folder = folder().inspect_err(|why| tracing::debug!("no kernels are kept: {why}"));
        Some(Self { folder: folder.ok()?, limit: LIMIT_BYTES, allowance: 0.into() })
    }

    fn path(&self, key: StableHash) -> PathBuf {
        self.folder.join(format!("{key:032x}{SUFFIX}"))
    }

    /// It covers the key, so that an entry under another's name is refused.
    fn checksum(key: StableHash, body: &[u8]) -> [u8; size_of::<StableHash>()] {
        StableHasher::hash_one(&(key, body)).to_le_bytes()
    }

    pub fn load(&self, key: StableHash) -> Option<Object> {
        let file = File::open(self.path(key)).ok()?;
        // The open file is checked too, in case the folder was exchanged for another.
        expect_private(&file.metadata().ok()?).ok()?;
        let mut bytes = Vec::new();
        file.take(self.limit).read_to_end(&mut bytes).ok()?;
        let (checksum, body) = bytes.split_first_chunk()?;
        if *checksum != Self::checksum(key, body) {
            return None;
        }
        let (header, code) = body.split_at(body.iter().position(|&byte| byte == b'\n')? + 1);
        let needs: Needs = serde_json::from_slice(header).ok()?;
        Some(Object { needs, code: code.to_vec() })
    }

    pub fn store(&self, key: StableHash, object: &Object) -> io::Result<()> {
        let body = [&serde_json::to_vec(&object.needs)?[..], b"\n", &object.code].concat();
        let entry = [&Self::checksum(key, &body)[..], &body].concat();
        let spend = |left: u64| left.checked_sub(entry.len() as u64);
        if self.allowance.try_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_err() {
            let allowance = self.limit / 8;
            self.allowance.store(allowance, Ordering::Relaxed);
            self.shrink_to((self.limit - allowance).saturating_sub(entry.len() as u64))?;
        }
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(&entry)?;
        file.persist(self.path(key)).map(drop).map_err(|failed| failed.error)
    }

    /// Removes the entries that have gone unused for the longest.
    fn shrink_to(&self, bytes: u64) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            let used = metadata.accessed().ok().max(metadata.modified().ok());
            entry
                .file_name()
                .to_str()?
                .ends_with(SUFFIX)
                .then(|| (used, metadata.len(), entry.path()))
        };
        let mut entries: Vec<_> = self.folder.read_dir()?.flatten().filter_map(describe).collect();
        entries.sort_unstable();
        let mut kept = 0;
        for (_, len, path) in entries.into_iter().rev() {
            kept += len;
            if kept > bytes {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs::FileTimes;
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    fn cache_in(folder: &Path, limit: u64) -> Cache {
        Cache { folder: prepare(&folder.join("cache")).unwrap(), limit, allowance: 0.into() }
    }

    fn object(byte: u8) -> Object {
        Object { needs: Needs { stack_bytes: 7, ..Needs::default() }, code: vec![byte; 900] }
    }

    #[test]
    fn a_damaged_or_renamed_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path(), LIMIT_BYTES);
        cache.store(1, &object(b'\n')).unwrap();
        assert_eq!(cache.load(1), Some(object(b'\n')));
        fs::copy(cache.path(1), cache.path(2)).unwrap();
        assert_eq!(cache.load(2), None);
        let sound = fs::read(cache.path(1)).unwrap();
        for place in 0..sound.len() {
            let mut flipped = sound.clone();
            flipped[place] ^= 1;
            for damaged in [&flipped, &sound[..place]] {
                fs::write(cache.path(1), damaged).unwrap();
                assert_eq!(cache.load(1), None);
            }
        }
    }

    #[test]
    fn the_oldest_entries_go_at_the_limit_and_other_files_stay() {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path(), 20_000);
        fs::write(cache.folder.join("notes.txt"), [0; 30_000]).unwrap();
        for key in 0..100 {
            cache.store(key, &object(0)).unwrap();
            let time = UNIX_EPOCH + Duration::from_secs(key as u64);
            let times = FileTimes::new().set_accessed(time).set_modified(time);
            File::options().write(true).open(cache.path(key)).unwrap().set_times(times).unwrap();
            let sizes = (0..=key).filter_map(|key| cache.path(key).metadata().ok());
            assert!(sizes.map(|it| it.len()).sum::<u64>() <= cache.limit);
        }
        assert!((90..100).all(|key| cache.load(key).is_some()));
        assert!(cache.folder.join("notes.txt").exists());
    }

    #[cfg(unix)]
    #[test]
    fn nothing_is_loaded_that_others_can_write() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path(), LIMIT_BYTES);
        cache.store(1, &object(0)).unwrap();
        for mode in [0o770, 0o707, 0o1777] {
            for path in [&cache.path(1), &cache.folder] {
                fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
            }
            assert_eq!(cache.load(1), None);
            assert!(prepare(&cache.folder).is_err());
        }
    }
}
