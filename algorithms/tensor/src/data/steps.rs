//! Turning `f64` coordinates, which a device may lack, into steps on the lattice.

use std::ops::Range;

use hitcube_core::record::Record;
use hitcube_core::word_of;

use crate::grid::CELL_STEPS;
use crate::kernels::grid::layouts::Steps;
use crate::regions::MARGIN;
use crate::regions::Region;

pub(super) const STEP_COLUMNS: usize = Steps::WORDS as usize;
const BLOCK: usize = 256;
const WORD: f64 = (1u64 << 32) as f64;
/// A whole number plus this has that number in its low bits.
const SHIFT: f64 = (1u64 << 52) as f64;

type Columns<'a> = [&'a mut [u32]; STEP_COLUMNS];

/// Fills a part of each of the six columns, and says whether all points are inside the fragment.
pub(super) fn fill_steps(
    cloud: &[[f64; 3]],
    region: &Region,
    positions: Range<usize>,
    columns: Columns,
) -> bool {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        /// Older instructions cannot round a vector.
        #[target_feature(enable = "avx2")]
        fn with_avx2(
            cloud: &[[f64; 3]],
            region: &Region,
            positions: Range<usize>,
            columns: Columns,
        ) -> bool {
            fill(cloud, region, positions, columns)
        }
        // SAFETY: the processor has the instructions.
        return unsafe { with_avx2(cloud, region, positions, columns) };
    }
    fill(cloud, region, positions, columns)
}

#[inline(always)]
fn fill(cloud: &[[f64; 3]], region: &Region, positions: Range<usize>, columns: Columns) -> bool {
    let (grid, corner) = (region.grid, region.corner().map(|cell| cell * CELL_STEPS));
    let ends = region.sides().map(|side| (side - 1.0) * CELL_STEPS);
    let (mut inside, mut coordinates, mut steps) = (true, [[0.0; BLOCK]; 3], [0.0; BLOCK]);
    for first in (0..positions.len()).step_by(BLOCK) {
        let count = BLOCK.min(positions.len() - first);
        for at in 0..count {
            [coordinates[0][at], coordinates[1][at], coordinates[2][at]] =
                cloud[region.row(positions.start + first + at)];
        }
        for (axis, coordinates) in coordinates.iter().enumerate() {
            let (steps, mut all_near) = (&mut steps[..count], true);
            for (step, &coordinate) in steps.iter_mut().zip(coordinates) {
                let (near, is_right) = grid.near_steps(coordinate, axis);
                (*step, all_near) = (near, all_near & is_right);
            }
            if !all_near {
                steps
                    .iter_mut()
                    .zip(coordinates)
                    .for_each(|(step, &it)| *step = grid.steps(it, axis));
            }
            for (step, high) in
                steps.iter_mut().zip(&mut columns[word_of!(Steps, high) + axis][first..])
            {
                let from_edge = *step - corner[axis] + f64::from(MARGIN) * CELL_STEPS;
                inside &= (from_edge >= CELL_STEPS) & (from_edge < ends[axis]);
                let words = (from_edge / WORD).trunc();
                (*step, *high) = (from_edge - words * WORD, (words + SHIFT).to_bits() as u32);
            }
            for (step, low) in steps.iter().zip(&mut columns[word_of!(Steps, low) + axis][first..])
            {
                *low = (step.trunc() + SHIFT).to_bits() as u32;
            }
        }
    }
    inside
}
