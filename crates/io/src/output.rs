//! Output that is complete or absent: it is written under a hidden name, and then renamed.

use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};

use crate::error::{Error, InFile, Result};
use crate::parts::{Claim, beside};

/// A file that appears at its path only on [`OutputFile::finish`].
pub struct OutputFile {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    _claim: Claim,
}

impl OutputFile {
    /// Starts the file. Whatever is at `path` stays as it is for now.
    pub fn create(path: &Path) -> Result<Self> {
        let existing = std::fs::metadata(path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(Error::new(path, "it exists, and is not an ordinary file"));
        }
        // Renaming would replace it all the same.
        if existing.as_ref().is_some_and(|existing| existing.permissions().readonly()) {
            return Err(Error::new(path, "it exists, and is read-only"));
        }
        // A link stays, and what it points to is replaced.
        let path =
            if path.is_symlink() { path.canonicalize().in_file(path)? } else { path.to_owned() };
        let (file, _claim) = beside(&path, 0o666, |builder, folder| builder.tempfile_in(folder))?;
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions()).in_file(&path)?;
        }
        Ok(Self { path, file: BufWriter::with_capacity(1 << 16, file), _claim })
    }

    /// Where the file will be.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts the file in place.
    pub fn finish(self) -> Result<()> {
        let file =
            self.file.into_inner().map_err(io::IntoInnerError::into_error).in_file(&self.path)?;
        file.persist(&self.path).map(drop).map_err(|failed| failed.error).in_file(&self.path)
    }

    /// Writes `bytes`, and puts the file in place.
    pub fn finish_with(mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).in_file(&self.path)?;
        self.finish()
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Seek for OutputFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

/// Whether an output's `path` has no extension, and so asks for a folder.
pub fn names_folder(path: &Path) -> bool {
    crate::input::extension(path) == (String::new(), false)
}

/// A new folder that appears at its path only on [`OutputFolder::finish`].
pub(crate) struct OutputFolder {
    path: PathBuf,
    folder: TempDir,
    _claim: Claim,
}

impl OutputFolder {
    pub fn create(path: &Path) -> Result<Self> {
        if path.exists()
            && !std::fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
        {
            return Err(Error::new(
                path,
                "it exists, and is not an empty folder; remove it or choose another name",
            ));
        }
        let (folder, _claim) = beside(path, 0o777, |builder, folder| builder.tempdir_in(folder))?;
        Ok(Self { path: path.to_owned(), folder, _claim })
    }

    /// Where to write what will be called `name` in the folder.
    pub fn join(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        std::fs::write(self.folder.path().join(name), bytes).in_file(&self.path.join(name))
    }

    pub fn finish(self) -> Result<()> {
        std::fs::rename(self.folder.path(), &self.path).in_file(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_existing_file_survives_until_the_new_one_is_finished() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.csv");
        std::fs::write(&path, "old").unwrap();
        OutputFile::create(&path).unwrap().write_all(b"abandoned").unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
        OutputFile::create(&path).unwrap().finish_with(b"new").unwrap();
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
