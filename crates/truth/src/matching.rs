//! Which particle each track is, and which particles were found, in the same form for every stage.

/// A particle's or a track's momentum. What is not known is NaN.
#[derive(Debug, Clone, Copy)]
pub struct Kinematics {
    /// In GeV.
    pub pt: f32,
    /// The pseudorapidity.
    pub eta: f32,
    /// The azimuth.
    pub phi: f32,
    /// In units of the proton's.
    pub charge: f32,
}

impl Default for Kinematics {
    fn default() -> Self {
        Self::of([f64::NAN; 4])
    }
}

/// By their bits, so that a particle with a NaN equals itself.
impl PartialEq for Kinematics {
    fn eq(&self, other: &Self) -> bool {
        self.values().map(f32::to_bits) == other.values().map(f32::to_bits)
    }
}

impl Kinematics {
    /// The names of [`Kinematics::values`].
    pub const NAMES: [&str; 4] = ["pt", "eta", "phi", "charge"];

    /// Those of these values.
    pub fn of(values: [f64; 4]) -> Self {
        let [pt, eta, phi, charge] = values.map(|it| it as f32);
        Self { pt, eta, phi, charge }
    }

    /// Its fields, in order.
    pub fn values(self) -> [f32; 4] {
        [self.pt, self.eta, self.phi, self.charge]
    }

    /// The same, with the direction of `step` if its own is not known.
    #[must_use]
    pub fn or_along(self, step: [f32; 3]) -> Self {
        let [x, y, z] = step.map(f64::from);
        let or = |own: f32, other: f64| if own.is_nan() { other as f32 } else { own };
        Self {
            eta: or(self.eta, libm::asinh(z / libm::hypot(x, y))),
            phi: or(self.phi, libm::atan2(y, x)),
            ..self
        }
    }
}

/// What truth says of a track.
#[derive(Debug, Clone, Copy)]
pub struct Match {
    /// Its particle, by the stage's rule.
    pub particle: Option<i64>,
    /// The greatest share of its hits that one particle has.
    pub purity: f32,
    /// Whether an earlier track has the same particle.
    pub is_clone: bool,
}

impl Match {
    /// That of a track whose event has no truth.
    pub const UNKNOWN: Self = Self { particle: None, purity: f32::NAN, is_clone: false };

    /// That of a track of `hits`, of which one particle has `shared` but is not its match.
    pub fn ghost(shared: usize, hits: usize) -> Self {
        Self { purity: shared as f32 / hits.max(1) as f32, ..Self::UNKNOWN }
    }

    /// The same with that `particle` as its match, which counts it among its `tracks`.
    #[must_use]
    pub fn with(self, particle: i64, tracks: &mut u32) -> Self {
        *tracks += 1;
        Self { particle: Some(particle), is_clone: *tracks > 1, ..self }
    }

    /// Whether it is known to have no particle.
    pub fn is_ghost(&self) -> bool {
        self.particle.is_none() && !self.purity.is_nan()
    }
}

/// A particle, and whether it was found.
#[derive(Debug, Clone, Copy, Default)]
pub struct ParticleRow {
    /// Its number in the input.
    pub id: i64,
    /// The number of its hits.
    pub hits: u32,
    /// Where it was made.
    pub kinematics: Kinematics,
    /// Whether it counts for the efficiency.
    pub is_selected: bool,
    /// Whether it would, but for its pT.
    pub is_too_soft: bool,
    /// The tracks that match it.
    pub tracks: u32,
    /// How often it was found and could have been, if that is not once at most.
    pub trials: Option<[u32; 2]>,
    /// The stage's own columns.
    pub extra: [u32; 6],
}

/// The tracks and the particles of one event.
#[derive(Debug, Clone, Default)]
pub struct Matching {
    /// One for each track.
    pub tracks: Vec<Match>,
    /// One for each particle that has a hit.
    pub particles: Vec<ParticleRow>,
}

/// The particle that most of `owners` name, and their number. Of equals it is the lowest. Noise is negative.
pub fn majority(owners: impl Iterator<Item = i64>) -> Option<(i64, usize)> {
    let mut owners: Vec<i64> = owners.filter(|&owner| owner >= 0).collect();
    owners.sort_unstable();
    owners
        .chunk_by(i64::eq)
        .map(|same| (same[0], same.len()))
        .min_by_key(|&(_, count)| std::cmp::Reverse(count))
}
