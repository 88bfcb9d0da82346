//! The version of the formats in which users store things.

use serde::{Deserialize, Serialize};

/// A stored file's mark. A release reads its own version and every earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct FormatVersion;

impl FormatVersion {
    /// What this release writes.
    pub const CURRENT: u32 = 1;
}

impl From<FormatVersion> for u32 {
    fn from(_: FormatVersion) -> Self {
        FormatVersion::CURRENT
    }
}

impl TryFrom<u32> for FormatVersion {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        match version {
            0 => Err("the format version is 0, and versions start at 1".into()),
            1..=Self::CURRENT => Ok(Self),
            _ => Err(format!(
                "the format version is {version}, and this hitcube reads up to {}; install a later one",
                Self::CURRENT
            )),
        }
    }
}
