//! Optional columns whose absence changes the results, and the names that tables may have for them.

use heck::ToSnakeCase;

/// What happens to a table without some column.
#[derive(Debug)]
pub(crate) struct Fallback {
    /// Parts of the names of columns that may have been meant. Such a column is never read, but only
    /// named in a warning.
    stems: &'static str,
    pub(super) effect: &'static str,
    /// A role that makes the column needless.
    pub(super) unless: Option<&'static str>,
}

impl Fallback {
    pub const EVENT: Self = Self::new(
        "ev|iev|nev|evt|evid|evno|evnum|event|entry|trig|frame|spill|bx|bcid|bunch|crossing|shot|eid|rof|readout",
        "all its rows are one event",
    );
    pub const RUN: Self = Self::new("run|fill", "rows with one event number are one event");
    pub const HIT_ID: Self = Self::new("hitid|hitindex|hitno|hitnum", "a hit is known by its row");
    pub const TIME: Self = Self::new("time|toa|tdc|stamp|ts", "times are not used");
    pub const ALPHA: Self =
        Self::new("alpha|angle|rotation|sensorphi|modulephi", "each sensor faces the axis");
    pub const ERRORS: Self = Self::new(
        "err|sigma|sigx|sigy|sigz|sigu|sigv|unc|std|var|cov|reso|resx|resy|resz|dx|dy|dz|du|dv|ex|ey|ez|sx|sy|sz",
        "the hits get the detector's resolution",
    );
    pub const CORRELATION: Self = Self::new("corr|cov", "the errors are not correlated");
    pub const PIXEL: Self = Self::new("pix", "no sensor has pixels");
    pub const TILT: Self = Self::new("tilt|angle", "no module is tilted");
    pub const FLIPPED: Self = Self::new("flip|invert", "no module is flipped");

    const fn new(stems: &'static str, effect: &'static str) -> Self {
        Self { stems, effect, unless: None }
    }

    pub const fn unless(self, role: &'static str) -> Self {
        Self { unless: Some(role), ..self }
    }

    /// Whether `name` or a word of it starts with a stem, or a word ends with one. Two letters must be
    /// a word, and the end of `moduleid` is no `eid`.
    pub(super) fn may_be(&self, name: &str) -> bool {
        let words = name.to_snake_case();
        let joined = words.replace('_', "");
        let starts =
            |word: &str, stem: &str| word == stem || stem.len() > 2 && word.starts_with(stem);
        let ends = |word: &str, stem: &str| {
            stem.len() > 2 && !stem.ends_with("id") && word.ends_with(stem)
        };
        self.stems.split('|').any(|stem| {
            starts(&joined, stem) || words.split('_').any(|it| starts(it, stem) || ends(it, stem))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_told_by_their_words() {
        let all = |fallback: Fallback, names: &str| {
            names.split(' ').map(|name| fallback.may_be(name)).collect::<Vec<_>>()
        };
        assert_eq!(all(Fallback::EVENT, "ievt Entry TriggerID ev_no mc.event"), [true; 5]);
        assert_eq!(all(Fallback::EVENT, "level pt_gev elevation module_id planeid"), [false; 5]);
        assert_eq!(
            all(Fallback::ERRORS, "err_y yErr sigY dz yerr layer"),
            [true, true, true, true, true, false]
        );
    }
}
