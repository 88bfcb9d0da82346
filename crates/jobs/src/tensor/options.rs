//! The options of the tensor job.

use std::path::PathBuf;

use bytesize::ByteSize;
use hitcube_core::within;
use hitcube_io::Message;
use hitcube_io::cloud::CloudFile;
use hitcube_stages::tensor::Cloud;
use serde::{Deserialize, Serialize};

use crate::{ColumnMap, Result};

/// The least bound on memory.
const LEAST_MEMORY: u64 = 1_000_000;

/// How the input is read and written. The fields are the command's flags of the same names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Which column serves which role, where the usual names do not say.
    pub columns: ColumnMap,
    /// The LAS classes whose points are no one's neighbours. Their rows are kept.
    pub exclude_classes: Vec<u8>,
    /// A cloud of queries. They get the results and are written, and are no one's neighbours.
    pub at: Option<PathBuf>,
    /// The three attributes that hold the position of each point's sensor, which its normal faces.
    pub sensor: Option<[String; 3]>,
    /// Whether normals face the viewpoint in each PCD file's header. The flag is `--viewpoint file`.
    pub file_viewpoint: bool,
    /// The bytes of memory to stay within. A larger cloud goes through in parts.
    #[serde(deserialize_with = "bytes")]
    pub memory: Option<u64>,
    /// In LAS and LAZ, stores ratios and normals as scaled integers with these decimals, from 1 to 4.
    pub decimals: Option<u8>,
    /// Whether colours are converted to the range that readers of the output's format expect.
    pub scale_colours: bool,
}

fn bytes<'de, D: serde::Deserializer<'de>>(size: D) -> std::result::Result<Option<u64>, D::Error> {
    Ok(Option::<ByteSize>::deserialize(size)?.map(|size| size.as_u64()))
}

/// A number of bytes such as `2G` or `512MiB`.
pub fn parse_memory(text: &str) -> std::result::Result<u64, &'static str> {
    text.parse()
        .map(|size: ByteSize| size.as_u64())
        .map_err(|_| "it must be a size such as 2G or 500MiB")
}

impl Options {
    pub(super) fn validate(&self) -> Result<()> {
        self.decimals.map_or(Ok(()), |decimals| within("decimals", decimals, 1..=4))?;
        if let Some(bytes) = self.memory.filter(|&bytes| bytes < LEAST_MEMORY) {
            let reason =
                format!(" is {bytes} bytes, and must be at least 1M; give it a unit, as in 2G");
            return Err(Message::default().option("memory").text(reason).into());
        }
        if self.sensor.is_some() && self.file_viewpoint {
            return Err(Message::default()
                .option("sensor")
                .text(" cannot go with the file's viewpoint")
                .into());
        }
        Ok(())
    }

    /// Where each point of `file` is seen from, if these options say.
    pub(super) fn sensors_of(&self, file: &CloudFile) -> Result<Option<Cloud>> {
        if self.file_viewpoint {
            let missing =
                || hitcube_io::Error::new(file.path(), "it has no viewpoint, which only PCD holds");
            return Ok(Some(vec![file.viewpoint()?.ok_or_else(missing)?; file.len()]));
        }
        let names = self.sensor.as_ref().map(|names| names.each_ref().map(String::as_str));
        Ok(names.map(|names| file.vectors(names)).transpose()?)
    }
}
