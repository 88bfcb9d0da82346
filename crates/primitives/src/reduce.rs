//! The least, the greatest and the sum of a column, for the host.

use hitcube_core::prelude::*;

/// The most parts of a column, so that what is read back stays small.
const MOST_PARTS: usize = 128;
const SIGN: u32 = 1 << 31;

/// What [`reduce`] finds. Without values, the least is the greatest `u32`, and the rest are 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reduction {
    /// The least value.
    pub least: u32,
    /// The greatest value.
    pub greatest: u32,
    /// The sum, if that is below 2³¹. A greater one is given as 2³¹ or more.
    pub sum: u64,
}

/// The reduction of one block. Its sum is `sum_low` plus 2¹⁶ times `sum_high`.
#[record(packed)]
struct Part {
    least: u32,
    greatest: u32,
    sum_low: u32,
    sum_high: u32,
}

/// Looks at every value on the device, and waits for the few words that say what it found.
pub fn reduce(values: &Buffer<u32>) -> Result<Reduction> {
    reduce_words(values, false)
}

/// The least and the greatest of one or more floats, by [`f32::total_cmp`]. So if any is not
/// finite, one of these is not.
pub fn extent(values: &Buffer<f32>) -> Result<[f32; 2]> {
    let Reduction { least, greatest, .. } = reduce_words(&values.cast(), true)?;
    Ok([least, greatest].map(|key| f32::from_bits(if key >= SIGN { key ^ SIGN } else { !key })))
}

fn reduce_words(values: &Buffer<u32>, are_floats: bool) -> Result<Reduction> {
    let engine = values.engine();
    let block = engine.tuning().light_block.max(values.len().div_ceil(MOST_PARTS));
    let parts = Buffer::<Part>::uninit(engine, values.len().div_ceil(block).max(1))?;
    // SAFETY: rows stay below `values.len()`, and `parts` has a record for each block.
    unsafe {
        ReduceBlocks {
            block_length: block as u32,
            len: values.len() as u32,
            sign: if are_floats { SIGN } else { 0 },
            values: values.arg(),
            parts: parts.arg(),
        }
        .launch(engine, parts.len());
    }
    parts.read(|parts| Reduction {
        least: parts.iter().map(|part| part.least).fold(u32::MAX, u32::min),
        greatest: parts.iter().map(|part| part.greatest).fold(0, u32::max),
        sum: parts
            .iter()
            .map(|part| u64::from(part.sum_low) + (u64::from(part.sum_high) << 16))
            .sum(),
    })
}

/// Reads `values`, and writes a [`Part`] for each block. `sign` is 0 for integers.
#[kernel]
fn reduce_blocks_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    sign: u32,
    values: &[u32],
    parts: &mut [Packed<Part>],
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
            let is_own = lanes::is_filled::<N>(first, rows.end);
            sum += min(select_many(is_own, value, none), cap - sum);
        }
        let part = Part {
            least: !collective::greatest(team, lanes::greatest::<N>(greatest_inverse)),
            greatest: collective::greatest(team, lanes::greatest::<N>(greatest)),
            sum_low: collective::total(team, lanes::sum::<N>(sum & words::<N>(0xffff))),
            sum_high: collective::total(team, lanes::sum::<N>(sum >> words::<N>(16))),
        };
        if team.rank == 0 {
            part.store(parts, block);
        }
        block = work.next_unshared(block);
    }
}
