//! A temporary file for data that does not fit in memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;

use crate::error::{Error, Result};

/// The file has no name, so it is gone once it is dropped, however the program ends.
pub struct Spill {
    folder: PathBuf,
    file: Mutex<File>,
}

/// Some values in a [`Spill`].
#[derive(Debug, Clone, Copy)]
pub struct Block<T> {
    start: u64,
    len: usize,
    element: PhantomData<T>,
}

fn failure(folder: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::new(folder, format!("a temporary file cannot be kept here ({cause})"))
}

impl Spill {
    /// Starts the file in `folder`.
    pub fn new(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).map_err(failure(folder))?;
        Ok(Self { folder: folder.to_owned(), file: file.into() })
    }

    /// Adds `values`.
    pub fn put<T: Pod>(&self, values: &[T]) -> Result<Block<T>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let start = file.seek(SeekFrom::End(0)).map_err(failure(&self.folder))?;
        file.write_all(bytemuck::cast_slice(values)).map_err(failure(&self.folder))?;
        Ok(Block { start, len: values.len(), element: PhantomData })
    }

    /// The values of `blocks`, end to end.
    pub fn get<T: Pod>(
        &self,
        blocks: impl IntoIterator<Item = Block<T>, IntoIter: Clone>,
    ) -> Result<Vec<T>> {
        let blocks = blocks.into_iter();
        let mut values = hitcube_core::host::zeros(blocks.clone().map(|block| block.len).sum());
        let (mut file, mut rest) =
            (self.file.lock().unwrap_or_else(PoisonError::into_inner), &mut values[..]);
        for block in blocks {
            let own = bytemuck::cast_slice_mut(rest.split_off_mut(..block.len).unwrap_or_default());
            let read = file.seek(SeekFrom::Start(block.start)).and_then(|_| file.read_exact(own));
            read.map_err(failure(&self.folder))?;
        }
        Ok(values)
    }
}
