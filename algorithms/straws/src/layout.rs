//! What the search needs of the tubes: their roles, their neighbours, and patches of them.

use bytemuck::Zeroable;
use hitcube_core::Error;
use hitcube_core::prelude::*;

use crate::data::tubes::{SECTORS, facing};
use crate::{Config, Tube, Tubes};

/// The roles of a tube that is no pivot, the first pivot row, and the lower row of the first
/// double layer.
pub const NO_ROLE: u32 = 0;
pub const FIRST_PIVOT: u32 = 1;
pub const FIRST_LOWER: u32 = 4;
pub const ROLES: u32 = 8;
/// Double layers, and the ranges between them.
pub const LAYERS: usize = 4;
pub const RANGES: usize = LAYERS - 1;
/// The members of a block of tubes or patches. It is also the most lanes that the kernels can use.
pub const FAN: usize = 8;
/// The bins of the skewlets of one range in one sector.
pub const BINS: usize = 32;

/// How near a pivot's neighbours are, and how near along the row a skewed tube's partners, in cm.
const NEIGHBOUR_DISTANCE: f64 = 1.1;
const PARTNER_DISTANCE: f64 = 0.6;
/// How far a skewed row may be from flat, in cm, and its slopes from each other.
const ROW_TOLERANCE: f64 = 0.05;
const SLOPE_TOLERANCE: f64 = 1e-3;

/// Eight axial tubes. One that is not there lies at the origin, and has no hits.
#[record]
pub struct TubeBlock {
    pub x: [f32; FAN],
    pub y: [f32; FAN],
    pub id: [u32; FAN],
}

/// Eight *patches*: circles that each enclose some tubes, or a bin of skewlets. One that is not
/// there lies at the origin, with a radius that nothing is within.
#[record]
pub struct PatchBlock {
    pub x: [f32; FAN],
    pub y: [f32; FAN],
    pub radius: [f32; FAN],
}

#[record]
pub struct AxialPlace {
    pub x: f32,
    pub y: f32,
}

#[record]
pub struct SkewedPlace {
    /// The tube's position along its row.
    pub u: f32,
    /// The z of its ends.
    pub low_z: f32,
    pub high_z: f32,
    pub sector: u32,
}

/// The plane in which the skewlets of one range and sector lie.
#[record]
pub struct Sheet {
    pub sin: f32,
    pub cos: f32,
    /// Its distance from the axis.
    pub v: f32,
    /// One over twice the slope of the inner double layer.
    pub z_per_offset: f32,
    /// That times the distance between the double layers.
    pub z_per_slant: f32,
}

/// Tables by tube id have a last entry for a tube that has no hits, which fills up the links.
#[derive(Debug, Clone)]
pub struct Layout {
    pub roles: Vec<u32>,
    pub axial_places: Vec<AxialPlace>,
    pub skewed_places: Vec<SkewedPlace>,
    /// A pivot's neighbours, or a lower tube's partners, `links_per_tube` for each id.
    pub links: Vec<u32>,
    pub links_per_tube: usize,
    /// Coarse patches, fine patches and axial tubes. Member m of block b has block 8b + m of the next level.
    pub coarse: Vec<PatchBlock>,
    pub fine: Vec<PatchBlock>,
    pub axial: Vec<TubeBlock>,
    pub sheets: [[Sheet; SECTORS]; RANGES],
    /// The bins of each sheet in turn, as patches.
    pub bins: Vec<PatchBlock>,
    pub first_bin_u: f32,
    pub bins_per_cm: f32,
}

fn patch_block(patches: impl Iterator<Item = ([f64; 2], f32)>) -> PatchBlock {
    let mut block = PatchBlock { radius: [NO_RADIUS; FAN], ..Zeroable::zeroed() };
    for (member, ([x, y], radius)) in patches.enumerate() {
        (block.x[member], block.y[member], block.radius[member]) = (x as f32, y as f32, radius);
    }
    block
}

fn tube_block(tubes: &[&Tube], absent_id: u32) -> TubeBlock {
    let mut block = TubeBlock { id: [absent_id; FAN], ..Zeroable::zeroed() };
    for (member, &&Tube { centre: [x, y, _], id, .. }) in tubes.iter().enumerate() {
        (block.x[member], block.y[member], block.id[member]) = (x as f32, y as f32, id);
    }
    block
}

const NO_RADIUS: f32 = -1e6;

/// The middle of `tubes`, and the distance to the farthest.
fn patch(tubes: &[&Tube]) -> ([f64; 2], f32) {
    let middle = [0, 1].map(|axis| extent(tubes, axis)).map(|[low, high]| low.midpoint(high));
    let distance = |tube: &&Tube| {
        ((tube.centre[0] - middle[0]).powi(2) + (tube.centre[1] - middle[1]).powi(2)).sqrt()
    };
    (middle, tubes.iter().map(distance).fold(0.0, f64::max) as f32)
}

fn extent(tubes: &[&Tube], axis: usize) -> [f64; 2] {
    tubes.iter().fold([f64::MAX, f64::MIN], |[low, high], tube| {
        [low.min(tube.centre[axis]), high.max(tube.centre[axis])]
    })
}

/// Orders `tubes` so that each eight, and each 64, lie close together.
fn order_by_place(tubes: &mut [&Tube]) {
    if tubes.len() > FAN {
        let [across, up] = [0, 1].map(|axis| extent(tubes, axis)).map(|[low, high]| high - low);
        let axis = usize::from(up > across);
        tubes.sort_by(|a, b| a.centre[axis].total_cmp(&b.centre[axis]));
        let unit = if tubes.len() > FAN * FAN { FAN * FAN } else { FAN };
        let (first, second) = tubes.split_at_mut(tubes.len().div_ceil(unit) / 2 * unit);
        order_by_place(first);
        order_by_place(second);
    }
}

impl Layout {
    pub fn new(tubes: &Tubes, config: &Config) -> Result<Self> {
        let (mut axial, skewed): (Vec<&Tube>, Vec<&Tube>) =
            tubes.all().iter().partition(|tube| tube.slope == 0.0);
        let ids = tubes.all()[tubes.all().len() - 1].id as usize + 2;
        let mut layout = Self {
            roles: vec![NO_ROLE; ids],
            axial_places: bytemuck::zeroed_vec(ids),
            skewed_places: bytemuck::zeroed_vec(ids),
            links: Vec::new(),
            links_per_tube: 2,
            coarse: Vec::new(),
            fine: Vec::new(),
            axial: Vec::new(),
            sheets: Zeroable::zeroed(),
            bins: Vec::new(),
            first_bin_u: 0.0,
            bins_per_cm: 1.0,
        };
        let mut links = vec![Vec::new(); ids];
        layout.add_pivots(&axial, config, &mut links)?;
        layout.add_double_layers(&skewed, &mut links)?;
        layout.links_per_tube = links.iter().map(Vec::len).fold(2, usize::max);
        layout.links = links
            .iter()
            .flat_map(|own| {
                (0..layout.links_per_tube)
                    .map(|link| own.get(link).copied().unwrap_or(ids as u32 - 1))
            })
            .collect();

        order_by_place(&mut axial);
        let patches = |size: usize| {
            axial
                .chunks(size * FAN)
                .map(|tubes| patch_block(tubes.chunks(size).map(patch)))
                .collect()
        };
        (layout.coarse, layout.fine) = (patches(FAN * FAN), patches(FAN));
        layout.axial = axial.chunks(FAN).map(|tubes| tube_block(tubes, ids as u32 - 1)).collect();
        Ok(layout)
    }

    fn add_pivots(
        &mut self,
        axial: &[&Tube],
        config: &Config,
        links: &mut [Vec<u32>],
    ) -> Result<()> {
        for tube in axial {
            let [x, y, _] = tube.centre.map(|it| it as f32);
            self.axial_places[tube.id as usize] = AxialPlace { x, y };
        }
        for (role, row) in (FIRST_PIVOT..).zip(config.pivot_rows) {
            let mut most_neighbours = 0;
            for pivot in axial.iter().filter(|tube| tube.row == row) {
                let is_near = |tube: &&&Tube| {
                    (0..2).map(|axis| (tube.centre[axis] - pivot.centre[axis]).powi(2)).sum::<f64>()
                        <= NEIGHBOUR_DISTANCE.powi(2)
                };
                let own = &mut links[pivot.id as usize];
                own.extend(
                    axial.iter().filter(is_near).map(|tube| tube.id).filter(|&id| id != pivot.id),
                );
                (self.roles[pivot.id as usize], most_neighbours) =
                    (role, most_neighbours.max(own.len()));
            }
            if !(2..=12).contains(&most_neighbours) {
                let reason = format!(
                    "has row {row}, whose axial tubes have at most {most_neighbours} neighbours within {NEIGHBOUR_DISTANCE} cm; they need about 6, and lengths must be in cm"
                );
                return Err(Error::config("pivot_rows", reason));
            }
        }
        Ok(())
    }

    fn add_double_layers(&mut self, skewed: &[&Tube], links: &mut [Vec<u32>]) -> Result<()> {
        let mut rows: Vec<u32> = skewed.iter().map(|tube| tube.row).collect();
        rows.sort_unstable();
        rows.dedup();
        if rows.len() > 2 * LAYERS || rows.len() % 2 == 1 {
            return Err(Error::input(
                "the tubes",
                format!(
                    "{} rows are skewed; they must form at most {LAYERS} double layers",
                    rows.len()
                ),
            ));
        }
        // Each double layer's distance from the axis, and its slope.
        let mut layers = Vec::new();
        for (role, pair) in (FIRST_LOWER..).zip(rows.chunks(2)) {
            let [lower, upper] = [pair[0], pair[1]].map(|row| {
                skewed.iter().copied().filter(|tube| tube.row == row).collect::<Vec<_>>()
            });
            let slope = lower[0].slope;
            layers.push((flat_row(&lower, slope)?.midpoint(flat_row(&upper, slope)?), slope));
            for tube in &lower {
                let is_partner = |other: &&&Tube| {
                    other.sector == tube.sector
                        && (other.in_sector()[0] - tube.in_sector()[0]).abs() <= PARTNER_DISTANCE
                };
                self.roles[tube.id as usize] = role;
                links[tube.id as usize]
                    .extend(upper.iter().filter(is_partner).map(|other| other.id));
                if links[tube.id as usize].len() > 2 {
                    return Err(Error::input(
                        format!("tube {}", tube.id),
                        "it lies against more than two tubes of the next row; check the sign of the skew, and that sector s faces the azimuth 120° + s × 60°",
                    ));
                }
            }
        }
        let mut reach: f64 = 1.0;
        for tube in skewed {
            let ([u, _], [low, high]) = (tube.in_sector(), tube.ends());
            self.skewed_places[tube.id as usize] = SkewedPlace {
                u: u as f32,
                low_z: low as f32,
                high_z: high as f32,
                sector: tube.sector,
            };
            reach = reach.max(u.abs());
        }

        let width = 2.0 * reach / BINS as f64;
        (self.first_bin_u, self.bins_per_cm) = (-reach as f32, (1.0 / width) as f32);
        for (range, sector) in
            (0..RANGES).flat_map(|range| (0..SECTORS).map(move |sector| (range, sector)))
        {
            let ((sin, cos), mut v, mut radius) = (facing(sector), 0.0, NO_RADIUS);
            if let Some(&[(inner, slope), (outer, _)]) = layers.get(range..range + 2) {
                (v, radius) = (inner.midpoint(outer), width as f32 / 2.0);
                let [sin, cos, v, z_per_offset, z_per_slant] =
                    [sin, cos, v, 0.5 / slope, 0.5 / slope * (outer - inner)].map(|it| it as f32);
                self.sheets[range][sector] = Sheet { sin, cos, v, z_per_offset, z_per_slant };
            }
            let bin = |bin: usize| width * (bin as f64 + 0.5) - reach;
            let patch = |u: f64| ([v * cos - u * sin, v * sin + u * cos], radius);
            self.bins.extend(
                (0..BINS)
                    .step_by(FAN)
                    .map(|first| patch_block((first..first + FAN).map(bin).map(patch))),
            );
        }
        Ok(())
    }
}

/// The distance from the axis of a skewed row, which must be the same in every sector.
fn flat_row(tubes: &[&Tube], slope: f64) -> Result<f64> {
    let v = tubes.iter().map(|tube| tube.in_sector()[1]).sum::<f64>() / tubes.len() as f64;
    let is_odd = |tube: &&&Tube| {
        (tube.in_sector()[1] - v).abs() > ROW_TOLERANCE
            || (tube.slope - slope).abs() > SLOPE_TOLERANCE
            || slope.abs() < SLOPE_TOLERANCE
    };
    match tubes.iter().find(is_odd) {
        Some(tube) => Err(Error::input(
            format!("tube {}", tube.id),
            "its skewed row is not flat, or its double layer has several slopes; sector s must face the azimuth 120° + s × 60°",
        )),
        None => Ok(v),
    }
}
