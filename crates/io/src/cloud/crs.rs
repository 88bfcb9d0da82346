//! What a cloud's file says of its coordinate system.

use std::fmt;

use super::scalar::first;
use super::wkt::{self, HORIZONTAL, VERTICAL};
use super::{CRS_NOTE, CloudFile, Content};

/// GeoTIFF's keys for the model type, and for the codes of a projected and a geographic system.
const MODEL_KEY: u16 = 1024;
const CODE_KEYS: [u16; 2] = [3072, 2048];
const GEOGRAPHIC_MODEL: u16 = 2;
const GEOCENTRIC_MODEL: u16 = 3;
/// Its keys for the unit of x and y, for that of z, and for the code of the system of z.
const UNIT_KEY: u16 = 3076;
const HEIGHT_UNIT_KEY: u16 = 4099;
const HEIGHT_CODE_KEY: u16 = 4096;
/// EPSG's codes of the metre and of two feet, with their metres.
const UNITS: [(u16, f64); 3] = [(9001, 1.0), (9002, FOOT), (9003, FOOT)];
const FOOT: f64 = 0.3048;
/// The codes of the usual systems of heights in feet, and of depths: by NGVD29, NAVD88 and the tides.
const HEIGHTS_IN_FEET: [u16; 5] = [5702, 6360, 8050, 8052, 8228];
const DEPTHS: [u16; 15] =
    [5715, 5831, 5861, 5862, 5863, 5864, 5865, 5866, 5867, 5873, 6357, 6358, 6359, 8051, 8053];
/// Those of Web Mercator and World Mercator.
const MERCATORS: [u32; 2] = [3857, 3395];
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

/// The horizontal system in `text`.
fn system_of(text: &str) -> Option<CoordinateSystem> {
    let node = wkt::node(text, HORIZONTAL).unwrap_or(text);
    let name = || Some(CoordinateSystem::Name(node.split('"').nth(1)?.into()));
    wkt::code(node).map(CoordinateSystem::Code).or_else(name)
}

/// A coordinate system as a file describes it.
pub struct Crs<'a> {
    /// Its WKT.
    pub wkt: Option<String>,
    /// Its directory of GeoTIFF keys, as LAS stores it.
    pub geo_keys: &'a [u8],
}

impl CloudFile {
    /// What it says of its coordinate system.
    pub fn crs(&self) -> Crs<'_> {
        let geo_keys = if let Content::Las(file) = &self.content { file.geo_keys() } else { &[] };
        Crs { wkt: self.note(CRS_NOTE), geo_keys }
    }
}

impl Crs<'_> {
    /// The value of a key that holds it in place.
    fn geo_key(&self, id: u16) -> Option<u16> {
        let keys = self.geo_keys.as_chunks::<8>().0.iter().skip(1);
        let mut keys = keys.map(|key| [0, 2, 6].map(|at| u16::from_le_bytes(first(&key[at..]))));
        keys.find(|key| key[..2] == [id, 0]).map(|key| key[2])
    }

    /// The system of its x and y, if it names one.
    pub fn horizontal(&self) -> Option<CoordinateSystem> {
        let by_key = CODE_KEYS
            .iter()
            .find_map(|&key| self.geo_key(key))
            .filter(|&code| code != USER_DEFINED);
        let by_key = by_key.map(|code| CoordinateSystem::Code(code.into()));
        match self.wkt.as_deref().and_then(system_of) {
            Some(code @ CoordinateSystem::Code(_)) => Some(code),
            name => by_key.or(name),
        }
    }

    /// Whether its coordinate system says that x and y are degrees.
    pub fn is_geographic(&self) -> bool {
        let is_geographic = |text: &str| {
            wkt::node(text, HORIZONTAL).is_some_and(|it| {
                it.starts_with("GEOG") || it.contains("CS[ellipsoidal") && it.starts_with("GEOD")
            })
        };
        self.wkt.as_deref().map_or(self.geo_key(MODEL_KEY) == Some(GEOGRAPHIC_MODEL), is_geographic)
    }

    /// The metres in a unit of x and y and in one of z, as far as it says.
    fn units(&self, text: &str) -> [Option<f64>; 2] {
        let of_code = |key| UNITS.iter().find(|it| Some(it.0) == self.geo_key(key)).map(|it| it.1);
        let has_feet =
            self.geo_key(HEIGHT_CODE_KEY).is_some_and(|it| HEIGHTS_IN_FEET.contains(&it));
        let [across, up] = [HORIZONTAL, VERTICAL].map(|kinds| wkt::unit(wkt::node(text, kinds)?));
        [across.or(of_code(UNIT_KEY)), up.or(of_code(HEIGHT_UNIT_KEY)).or(has_feet.then_some(FOOT))]
    }

    /// A warning, if it distorts shapes other than by degrees.
    pub fn warning(&self) -> Option<String> {
        Some(format!("by its coordinate system, {}; reproject the cloud first", self.distortion()?))
    }

    /// How its coordinate system differs from one of a single unit with z up, other than by degrees.
    fn distortion(&self) -> Option<String> {
        let text = self.wkt.clone().unwrap_or_default();
        let is_geocentric = |node: &str| node.starts_with("GEOC") || node.starts_with("GEOD");
        if self.is_geographic() {
            return None;
        } else if wkt::node(&text, HORIZONTAL).is_some_and(is_geocentric)
            || self.geo_key(MODEL_KEY) == Some(GEOCENTRIC_MODEL)
        {
            return Some(
                "it is geocentric, so z is not up, and neither are normals and verticality".into(),
            );
        } else if wkt::node(&text, VERTICAL).is_some_and(wkt::points_down)
            || self.geo_key(HEIGHT_CODE_KEY).is_some_and(|it| DEPTHS.contains(&it))
        {
            return Some("z is a depth, so normals that face up in z face down".into());
        }
        match self.units(&text) {
            [Some(across), Some(up)] if (across / up - 1.0).abs() > 1e-3 => Some(format!(
                "x and y are in units of {across:.4} m and z in units of {up:.4} m, which changes every slope and shape"
            )),
            [None, Some(up)] if up != 1.0 => Some(format!(
                "z is in units of {up:.4} m and those of x and y are not stated; if they differ, so does every slope"
            )),
            _ => (MERCATORS.iter().any(|&it| self.horizontal() == Some(CoordinateSystem::Code(it)))).then(|| {
                "it is Web Mercator or World Mercator, which stretches x and y but not z, and so flattens every slope".into()
            }),
        }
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
