//! Keeping users' text from becoming a formula when a spreadsheet opens a CSV file.
//!
//! Such text is written behind an apostrophe, which is taken off again in reading.

/// Whether `text` starts as a formula does, perhaps behind apostrophes of its own.
pub(super) fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches('\'').trim_start_matches([' ', '\t', '\r', '\n']);
    let is_number = || bare.replace(',', ".").parse::<f64>().is_ok();
    bare.len() > 1 && bare.starts_with(['=', '+', '-', '@']) && !is_number()
}

/// The text that a cell of a file stands for.
pub(super) fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell)
}
