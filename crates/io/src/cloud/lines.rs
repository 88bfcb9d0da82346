//! The text parts of PLY and PCD files.

use super::packed::{Packed, Shape};

/// The lines of a file's text header, and of an ASCII body.
pub(super) struct Lines<'a> {
    pub rest: &'a [u8],
    pub number: usize,
}

impl<'a> Lines<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { rest: file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file), number: 0 }
    }

    /// The next line that is not blank, without the space around it.
    pub fn next_line(&mut self) -> Option<std::borrow::Cow<'a, str>> {
        while !self.rest.is_empty() {
            let length = self
                .rest
                .iter()
                .position(|&byte| byte == b'\n')
                .map_or(self.rest.len(), |end| end + 1);
            let line = self.rest.split_off(..length)?.trim_ascii();
            self.number += 1;
            if !line.is_empty() {
                return Some(String::from_utf8_lossy(line));
            }
        }
        None
    }

    /// `reason`, with the number of the last line.
    pub fn fault(&self, reason: impl std::fmt::Display) -> String {
        format!("line {}: {reason}", self.number)
    }

    /// Adds the next line, which is point `row` of `rows`, to `columns`.
    pub fn read_row(
        &mut self,
        columns: &mut [Packed],
        row: usize,
        rows: usize,
    ) -> Result<(), String> {
        let line = self.next_line().ok_or_else(|| {
            format!("the file is truncated: the header claims {rows} points, and it holds {row}")
        })?;
        let mut words = line.split_ascii_whitespace();
        for Packed { name, scalar, shape, bytes } in columns {
            let mut word =
                || words.next().ok_or_else(|| self.fault(format!("the row ends before `{name}`")));
            let count = match shape {
                Shape::Fixed(count) => *count,
                Shape::List(starts) => {
                    let count: u32 = word()?.parse().map_err(|_| {
                        self.fault(format!("`{name}` does not start with its length"))
                    })?;
                    starts.push(starts[starts.len() - 1] + count as usize);
                    count as usize
                }
            };
            for _ in 0..count {
                let word = word()?;
                let shown = || word.chars().take(40).collect::<String>();
                scalar.parse(word, bytes).ok_or_else(|| {
                    self.fault(format!("`{name}` is {:?}, which is not of its type", shown()))
                })?;
            }
        }
        words.next().map_or(Ok(()), |_| {
            Err(self.fault("the row has more values than the header describes"))
        })
    }
}
