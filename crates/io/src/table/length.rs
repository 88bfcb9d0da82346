//! Learning that a table of text is past a limit, far sooner than by reading its rows.

use std::fs::File;
use std::io::{BufRead, Seek};
use std::path::Path;

use crate::input::{Input, is_ordinary_file};

/// What starts a blank line, a comment, or a spreadsheet's blank row.
const FILLERS: &[u8; 6] = b"\n\r\t#,;";
/// The bytes of a file after which its length is estimated.
const SAMPLE_BYTES: u64 = 1 << 20;

/// Whether `path` surely has more than `rows` rows after its first line. A pipe is not read, nor
/// the rest of a file whose start promises less than half as many.
pub(super) fn has_more_rows(path: &Path, rows: u64) -> bool {
    let count = || {
        let size =
            path.metadata().ok().filter(|it| is_ordinary_file(path) && it.len() > rows)?.len();
        // A clone shares its position, which tells how much of a gzipped file has been read.
        let mut file = File::open(path).ok()?;
        let mut text = Input::over(path, file.try_clone().ok()?).ok()?.into_text().into_reader();
        let (mut seen, mut last) = (0, 0);
        while seen <= rows {
            let block = text.fill_buf().ok()?;
            seen += row_starts(&[last, *block.first()?]) + row_starts(block);
            let (length, read) = (block.len(), file.stream_position().ok()?);
            last = block[length - 1];
            text.consume(length);
            if read > SAMPLE_BYTES && 2 * seen.saturating_mul(size / read + 1) < rows {
                return None;
            }
        }
        Some(())
    };
    count().is_some()
}

/// It counts in bytes and without branches, so that the loop is vectorised.
fn row_starts(text: &[u8]) -> u64 {
    const RUN: usize = 128;
    let starts_row = |(&last, &byte): (&u8, &u8)| {
        let is_filler = FILLERS.iter().fold(false, |is, &filler| is | (byte == filler));
        u8::from(((last == b'\n') | (last == b'\r')) & !is_filler)
    };
    let runs = text.chunks(RUN).zip(text[1..].chunks(RUN));
    runs.map(|(lasts, bytes)| u64::from(lasts.iter().zip(bytes).map(starts_row).sum::<u8>())).sum()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn rows_are_counted_without_blank_lines_and_comments() {
        let folder = tempfile::tempdir().unwrap();
        let (path, rows) = (folder.path().join("table"), 400_000);
        for row in ["1,2\n", "1,2\r", "a,2\r\n\r\n", " 1 2\n# a remark\n,\n\n"] {
            let text = format!("x,y\n{}", row.repeat(rows as usize));
            let mut stored = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
            stored.write_all(text.as_bytes()).unwrap();
            let wide =
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            for bytes in [text.into_bytes(), wide, stored.finish().unwrap()] {
                std::fs::write(&path, bytes).unwrap();
                assert!(has_more_rows(&path, rows - 1) && !has_more_rows(&path, rows), "{row:?}");
            }
        }
    }
}
