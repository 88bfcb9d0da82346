//! The few facts that are needed of a coordinate system in WKT 1 or 2.

/// The keywords of each kind of system. The first that a text has counts, since a projected system
/// holds a geographic one.
pub(super) const HORIZONTAL: &[&str] = &[
    "PROJCS[",
    "PROJCRS[",
    "PROJECTEDCRS[",
    "GEOCCS[",
    "GEOGCS[",
    "GEOGCRS[",
    "GEOGRAPHICCRS[",
    "GEODCRS[",
    "GEODETICCRS[",
    "LOCAL_CS[",
    "ENGCRS[",
];
pub(super) const VERTICAL: &[&str] = &["VERT_CS[", "VERTCS[", "VERTCRS[", "VERTICALCRS["];

/// Each bracket outside quotes, with the depth after it.
fn brackets(text: &str) -> impl Iterator<Item = (usize, i32)> {
    let (mut depth, mut is_quoted) = (0, false);
    text.match_indices(['[', ']', '"']).filter_map(move |(at, mark)| {
        is_quoted ^= mark == "\"";
        (!is_quoted && mark != "\"").then(|| {
            depth += if mark == "[" { 1 } else { -1 };
            (at, depth)
        })
    })
}

/// The node of one of `keywords`, from its keyword to its last bracket.
pub(super) fn node<'a>(text: &'a str, keywords: &[&str]) -> Option<&'a str> {
    let rest = &text[keywords.iter().find_map(|word| text.find(word))?..];
    Some(&rest[..brackets(rest).find(|it| it.1 == 0).map_or(rest.len(), |it| it.0)])
}

/// The EPSG code of `node`, which is the one that no inner node holds.
pub(super) fn code(node: &str) -> Option<u32> {
    let own = brackets(node)
        .filter(|it| it.1 == 2)
        .filter_map(|it| node[it.0..].strip_prefix("[\"EPSG\""));
    own.last()?.split(|it: char| !it.is_ascii_digit()).find(|it| !it.is_empty())?.parse().ok()
}

/// The metres in the unit of the axes of `node`, which is the last that it names.
pub(super) fn unit(node: &str) -> Option<f64> {
    let factor = node[node.rfind("UNIT[")?..].split('"').nth(2)?.split([',', ']']).nth(1)?;
    factor.trim().parse().ok()
}

/// Whether the axis of a vertical `node` does.
pub(super) fn points_down(node: &str) -> bool {
    let plain = node.to_lowercase().replace(' ', "");
    plain.contains("\",down") || plain.contains("\"direction\",-1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_has_its_own_unit() {
        let text = r#"COMPD_CS["a [b",PROJCS["p",GEOGCS["g",UNIT["degree",0.017]],UNIT["metre",1,AUTHORITY["EPSG","9001"]]],
            VERT_CS["v",UNIT["foot", 0.3048],AXIS["Depth",DOWN]]]"#;
        let [across, up] = [HORIZONTAL, VERTICAL].map(|kinds| node(text, kinds).unwrap());
        assert_eq!((unit(across), unit(up)), (Some(1.0), Some(0.3048)));
        assert!(points_down(up) && !points_down(across));
    }
}
