//! Keeping users' text from passing for something else in CSV: a formula in a spreadsheet, or
//! rows that a stray quote took in.
//!
//! Such text is written behind an apostrophe, which is taken off again in reading.

use super::text_layout::SEPARATORS;

/// Whether `text` is such, perhaps behind apostrophes of its own.
pub(super) fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches('\'');
    is_formula(bare.trim_start_matches([' ', '\t', '\r', '\n'])) || is_like_rows(bare.as_bytes())
}

fn is_formula(text: &str) -> bool {
    let is_number = || text.replace(',', ".").parse::<f64>().is_ok();
    text.len() > 1 && text.starts_with(['=', '+', '-', '@']) && !is_number()
}

/// Whether `text` has several lines, and as many numbers as the shortest row of any table.
pub(super) fn is_like_rows(text: &[u8]) -> bool {
    let is_break = |byte: &u8| b"\r\n".contains(byte);
    let cells = text.split(|byte| is_break(byte) || SEPARATORS.contains(byte));
    let mut numbers = cells.filter(|cell| fast_float2::parse::<f64, _>(cell).is_ok());
    text.iter().any(is_break) && numbers.nth(1).is_some()
}

/// The text that a cell of a file stands for.
pub(super) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell)
}
