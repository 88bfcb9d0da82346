//! Finding input files in folders.

use std::path::{Path, PathBuf};

use crate::error::{Error, InFile, Result};
use crate::input::{extension, is_folder, is_standard_input};
use crate::{Lookup, Message, counted};

pub(crate) const TABLE_EXTENSIONS: &[&str] = &["csv", "tsv", "parquet"];

/// What a folder holds, but for hidden files, in natural order (2 before 10).
pub(crate) struct Listing {
    /// The files that are to be read.
    pub files: Vec<PathBuf>,
    /// The other files and folders.
    pub others: Vec<PathBuf>,
}

impl Listing {
    /// That of `folder`, which must have a file with one of `extensions`.
    pub fn of(folder: &Path, extensions: &[&str]) -> Result<Self> {
        let mut all = Vec::new();
        for entry in std::fs::read_dir(folder).in_file(folder)? {
            let entry = entry.in_file(folder)?;
            all.extend(
                (!entry.file_name().as_encoded_bytes().starts_with(b".")).then(|| entry.path()),
            );
        }
        all.sort_by(|a, b| {
            natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then(a.cmp(b))
        });
        let is_read = |file: &PathBuf| extensions.contains(&&*extension(file).0) && !file.is_dir();
        let (files, others): (Vec<_>, _) = all.into_iter().partition(is_read);
        if files.is_empty() {
            let reason = format!("the folder has no file that ends in .{}", extensions.join(", ."));
            return Err(Error::new(folder, reason));
        }
        Ok(Self { files, others })
    }

    /// Reads only the files that `is_wanted` picks, if it picks any.
    pub fn prefer(&mut self, is_wanted: impl Fn(&Path) -> bool) -> bool {
        let has_any = self.files.iter().any(|file| is_wanted(file));
        self.others.extend(self.files.extract_if(.., |file| has_any && !is_wanted(file)));
        has_any
    }
}

/// `paths`, with each folder replaced by its files of the given `extensions`. `choose` may narrow
/// those, and take out the others that it knows. The rest get a warning.
pub(crate) fn expand_folders(
    paths: &[PathBuf],
    extensions: &[&str],
    lookup: &Lookup,
    choose: impl Fn(&mut Listing),
) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !is_folder(path) {
            if !is_standard_input(path) {
                path.metadata().in_file(path)?;
            }
            files.push(path.clone());
            continue;
        }
        let mut listing = Listing::of(path, extensions)?;
        choose(&mut listing);
        listing.others.retain(|other| !paths.contains(other));
        if let Some(name) = listing.others.first().and_then(|first| first.file_name()) {
            let count = counted(listing.others.len(), "file");
            let fact = format!("passed over {count}, such as {name:?}; name any that is input too");
            lookup.warn(path, Message::new(fact));
        }
        files.extend(listing.files);
    }
    Ok(files)
}

/// The table in `folder` that is called `stem`, in any format and letter case.
pub(crate) fn table_called(folder: &Path, stem: &str) -> Option<PathBuf> {
    file_called(folder, stem, TABLE_EXTENSIONS)
}

/// The file in `folder` that is called `stem`, with the earliest of `extensions` that one has.
pub(crate) fn file_called(folder: &Path, stem: &str, extensions: &[&str]) -> Option<PathBuf> {
    let listing = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let rank = |name: &std::ffi::OsString| {
        let name = name.to_string_lossy().to_lowercase();
        let ending = name.strip_prefix(&stem.to_lowercase())?.strip_prefix('.')?;
        extensions.iter().position(|known| *known == ending.strip_suffix(".gz").unwrap_or(ending))
    };
    let names = std::fs::read_dir(listing).ok()?.flatten().map(|entry| entry.file_name());
    names.filter_map(|name| Some((rank(&name)?, name))).min().map(|(_, name)| folder.join(name))
}
