//! The score as text and as named numbers.

use serde_json::{Value, json};

use super::Score;
use crate::text::{counted, percent};
use crate::{Figures, figures};

impl Score {
    /// The score as a summary shows it.
    pub fn figures(&self) -> Figures {
        figures(self.lines(), self.values())
    }

    fn lines(&self) -> Vec<String> {
        let share = |part: usize, whole: usize| {
            let rate = (whole > 0).then(|| part as f64 / whole as f64);
            format!("{} ({part} of {whole})", percent(rate))
        };
        vec![
            format!(
                "efficiency {}, for long particles {}, by kinematics {}",
                share(self.found, self.particles),
                share(self.long_found, self.long_particles),
                share(self.found_kinematically, self.particles),
            ),
            format!(
                "ghost rate {}, {}",
                share(self.ghosts, self.tracks),
                counted(self.clones, "clone")
            ),
        ]
    }

    fn values(&self) -> Value {
        let mut values = json!(self);
        values["efficiency"] = json!(self.efficiency());
        values["ghost_rate"] = json!(self.ghost_rate());
        values
    }
}
