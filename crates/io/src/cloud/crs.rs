//! What a cloud's file says of its coordinate system.

use std::fmt;

use super::{CRS_NOTE, CloudFile, Content};

/// GeoTIFF's keys for the model type, and for the codes of a projected and a geographic system.
const MODEL_KEY: u16 = 1024;
const CODE_KEYS: [u16; 2] = [3072, 2048];
const GEOGRAPHIC_MODEL: u16 = 2;
const USER_DEFINED: u16 = 32767;

/// The system of x and y.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CoordinateSystem {
    /// Its EPSG code.
    Code(u32),
    /// Its name, where it has no code.
    Name(String),
}

impl fmt::Display for CoordinateSystem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "EPSG:{code}"),
            Self::Name(name) => write!(f, "{name:?}"),
        }
    }
}

/// The horizontal system in WKT 1 or 2. Its own code is the one that no inner node holds.
fn system_of(wkt: &str) -> Option<CoordinateSystem> {
    let start =
        ["PROJCS[", "PROJCRS[", "GEOGCS[", "GEOGCRS["].iter().find_map(|word| wkt.find(word));
    let (node, mut depth) = (&wkt[start.unwrap_or(0)..], 0);
    let mut code = None;
    for (at, bracket) in node.match_indices(['[', ']']) {
        depth += if bracket == "[" { 1 } else { -1 };
        match node[at..].strip_prefix("[\"EPSG\"") {
            Some(rest) if depth == 2 => {
                code = rest
                    .split(|it: char| !it.is_ascii_digit())
                    .find(|it| !it.is_empty())?
                    .parse()
                    .ok();
            }
            _ if depth == 0 => break,
            _ => {}
        }
    }
    code.map(CoordinateSystem::Code)
        .or_else(|| Some(CoordinateSystem::Name(node.split('"').nth(1)?.into())))
}

impl CloudFile {
    fn geo_key(&self, id: u16) -> Option<u16> {
        if let Content::Las(file) = &self.content { file.geo_key(id) } else { None }
    }

    /// The system of its x and y, if it names one.
    pub fn coordinate_system(&self) -> Option<CoordinateSystem> {
        let by_key = CODE_KEYS
            .iter()
            .find_map(|&key| self.geo_key(key))
            .filter(|&code| code != USER_DEFINED);
        let by_key = by_key.map(|code| CoordinateSystem::Code(code.into()));
        match self.note(CRS_NOTE).and_then(|wkt| system_of(&wkt)) {
            Some(code @ CoordinateSystem::Code(_)) => Some(code),
            name => by_key.or(name),
        }
    }

    /// Whether its coordinate system says that x and y are degrees.
    pub fn is_geographic(&self) -> bool {
        let is_geographic = |wkt: String| {
            ["GEOGCS", "GEOGCRS"].iter().any(|word| wkt.contains(word)) && !wkt.contains("PROJ")
        };
        self.note(CRS_NOTE).map_or(self.geo_key(MODEL_KEY) == Some(GEOGRAPHIC_MODEL), is_geographic)
    }
}

#[cfg(test)]
mod tests {
    use super::CoordinateSystem::{Code, Name};
    use super::system_of;

    #[test]
    fn the_horizontal_system_is_known_by_its_own_code_or_else_its_name() {
        let inner =
            r#"GEOGCS["g",AUTHORITY["EPSG","4171"]],UNIT["metre",1,AUTHORITY["EPSG","9001"]]"#;
        let compound = format!(
            r#"COMPD_CS["c",PROJCS["p",{inner},AUTHORITY["EPSG","2154"]],VERT_CS["v",AUTHORITY["EPSG","5720"]]]"#
        );
        assert_eq!(system_of(&compound), Some(Code(2154)));
        assert_eq!(
            system_of(r#"PROJCRS["p",BASEGEOGCRS["g",ID["EPSG",4171]],ID["EPSG",2154]]"#),
            Some(Code(2154))
        );
        assert_eq!(
            system_of(&format!(r#"PROJCS["site grid",{inner}]"#)),
            Some(Name("site grid".into()))
        );
        assert_eq!(system_of(""), None);
    }
}
