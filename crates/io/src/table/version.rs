//! What a Parquet file's metadata says of the hitcube that wrote it.

use hitcube_core::FormatVersion;
use parquet::file::metadata::KeyValue;

const FORMAT_KEY: &str = "hitcube.format_version";
const RELEASE_KEY: &str = "hitcube.version";

/// The notes of every file that this release writes.
pub(super) fn notes() -> [(String, String); 2] {
    [
        (FORMAT_KEY.into(), FormatVersion::CURRENT.to_string()),
        (RELEASE_KEY.into(), env!("CARGO_PKG_VERSION").into()),
    ]
}

pub(super) fn is_own(note: &KeyValue) -> bool {
    [FORMAT_KEY, RELEASE_KEY].contains(&&*note.key)
}

/// Refuses the notes of a file in a later format. Other programs' files have no version.
pub(super) fn check(notes: &[KeyValue]) -> Result<(), String> {
    let Some(note) = notes.iter().find(|note| note.key == FORMAT_KEY) else { return Ok(()) };
    let version = note.value.as_deref().and_then(|text| text.parse::<u32>().ok());
    let version = version.ok_or(format!("the metadata `{FORMAT_KEY}` is not a whole number"))?;
    FormatVersion::try_from(version).map(drop)
}
