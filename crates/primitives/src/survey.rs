//! The least, the greatest and the sum of a column, for the host.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, words};
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, Result, launch_with_lanes};

use crate::block_length;

/// The most parts of a column, so that what is read back stays small.
const MOST_PARTS: usize = 128;
const SIGN: u32 = 1 << 31;

/// What [`survey`] finds. Without values, the least is the greatest `u32`, and the rest are 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Survey {
    /// The least value.
    pub least: u32,
    /// The greatest value.
    pub greatest: u32,
    /// The sum, if that is below 2³¹. A greater one is given as 2³¹ or more.
    pub sum: u64,
}

/// Looks at every value on the device, and waits for the few words that say what it found.
pub fn survey(values: &Buffer<u32>) -> Result<Survey> {
    survey_words(values, false)
}

/// The least and the greatest of one or more floats, by [`f32::total_cmp`]. So if any is not
/// finite, one of these is not.
pub fn extent(values: &Buffer<f32>) -> Result<[f32; 2]> {
    let Survey { least, greatest, .. } = survey_words(&values.cast(), true)?;
    Ok([least, greatest].map(|key| f32::from_bits(if key >= SIGN { key ^ SIGN } else { !key })))
}

fn survey_words(values: &Buffer<u32>, are_floats: bool) -> Result<Survey> {
    let engine = values.engine();
    let block = block_length(engine).max(values.len().div_ceil(MOST_PARTS));
    let parts = Buffer::<[u32; 4]>::uninit(engine, values.len().div_ceil(block).max(1))?;
    // SAFETY: rows stay below `values.len()`, and `parts` has four words for each block.
    unsafe {
        launch_with_lanes!(
            engine,
            parts.len(),
            survey_kernel(
                block as u32,
                values.len() as u32,
                if are_floats { SIGN } else { 0 },
                values.arg(),
                parts.arg()
            )
        );
    }
    parts.read(|parts| Survey {
        least: parts.iter().map(|part| part[0]).fold(u32::MAX, u32::min),
        greatest: parts.iter().map(|part| part[1]).fold(0, u32::max),
        sum: parts.iter().map(|part| u64::from(part[2]) + (u64::from(part[3]) << 16)).sum(),
    })
}

#[cube(launch_unchecked)]
fn survey_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    sign: u32,
    values: &[u32],
    parts: &mut [u32],
) {
    let team = work.team();
    let (none, all, cap) = (words::<N>(0), words::<N>(0xffff_ffffu32), words::<N>(SIGN));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        let mut greatest = words::<N>(0);
        let mut greatest_inverse = words::<N>(0);
        let mut sum = words::<N>(0);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let value = lanes::gather::<u32, N>(values, lanes::rows::<N>(first, rows.end));
            // A float's bits rise with it, once these are flipped.
            let key =
                value ^ select_many((value & words::<N>(sign)).equal(&none), words::<N>(sign), all);
            greatest = max(greatest, key);
            greatest_inverse = max(greatest_inverse, key ^ all);
            let is_own = lanes::rows::<N>(first, rows.end + 1).less_than(&words::<N>(rows.end));
            sum += min(select_many(is_own, value, none), cap - sum);
        }
        let least = !team.greatest(lanes::greatest::<N>(greatest_inverse));
        let most = team.greatest(lanes::greatest::<N>(greatest));
        let low = team.sum(lanes::sum::<N>(sum & words::<N>(0xffff))).total;
        let high = team.sum(lanes::sum::<N>(sum >> words::<N>(16))).total;
        if team.rank == 0 {
            let at = 4 * block as usize;
            parts[at] = least;
            parts[at + 1] = most;
            parts[at + 2] = low;
            parts[at + 3] = high;
        }
        block = work.next(block);
    }
}
