//! Batcher's odd-even networks, which sort and merge the keys of each lane without a branch.

#![expect(clippy::needless_range_loop, reason = "kernels unroll over ranges alone")]

use hitcube_core::prelude::*;

/// The keys of one run.
pub const RUN: usize = 8;

/// The comparators that merge each two neighbouring runs of length `run` among `wires`.
fn merges(run: usize, wires: usize) -> Vec<(usize, usize)> {
    let gaps = std::iter::successors(Some(run), |&gap| (gap > 1).then_some(gap / 2));
    let at_gap = |gap: usize| {
        let starts = (gap % run..wires - gap).step_by(2 * gap);
        starts.flat_map(move |start| (start..start + gap).map(move |low| (low, low + gap)))
    };
    gaps.flat_map(at_gap).filter(|(low, high)| low / (2 * run) == high / (2 * run)).collect()
}

fn sort_of_incoming() -> Vec<(usize, usize)> {
    let all = (0..RUN.ilog2()).flat_map(|round| merges(1 << round, RUN));
    all.map(|(low, high)| (RUN + low, RUN + high)).collect()
}

/// A run of keys that are held, and then a run of incoming ones.
#[derive(CubeType)]
pub struct Network<N: Size> {
    wires: Array<Words<N>>,
}

#[cube]
impl<N: Size> Network<N> {
    /// Sorts the `incoming` keys.
    pub fn new(incoming: &Sequence<Words<N>>) -> Network<N> {
        let mut network = Network::<N> { wires: Array::<Words<N>>::new(2 * RUN) };
        #[unroll]
        for wire in 0..RUN {
            network.wires[RUN + wire] = incoming[wire];
        }
        network.apply(comptime![sort_of_incoming()]);
        network
    }

    /// Leaves the least keys in the sorted run of `held` from `first`. The others are then incoming.
    pub fn merge_into(&mut self, held: &mut [Words<N>], first: usize) {
        #[unroll]
        for wire in 0..RUN {
            self.wires[wire] = held[first + wire];
        }
        self.apply(comptime![merges(RUN, 2 * RUN)]);
        #[unroll]
        for wire in 0..RUN {
            held[first + wire] = self.wires[wire];
        }
    }

    fn apply(&mut self, #[comptime] comparators: Vec<(usize, usize)>) {
        #[unroll]
        for index in 0..comptime![comparators.len()] {
            let (low, high) = (comptime![comparators[index].0], comptime![comparators[index].1]);
            let (a, b) = (self.wires[low], self.wires[high]);
            self.wires[low] = min(a, b);
            self.wires[high] = max(a, b);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A network that sorts all inputs of zeros and ones sorts any input.
    #[test]
    fn the_networks_sort_a_sorted_run_with_any_other() {
        let comparators = [sort_of_incoming(), merges(RUN, 2 * RUN)].concat();
        for (zeros, incoming) in (0..=RUN).flat_map(|it| (0..1 << RUN).map(move |bits| (it, bits)))
        {
            let held = (0..RUN).map(|wire| wire >= zeros);
            let mut wires: Vec<_> =
                held.chain((0..RUN).map(|at| incoming >> at & 1 == 1)).collect();
            for &(low, high) in &comparators {
                (wires[low], wires[high]) = (wires[low] & wires[high], wires[low] | wires[high]);
            }
            assert!(wires.is_sorted());
        }
    }
}
