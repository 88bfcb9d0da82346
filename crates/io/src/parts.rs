//! The hidden files and folders in which outputs grow. None outlives its run for long: a process
//! removes its own as it stops, and the next run removes those of one that was killed.

use std::collections::BTreeSet;
use std::fs::{DirEntry, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::error::{InFile, Result};

const PREFIX: &str = ".hitcube-";
const SUFFIX: &str = ".part";
/// Some shared file systems keep locks for each machine alone. So another machine's part is stale
/// only once it has not changed for this long.
const FOREIGN_AGE: Duration = Duration::from_secs(24 * 3600);

/// How the names of this machine's parts start.
static OWN_PREFIX: LazyLock<String> = LazyLock::new(|| {
    let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(gethostname::gethostname());
    format!("{PREFIX}{:08x}-", hash as u32)
});
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// The folders that this process has cleared.
static CLEARED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove(part: &Path) {
    let _ = std::fs::remove_file(part).or_else(|_| std::fs::remove_dir_all(part));
}

/// Removes every output that is still being written, for a process that is about to exit without
/// unwinding. No output can be started afterwards.
pub fn discard_unfinished() {
    // The caller may be an allocator that failed under the lock.
    let attempt = |_| {
        UNFINISHED.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(1))).ok()
    };
    if let Some(parts) = (0..1000).find_map(attempt) {
        parts.iter().for_each(|part| remove(part));
        std::mem::forget(parts);
    }
}

/// Marks a part as in use, with a lock that the system lifts when the process dies.
pub(crate) struct Claim {
    part: PathBuf,
    _locked: Option<File>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&UNFINISHED).retain(|part| *part != self.part);
    }
}

/// A file system without locks leaves every part in place. On Windows a lock would block our own writes.
fn open_to_lock(part: &Path) -> Option<File> {
    cfg!(unix).then(|| File::options().read(true).write(part.is_file()).open(part).ok())?
}

fn remove_if_stale(entry: &DirEntry) -> Option<()> {
    let name = entry.file_name().into_string().ok()?;
    (name.starts_with(PREFIX) && name.ends_with(SUFFIX)).then_some(())?;
    let metadata = entry.metadata().ok().filter(|it| it.is_file() || it.is_dir())?;
    (name.starts_with(&*OWN_PREFIX) || metadata.modified().ok()?.elapsed().ok()? > FOREIGN_AGE)
        .then_some(())?;
    let file = open_to_lock(&entry.path())?;
    file.try_lock().ok().map(|()| remove(&entry.path()))
}

/// Makes a hidden file or folder beside `target`, with the permissions of an ordinary one.
pub(crate) fn beside<T: AsRef<Path>>(
    target: &Path,
    mode: u32,
    make: impl Fn(&tempfile::Builder, &Path) -> io::Result<T>,
) -> Result<(T, Claim)> {
    let folder = target.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    if lock(&CLEARED).insert(folder.to_owned()) {
        folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|entry| _ = remove_if_stale(&entry));
    }
    let mut builder = tempfile::Builder::new();
    builder.prefix(&*OWN_PREFIX).suffix(SUFFIX);
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    let cannot = |cause: io::Error| match cause.kind() {
        io::ErrorKind::NotFound => {
            format!("cannot write in the folder {}: it does not exist", folder.display())
        }
        kind => format!("cannot write in the folder {}: {kind}", folder.display()),
    };
    loop {
        let mut unfinished = lock(&UNFINISHED);
        let made = make(&builder, folder).map_err(cannot).in_file(target)?;
        let part = made.as_ref().to_owned();
        let _locked = open_to_lock(&part).filter(|file| file.lock().is_ok());
        // Until it was locked, another run could take it for stale.
        if part.exists() {
            unfinished.push(part.clone());
            return Ok((made, Claim { part, _locked }));
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn only_parts_that_no_run_can_be_using_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let own = |name: &str| path(&format!("{}{name}{SUFFIX}", *OWN_PREFIX));
        let (recent, old) = (path(".hitcube-recent.part"), path(".hitcube-old.part"));
        for stays in [&recent, &path("mine.part"), &own("live")] {
            File::create(stays).unwrap();
        }
        let live = File::open(own("live")).unwrap();
        live.lock().unwrap();
        File::create(own("dead")).unwrap();
        std::fs::create_dir_all(own("folder").join("inner")).unwrap();
        File::create(&old).unwrap().set_modified(SystemTime::now() - 2 * FOREIGN_AGE).unwrap();
        drop(
            beside(&path("out.csv"), 0o666, |builder, folder| builder.tempfile_in(folder)).unwrap(),
        );
        let left: BTreeSet<_> =
            folder.path().read_dir().unwrap().map(|it| it.unwrap().path()).collect();
        assert_eq!(left, [recent, path("mine.part"), own("live")].into());
    }
}
