//! The text parts of PLY and PCD files.

use super::packed::{Packed, Shape};
use super::scalar::Scalar;
use crate::table::{as_text, windows_float};

/// The lines of a file's text header, and of an ASCII body.
pub(super) struct Lines<'a> {
    pub rest: &'a [u8],
    pub number: usize,
    /// Whether lines end in a carriage return alone. A line feed after the header is then data.
    pub has_bare_returns: bool,
}

fn is_break(byte: &u8) -> bool {
    b"\r\n".contains(byte)
}

/// Whether `bytes`, which follow all that a header describes, only fill the file up.
pub(super) fn is_padding(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| *byte == 0 || byte.is_ascii_whitespace())
}

/// Whether a `float` gives `value` back to the last digit that `word` has of it.
fn fits_float(word: &str, value: f64) -> bool {
    let error = (f64::from(value as f32) - value).abs();
    let half_digit = || {
        let (digits, exponent) = word.split_once(['e', 'E']).unwrap_or((word, "0"));
        let decimals = digits.split_once('.').map_or(0, |it| it.1.len()) as i32;
        0.5 * 10f64.powi(exponent.parse::<i32>().unwrap_or(0).saturating_sub(decimals))
    };
    error == 0.0 || !value.is_finite() || error <= 1.000_001 * half_digit()
}

/// A column of text, which may turn out to hold more than its type can.
struct Parsed<'a> {
    column: &'a mut Packed,
    declared: Scalar,
    exceeds_type: bool,
}

impl Parsed<'_> {
    fn push(&mut self, word: &str) -> Option<()> {
        let Packed { scalar, bytes, .. } = &mut self.column;
        if *scalar != Scalar::F64 && scalar.parse(word, bytes).is_some() {
            return Some(());
        }
        let value = word.parse().ok().or_else(|| windows_float(word))?;
        if *scalar != Scalar::F64 {
            *self.column = self.column.clone().converted(Scalar::F64);
            self.exceeds_type = true;
        }
        self.exceeds_type =
            self.exceeds_type || self.declared == Scalar::F32 && !fits_float(word, value);
        Scalar::F64.push(value, &mut self.column.bytes);
        Some(())
    }
}

impl<'a> Lines<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        let first_end = &file[file.iter().position(is_break).unwrap_or(0)..];
        let has_bare_returns = first_end.iter().find(|&&byte| byte != b'\r') != Some(&b'\n');
        Self { rest: file, number: 0, has_bare_returns }
    }

    /// The next line that is not blank, without its ending.
    pub fn next_line(&mut self) -> Option<&'a [u8]> {
        while !self.rest.is_empty() {
            let line = self
                .rest
                .split_off(..self.rest.iter().position(is_break).unwrap_or(self.rest.len()))?;
            let returns = self.rest.iter().take(2).take_while(|&&byte| byte == b'\r').count();
            let is_fed = !self.has_bare_returns && self.rest.get(returns) == Some(&b'\n');
            self.rest = self.rest.get(if is_fed { returns + 1 } else { 1 }..).unwrap_or_default();
            self.number += 1;
            if !line.trim_ascii().is_empty() {
                return Some(line);
            }
        }
        None
    }

    /// `reason`, with the number of the last line.
    pub fn fault(&self, reason: impl std::fmt::Display) -> String {
        format!("line {}: {reason}", self.number)
    }

    /// Adds the next `rows` to `columns`. No digit is lost: a column that needs it becomes `double`,
    /// unless it is a packed colour. It gives a warning for each such column of integers.
    pub fn read_rows(
        &mut self,
        columns: &mut [Packed],
        rows: usize,
    ) -> Result<Vec<String>, String> {
        let mut parsed: Vec<Parsed> = Vec::new();
        for column in columns {
            let declared = column.scalar;
            if declared == Scalar::F32 && !column.is_packed_colour() {
                column.scalar = Scalar::F64;
            }
            parsed.push(Parsed { column, declared, exceeds_type: false });
        }
        for row in 0..rows {
            let truncated = || {
                format!(
                    "the file is truncated: the header claims {rows} points, and it holds {row}"
                )
            };
            let line = self.next_line().ok_or_else(truncated)?;
            self.read_row(line, &mut parsed)?;
        }
        // Other programs expect one type of all three.
        let is_axis = |it: &Parsed| {
            ["x", "y", "z"].iter().any(|axis| it.column.name.eq_ignore_ascii_case(axis))
        };
        let widens_axes = parsed.iter().any(|it| is_axis(it) && it.exceeds_type);
        let mut warnings = Vec::new();
        for own in parsed {
            if own.declared != Scalar::F32 && own.exceeds_type {
                warnings.push(format!(
                    "`{}` holds numbers that its type cannot, so it is read as double",
                    own.column.name
                ));
            } else if own.column.scalar != own.declared
                && !own.exceeds_type
                && !(widens_axes && is_axis(&own))
            {
                *own.column = own.column.clone().converted(own.declared);
            }
        }
        Ok(warnings)
    }

    /// A row may go on in further lines, and must end with one.
    fn read_row(&mut self, mut line: &'a [u8], columns: &mut [Parsed]) -> Result<(), String> {
        // The line at which it first went on, and the column that was due.
        let mut first_break = None;
        let ends =
            |(line, name): &(usize, String)| format!("line {line}: the row ends before `{name}`");
        for own in columns {
            let mut word = |lines: &mut Self, name: &str| {
                if line.trim_ascii_start().is_empty() {
                    let first = first_break.get_or_insert_with(|| (lines.number, name.to_owned()));
                    line = lines.next_line().ok_or_else(|| ends(first))?;
                }
                let rest = line.trim_ascii_start();
                let word;
                (word, line) = rest
                    .split_at(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()));
                Ok::<_, String>(as_text(word))
            };
            let Packed { name, shape, .. } = &mut *own.column;
            let count = match shape {
                Shape::Fixed(count) => *count,
                Shape::List(starts) => {
                    let count = word(self, name)?.parse::<u32>();
                    let count = count.map_err(|_| {
                        self.fault(format!("`{name}` does not start with its length"))
                    })?;
                    starts.push(starts[starts.len() - 1] + count as usize);
                    count as usize
                }
            };
            for _ in 0..count {
                let word = word(self, &own.column.name)?;
                own.push(&word).ok_or_else(|| {
                    let shown: String = word.chars().take(40).collect();
                    self.fault(format!("`{}` is {shown:?}, which is not a number", own.column.name))
                })?;
            }
        }
        match first_break {
            _ if line.trim_ascii().is_empty() => Ok(()),
            Some(first) => Err(ends(&first)),
            None => Err(self.fault("the row has more values than the header describes")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_is_enough_for_the_digits_that_one_was_printed_with() {
        let fits = |word: &str| fits_float(word, word.parse().unwrap());
        assert!(
            ["0.1", "0.100000001", "-1.5e-07", "5412345.5", "nan", "3.40282e+38"]
                .into_iter()
                .all(fits)
        );
        assert!(!["512345.610", "16777217", "0.1234567891", "1e300"].into_iter().any(fits));
    }
}
