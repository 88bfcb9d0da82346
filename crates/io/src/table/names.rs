//! The names of columns, and the units in them.

/// What a cell below a name, or the last word of one, may say.
const UNITS: [&str; 27] = [
    "nm", "um", "µm", "μm", "mm", "cm", "m", "km", "ft", "usft", "feet", "metre", "metres",
    "meter", "meters", "ps", "ns", "us", "ms", "s", "rad", "mrad", "deg", "mev", "gev", "kg", "t",
];

pub(super) fn is_unit(word: &str) -> bool {
    UNITS.contains(&&*word.to_lowercase())
}

/// The letters that count in a name: in lower case, without gaps, and without any unit.
pub(super) fn letters(name: &str) -> impl Iterator<Item = char> {
    let bare = name.trim().trim_start_matches(['#', '/']).chars();
    bare.take_while(|letter| !"([".contains(*letter))
        .filter(|letter| !letter.is_whitespace() && !"-_".contains(*letter))
        .flat_map(char::to_lowercase)
}

pub(crate) fn is_same_name(name: &str, other: &str) -> bool {
    letters(name).eq(letters(other))
}

/// What stands in brackets after a name, in lower case.
pub(crate) fn unit_of(name: &str) -> Option<String> {
    let unit = name.split_once(['(', '['])?.1.trim().trim_end_matches([')', ']']);
    Some(unit.trim().to_lowercase())
}

/// The same, or else a unit that is the name's last word, as in `x_mm`. A single letter may be anything.
pub(super) fn any_unit_of(name: &str) -> Option<String> {
    let last = || name.rsplit_once(['_', ' ', '/']).map(|it| it.1.to_lowercase());
    unit_of(name).or_else(|| last().filter(|word| is_unit(word) && (word.len() > 1 || word == "m")))
}
