//! Numbers as people and spreadsheets write them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Kind, Values};
use crate::Lookup;

/// Reads the cells of one table. A table has one decimal mark, point or comma. Holding
/// it to that keeps a thousands separator from passing as a decimal mark.
#[derive(Default)]
pub(super) struct Numbers {
    pub decimal_mark: Option<char>,
    /// The first number such as 1,250, whose comma may also group thousands.
    doubtful: Option<String>,
    /// Whether one such as 0,5 has shown that commas do not.
    is_comma_decimal: bool,
    /// The numbers of the labels that are no integers.
    labels: HashMap<String, i64>,
    /// The table's path, and what gives those numbers.
    origin: Option<(PathBuf, Lookup)>,
}

impl Numbers {
    pub fn of(path: &Path, lookup: &Lookup) -> Self {
        Self { origin: Some((path.to_owned(), lookup.clone())), ..Self::default() }
    }

    /// A number that may have been misread, if no other has settled what its comma means.
    pub fn doubtful(&self) -> Option<&str> {
        self.doubtful.as_deref().filter(|_| !self.is_comma_decimal)
    }

    fn note_comma(&mut self, text: &str) {
        let unsigned = text.trim_start_matches(['-', '+', '\u{2212}']);
        let may_group = unsigned.split_once(',').is_some_and(|(before, after)| {
            let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
            (1..=3).contains(&before.len())
                && after.len() == 3
                && !before.starts_with('0')
                && is_digits(before)
                && is_digits(after)
        });
        self.is_comma_decimal |= !may_group;
        self.doubtful.get_or_insert_with(|| text.into());
    }

    /// As [`Self::push`], for the bytes of a text table's cell. Most are plain numbers, which go quickly.
    #[inline]
    pub fn push_bytes(
        &mut self,
        cell: &[u8],
        kind: Kind,
        values: &mut Values,
    ) -> Result<(), String> {
        let plain = if kind.is_integer() {
            plain_integer(cell).map(|value| values.integers.push(value))
        } else if kind.is_float() && self.decimal_mark == Some('.') {
            fast_float2::parse(cell).ok().map(|value| values.floats.push(value))
        } else {
            None
        };
        if plain.is_some() {
            return Ok(());
        }
        let text = str::from_utf8(cell.trim_ascii()).map_err(|_| "is not a number")?;
        self.push(text.trim_matches('"'), kind, values)
    }

    /// Adds the number in `cell` to `values`.
    pub fn push(&mut self, cell: &str, kind: Kind, values: &mut Values) -> Result<(), String> {
        match (kind, cell.trim()) {
            (Kind::IntegerOr(blank), "" | "NA" | "nan" | "NaN") => values.integers.push(blank),
            (Kind::Label, text) => values.integers.push(self.label(text)),
            (Kind::Word(words), text) => values.integers.push(position_among(words, text)?),
            (Kind::Coordinate | Kind::RealOrBlank(_), "" | "NA") => values.floats.push(f64::NAN),
            (_, "") => return Err("is empty".into()),
            (Kind::Real(_) | Kind::RealOrBlank(_) | Kind::Coordinate, text) => {
                values.floats.push(self.float(text)?)
            }
            (_, text) => values.integers.push(text.parse().or_else(|_| self.integer(text))?),
        }
        Ok(())
    }

    fn label(&mut self, text: &str) -> i64 {
        let as_float = || whole(text.parse().ok()?, f64::MANTISSA_DIGITS).ok();
        text.parse().ok().or_else(as_float).unwrap_or_else(|| {
            let (path, lookup) = self.origin.get_or_insert_default();
            *self.labels.entry(text.into()).or_insert_with(|| lookup.number_run(path, text))
        })
    }

    /// An integer that is written as a float.
    fn integer(&mut self, text: &str) -> Result<i64, String> {
        if text.parse::<i128>().is_ok() {
            return Err(format!("is {text}, and must fit a signed integer of 64 bits"));
        }
        let value = self.float(text)?;
        let may_group = text.rsplit_once(['.', ',']).is_some_and(|(_, last)| last.len() == 3);
        if may_group && value.fract() != 0.0 {
            return Err(format!(
                "is {text:.40}, and must be a whole number without thousands separators"
            ));
        }
        whole(value, f64::MANTISSA_DIGITS)
    }

    fn float(&mut self, text: &str) -> Result<f64, String> {
        let shown = || text.chars().take(40).collect::<String>();
        let (value, mark) = match text.parse() {
            Ok(value) => (value, text.contains('.').then_some('.')),
            Err(_) => {
                let other = || Some((windows_float(text)?, None));
                respelt(text)
                    .or_else(other)
                    .ok_or_else(|| format!("is {:?}, which is not a number", shown()))?
            }
        };
        match (self.decimal_mark, mark) {
            (Some(before), Some(now)) if before != now => Err(format!(
                "is {:?}, but earlier numbers have `{before}` as their decimal mark; \
                 use one mark, and no thousands separators",
                shown()
            )),
            _ => {
                self.decimal_mark = self.decimal_mark.or(mark);
                if mark == Some(',') && !self.is_comma_decimal {
                    self.note_comma(text);
                }
                Ok(value)
            }
        }
    }
}

/// Digits alone, and too few to overflow.
fn plain_integer(cell: &[u8]) -> Option<i64> {
    let append = |value: i64, &digit: &u8| {
        digit.is_ascii_digit().then(|| 10 * value + i64::from(digit - b'0'))
    };
    (1..=18).contains(&cell.len()).then(|| cell.iter().try_fold(0, append))?
}

fn position_among(words: &[&str], text: &str) -> Result<i64, String> {
    let position = words.iter().position(|word| word.eq_ignore_ascii_case(text));
    position.map(|position| position as i64).ok_or_else(|| {
        let shown: String = text.chars().take(40).collect();
        let choices: Vec<&str> = words.iter().copied().filter(|word| !word.is_empty()).collect();
        format!("is {shown:?}, and must be one of {}", choices.join(", "))
    })
}

/// NaN or infinity, as the C library of Windows prints them: `-nan(ind)`, `1.#QNAN0` or `1.#INF00`.
pub(crate) fn windows_float(text: &str) -> Option<f64> {
    let bare = text.strip_prefix('-').unwrap_or(text).to_ascii_lowercase();
    match bare.trim_end_matches('0') {
        "nan(ind)" | "nan(snan)" | "1.#ind" | "1.#qnan" | "1.#snan" => Some(f64::NAN),
        "1.#inf" => Some(if text.starts_with('-') { f64::NEG_INFINITY } else { f64::INFINITY }),
        _ => None,
    }
}

/// Whether `cell` is a number in any spelling, or a mark for a missing one.
pub(super) fn is_number(cell: &str) -> bool {
    ["NA", "N/A", "#N/A", "NULL"].iter().any(|mark| mark.eq_ignore_ascii_case(cell))
        || Numbers::default().float(cell).is_ok()
}

/// Reads a decimal comma, a typographic minus, and digits in groups before a decimal mark.
fn respelt(text: &str) -> Option<(f64, Option<char>)> {
    let text = text.replace('\u{2212}', "-");
    let Some(at) = text.rfind(['.', ',']) else {
        return Some((text.parse().ok()?, None));
    };
    let mark = char::from(text.as_bytes()[at]);
    let groups: Vec<&str> =
        text[..at].split(|it| it != mark && ".,' \u{a0}\u{202f}".contains(it)).collect();
    let in_threes = groups[1..].iter().all(|group| group.len() == 3);
    let value = format!("{}.{}", groups.concat(), &text[at + 1..]).parse().ok()?;
    in_threes.then_some((value, Some(mark)))
}

/// `value` as an integer, if it is one, and small enough for a float of `digits` bits to hold exactly.
pub(super) fn whole(value: f64, digits: u32) -> Result<i64, String> {
    if value.fract() != 0.0 {
        Err(format!("is {value}, and must be a whole number"))
    } else if value.abs() >= (1u64 << digits) as f64 {
        Err(format!(
            "is {value:e}, which is too large for its float to be exact; store it as an integer"
        ))
    } else {
        Ok(value as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(kind: Kind, cells: &[&str]) -> Result<Values, String> {
        let (mut numbers, mut values) = (Numbers::default(), Values::default());
        cells.iter().try_for_each(|cell| numbers.push(cell, kind, &mut values))?;
        Ok(values)
    }

    #[test]
    fn other_spellings_give_the_same_numbers() {
        let floats = |cells| read(Kind::MM, cells).unwrap().floats;
        assert_eq!(
            floats(&[" +1.5 ", "\u{2212}2", "1.5E3", "1,234.5"]),
            [1.5, -2.0, 1500.0, 1234.5]
        );
        assert_eq!(
            floats(&["1,5", "-2", "1,5e3", "1.234,5", "1 234,5"]),
            [1.5, -2.0, 1500.0, 1234.5, 1234.5]
        );
        assert_eq!(read(Kind::Integer, &["7", "7.0", "7e0"]).unwrap().integers, [7; 3]);
    }

    #[test]
    fn the_quick_way_reads_as_the_other_does() {
        let cells = "0.5|007|-3|+4|1e3|.5|5.|.|e5|1e|-|| 2|1_0|0x1|inf|NaN|nan(1)|1,5|0.1e-400|\
            999999999999999999|9999999999999999999|0.30000000000000004";
        for kind in [Kind::Integer, Kind::IntegerOr(-1), Kind::MM, Kind::Coordinate] {
            let [mut quick, mut other] = <[(Numbers, Values); 2]>::default();
            for cell in cells.split('|') {
                let outcome = quick.0.push_bytes(cell.as_bytes(), kind, &mut quick.1);
                assert_eq!(outcome, other.0.push(cell, kind, &mut other.1), "{cell}");
            }
            assert_eq!(format!("{:?}", quick.1), format!("{:?}", other.1));
        }
    }

    #[test]
    fn doubtful_numbers_are_refused() {
        assert!(read(Kind::MM, &["0.5", "1,234"]).unwrap_err().contains("decimal mark"));
        assert!(read(Kind::MM, &["1 2.5"]).unwrap_err().contains("not a number"));
        assert!(read(Kind::Integer, &["7.5"]).unwrap_err().contains("whole number"));
        assert_eq!(
            read(Kind::Integer, &["2,473"]).unwrap_err(),
            "is 2,473, and must be a whole number without thousands separators"
        );
        assert!(read(Kind::Integer, &["nan"]).unwrap_err().contains("whole number"));
        assert!(read(Kind::Integer, &["1e20"]).unwrap_err().contains("too large"));
        assert_eq!(whole(16_777_215.0, f32::MANTISSA_DIGITS), Ok(16_777_215));
        assert!(whole(16_777_216.0, f32::MANTISSA_DIGITS).is_err());
    }
}
