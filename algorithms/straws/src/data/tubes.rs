//! The detector: a table of tubes, in flat rows on the six sides of a hexagon.

use std::sync::Arc;

use hitcube_core::{Error, Result, within};

/// The z at which a skewed wire's place along its row is given, in cm.
pub(crate) const MIDDLE_Z: f64 = 35.0;
pub(crate) const SECTORS: usize = 6;

/// One straw. Start from [`Tube::new`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Tube {
    /// The id that its hits have.
    pub id: u32,
    /// Its row, counted outwards.
    pub row: u32,
    /// Its side of the hexagon, from 0 to 5. Side s faces the azimuth 120° + s × 60°.
    pub sector: u32,
    /// Its centre, in cm.
    pub centre: [f64; 3],
    /// Half its length, in cm.
    pub half_length: f64,
    /// How far its wire moves anticlockwise along its row for each cm in z. An axial tube has 0.
    pub slope: f64,
}

/// The sine and cosine of the azimuth that `sector` faces.
pub(crate) fn facing(sector: usize) -> (f64, f64) {
    let root = 3f64.sqrt() / 2.0;
    [(root, -0.5), (0.0, -1.0), (-root, -0.5), (-root, 0.5), (0.0, 1.0), (root, 0.5)]
        [sector % SECTORS]
}

impl Tube {
    /// An axial tube.
    pub fn new(id: u32, row: u32, sector: u32, centre: [f64; 3], half_length: f64) -> Self {
        Self { id, row, sector, centre, half_length, slope: 0.0 }
    }

    /// Checks that every value is in its range.
    pub fn validate(&self) -> Result<()> {
        within("id", self.id, 0..=Tubes::MAX_ID)?;
        within("sector", self.sector, 0..=SECTORS as u32 - 1)?;
        self.centre.iter().try_for_each(|&coordinate| within("centre", coordinate, -1e3..=1e3))?;
        within("half_length", self.half_length, 0.0..=1e3)?;
        within("slope", self.slope, -1.0..=1.0)
    }

    /// The unit vector along its row, anticlockwise.
    #[doc(hidden)]
    pub fn along_row(&self) -> [f64; 2] {
        let (sin, cos) = facing(self.sector as usize);
        [-sin, cos]
    }

    /// The x and y of its wire at `z`.
    #[doc(hidden)]
    pub fn wire_at(&self, z: f64) -> [f64; 2] {
        [0, 1].map(|axis| {
            self.centre[axis] + self.along_row()[axis] * self.slope * (z - self.centre[2])
        })
    }

    /// The z of its two ends.
    #[doc(hidden)]
    pub fn ends(&self) -> [f64; 2] {
        let reach = self.half_length / (1.0 + self.slope * self.slope).sqrt();
        [self.centre[2] - reach, self.centre[2] + reach]
    }

    /// Its wire's place at [`MIDDLE_Z`]: along its row, and outwards.
    pub(crate) fn in_sector(&self) -> [f64; 2] {
        let ([x, y], (sin, cos)) = (self.wire_at(MIDDLE_Z), facing(self.sector as usize));
        [y * cos - x * sin, x * cos + y * sin]
    }
}

/// The tubes of a detector. Clones share them.
#[derive(Debug, Clone, PartialEq)]
pub struct Tubes {
    tubes: Arc<[Tube]>,
    /// The position of each id, where it has a tube.
    positions: Arc<[Option<u16>]>,
}

impl Tubes {
    /// The greatest id.
    pub const MAX_ID: u32 = u16::MAX as u32;

    /// A detector of `tubes`, in any order. No two may share an id.
    pub fn new(mut tubes: Vec<Tube>) -> Result<Self> {
        for (row, tube) in tubes.iter().enumerate() {
            tube.validate().map_err(|cause| {
                Error::input(format!("tube {}", tube.id), cause.to_string()).at_row(row)
            })?;
        }
        tubes.sort_by_key(|tube| tube.id);
        if let Some(same) = tubes.windows(2).find(|pair| pair[0].id == pair[1].id) {
            return Err(Error::input("the tubes", format!("two have the id {}", same[0].id)));
        }
        let last = tubes.last().ok_or_else(|| Error::input("the tubes", "there are none"))?;
        let mut positions = vec![None; last.id as usize + 1];
        tubes
            .iter()
            .enumerate()
            .for_each(|(position, tube)| positions[tube.id as usize] = Some(position as u16));
        Ok(Self { tubes: tubes.into(), positions: positions.into() })
    }

    /// A tracker with the dimensions of PANDA's: eight axial rows, four skewed double layers
    /// and ten more axial rows, with a gap for the target pipe. Its ids are not PANDA's own.
    pub fn panda_like() -> Self {
        const PITCH: f64 = 1.01;
        const SKEWED_ROWS: [f64; 8] =
            [23.752, 24.626, 25.880, 26.755, 28.009, 28.884, 30.138, 31.013];
        const SKEW: f64 = 0.052_407_779_283_041_2;
        let (mut tubes, root_three) = (Vec::new(), 3f64.sqrt());
        for (row, sector) in (0..26).flat_map(|row| (0..SECTORS).map(move |sector| (row, sector))) {
            let (sin, cos) = facing(sector);
            // Axial rows are rings of one hexagonal lattice.
            let ring = if row < 8 { 19 + row } else { 21 + row };
            let (v, slope, count) = match row {
                8..16 => (
                    SKEWED_ROWS[row - 8],
                    if row / 2 % 2 == 0 { -SKEW } else { SKEW },
                    50 + row % 2,
                ),
                _ => (ring as f64 * PITCH * root_three / 2.0, 0.0, ring),
            };
            for place in 0..count {
                let at = |z: f64| {
                    let u = PITCH * (place as f64 - count as f64 / 2.0) + slope * (z - MIDDLE_Z);
                    (u, [v * cos - u * sin, v * sin + u * cos, z])
                };
                let fits = |z: &f64| {
                    let (u, [x, y, _]) = at(*z);
                    x.abs() > 2.5
                        && x * x + y * y < 40.45 * 40.45
                        && (slope == 0.0 || u.abs() < v / root_three - 0.58)
                };
                let mut inside = (-40..=110).map(f64::from).filter(fits);
                if let (Some(low), Some(high)) = (inside.next(), inside.next_back()) {
                    let half_length = (high - low) / 2.0 * (1.0 + slope * slope).sqrt();
                    let tube = Tube::new(
                        tubes.len() as u32 + 1,
                        row as u32,
                        sector as u32,
                        at(low.midpoint(high)).1,
                        half_length,
                    );
                    tubes.push(Tube { slope, ..tube });
                }
            }
        }
        Self::new(tubes).expect("the tubes are valid")
    }

    /// The tubes, by rising id.
    pub fn all(&self) -> &[Tube] {
        &self.tubes
    }

    /// The tube `id`.
    pub fn get(&self, id: u32) -> Option<&Tube> {
        self.positions.get(id as usize)?.map(|position| &self.tubes[usize::from(position)])
    }
}

impl Default for Tubes {
    fn default() -> Self {
        Self::panda_like()
    }
}
