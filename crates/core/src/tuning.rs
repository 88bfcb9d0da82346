//! The one table of widths, block sizes and batch sizes. No result depends on any of them.

use crate::lanes::MAX_LANES;
use crate::team::PLANE_WIDTH;

/// Two warps: a detector layer seldom has work for more, and many such cubes
/// fit on a multiprocessor to hide each other's latency.
const GPU_TEAM_WIDTH: usize = 64;
/// The most units that a multiprocessor holds at once.
const MULTIPROCESSOR_UNITS: usize = 2048;

/// A batch on the CPU has a share for each thread, up to this many. It then takes 1 to 2 GB.
const MOST_SHARES: usize = 32;
/// With more threads than this, blocks get shorter.
const FEW_THREADS: usize = 8;

/// A number of lanes, which a launch cannot mistake for its number of items.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LaneCount(pub usize);

/// The sizes that suit one device. A *block* is the run of rows that a team takes at a time:
/// long enough to make claiming it cheap on the CPU, and short enough to fill a GPU.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tuning {
    /// The units of a team, unless its kernel has a width of its own.
    pub team_width: usize,
    /// The units of a team that scans a block.
    pub scan_width: usize,
    /// The units of a team that sorts a block by one digit.
    pub sort_width: usize,
    /// The units of a team that sorts a whole segment.
    pub segment_width: usize,
    /// The units of a team in `straws`, whose bunches are few and large.
    pub bunch_width: usize,
    /// The units of a team that has a whole event of `tracks`. A batch has few of those, but a wider
    /// team would have too few registers.
    pub event_width: usize,
    /// The units of a team that has one layer of such an event, or its vertices.
    pub layer_width: usize,
    /// The units that follow seeds in `tracks`, at most.
    pub follow_units: usize,
    /// The units of a plane.
    pub plane_width: usize,
    /// The units that the device runs at once.
    pub resident_units: usize,
    /// The lanes of a vector.
    pub lanes: usize,
    /// The lanes of `straws`, whose tubes come in groups of eight.
    pub straw_lanes: LaneCount,

    /// A block of rows that take a few operations each.
    pub light_block: usize,
    /// A block of pairs to sort by one digit.
    pub sort_block: usize,
    /// A block of rows that take a search or an eigen solver each.
    pub medium_block: usize,
    /// A block of rows that each gather a whole track or pair.
    pub heavy_block: usize,
    /// A block of values to copy.
    pub copy_block: usize,
    /// The hits in which one plane of `doublets` looks for runs.
    pub run_block: usize,
    /// A block of packets in `doublets`. On the CPU it is long enough for prefetching.
    pub packet_block: usize,
    /// A block of roads in `fit`. It must be whole tiles of 64.
    pub road_block: usize,
    /// A block of points whose neighbours `tensor` sums. It is short, since dense places are slow.
    pub neighbour_block: usize,
    /// A block of points whose nearest neighbours `tensor` finds. It must be whole tiles of 32.
    pub search_block: usize,
    /// A block of points whose fields `tensor` derives.
    pub feature_block: usize,
    /// A block of hits from which `tracks` starts seeds.
    pub seed_block: usize,

    /// The hits in a batch of `triplets`. On the CPU, it stays in the last-level cache.
    pub triplets_batch: usize,
    /// The hits in a batch of `straws`.
    pub straws_batch: usize,
    /// The hits in a batch of `doublets`.
    pub doublets_batch: usize,
    /// The hits in a batch of `tracks`. Each takes about 400 bytes.
    pub tracks_batch: usize,
    /// The roads in a batch of `fit`.
    pub fit_batch: usize,
    /// The points in a fragment of `tensor`. Each takes about 120 bytes.
    pub tensor_batch: usize,
    /// The entries in the lists of nearest neighbours that `tensor` holds at a time.
    pub list_entries: usize,
}

impl Tuning {
    /// [`Tuning::light_block`] on a GPU, where a scan keeps its block in shared memory.
    pub const GPU_LIGHT_BLOCK: usize = 2048;
    /// The pairs of a GPU's [`Tuning::sort_block`] for each unit.
    pub const SORTED_BY_UNIT: usize = 16;

    /// The registers of a unit that sorts a segment, on CUDA. With it and the next six nothing
    /// spills, by `cargo xtask kernels`.
    pub const SEGMENT_REGISTERS: u32 = 72;
    /// The registers of a unit that finds tracks in `triplets`, by azimuth, by the original method, and in
    /// an extended search.
    pub const TRIPLETS_REGISTERS: [u32; 3] = [64, 72, 96];
    /// The registers of a unit that fits a straight line, without and with each plane's details.
    pub const LINE_REGISTERS: [u32; 2] = [72, 104];
    /// The registers of a unit that fits in a constant field, in `f32`, by default, in vacuum, and with the smoother.
    pub const FIT_REGISTERS: [u32; 3] = [96, 128, 208];
    /// The registers of a unit that finds vertices.
    pub const VERTEX_REGISTERS: u32 = 64;
    /// The registers of a unit in the longer kernels of `tensor`.
    pub const FEATURE_REGISTERS: u32 = 96;
    /// The registers of a unit that sums neighbours on a grid, within one radius and within several.
    pub const SUM_REGISTERS: [u32; 2] = [64, 128];

    /// For `threads` cores whose vector registers have `vector_bits`.
    pub(crate) fn cpu(threads: usize, vector_bits: usize) -> Self {
        let lanes = (vector_bits / 32).clamp(8, MAX_LANES);
        // The blocks of a whole batch outnumber the threads, however many those are.
        let shares = threads.min(MOST_SHARES);
        let shrunk =
            |block: usize| block / threads.div_ceil(FEW_THREADS).next_power_of_two().min(8);
        Self {
            team_width: 1,
            scan_width: 1,
            sort_width: 1,
            segment_width: 1,
            bunch_width: 1,
            event_width: 1,
            layer_width: 1,
            follow_units: threads,
            plane_width: 1,
            resident_units: threads,
            lanes,
            straw_lanes: LaneCount(8),
            light_block: shrunk(32_768),
            sort_block: shrunk(32_768),
            medium_block: shrunk(4096),
            heavy_block: 1024,
            copy_block: shrunk(16_384),
            run_block: 4096,
            packet_block: 256,
            road_block: 512,
            neighbour_block: 32 * lanes,
            search_block: 128,
            feature_block: 512,
            seed_block: 1024,
            triplets_batch: shares << 18,
            straws_batch: shares << 18,
            doublets_batch: shares << 17,
            tracks_batch: shares << 17,
            fit_batch: 1 << 20,
            tensor_batch: shares.max(FEW_THREADS) << 17,
            list_entries: shares << 19,
        }
    }

    pub(crate) fn gpu(has_planes: bool, multiprocessors: usize) -> Self {
        let with_planes = |with: usize, without: usize| if has_planes { with } else { without };
        // Without planes each unit has its own counters, which must fit WebGPU's 16 KiB.
        let sort_width = with_planes(128, GPU_TEAM_WIDTH);
        Self {
            team_width: GPU_TEAM_WIDTH,
            scan_width: 128,
            sort_width,
            segment_width: with_planes(256, GPU_TEAM_WIDTH),
            bunch_width: with_planes(256, GPU_TEAM_WIDTH),
            event_width: with_planes(512, 256),
            layer_width: 256,
            follow_units: multiprocessors * MULTIPROCESSOR_UNITS / 4,
            plane_width: with_planes(PLANE_WIDTH as usize, 1),
            resident_units: multiprocessors * MULTIPROCESSOR_UNITS,
            lanes: 1,
            straw_lanes: LaneCount(1),
            light_block: Self::GPU_LIGHT_BLOCK,
            sort_block: Self::SORTED_BY_UNIT * sort_width,
            medium_block: 4 * GPU_TEAM_WIDTH,
            heavy_block: GPU_TEAM_WIDTH,
            copy_block: 4 * GPU_TEAM_WIDTH,
            run_block: with_planes(256, 4),
            packet_block: GPU_TEAM_WIDTH,
            road_block: GPU_TEAM_WIDTH,
            neighbour_block: GPU_TEAM_WIDTH,
            search_block: GPU_TEAM_WIDTH,
            feature_block: 4 * GPU_TEAM_WIDTH,
            seed_block: 4 * GPU_TEAM_WIDTH,
            triplets_batch: 1 << 23,
            straws_batch: 1 << 22,
            doublets_batch: 1 << 23,
            tracks_batch: 1 << 21,
            fit_batch: 1 << 20,
            tensor_batch: 1 << 23,
            list_entries: 1 << 24,
        }
    }

    /// The most bits that one pass of a radix sort takes. Each plane counts every digit apart:
    /// a thread's counts must fit its first-level cache, and a cube's its shared memory.
    pub const fn radix_bits(team_width: u32, plane_width: u32) -> u32 {
        match (team_width, plane_width) {
            (1, _) => 11,
            (_, 1) => 4,
            _ => 8,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_threads_get_enough_blocks_from_batches_of_bounded_size() {
        for threads in 1..=256 {
            let it = Tuning::cpu(threads, 512);
            let block = it.light_block.max(it.copy_block).max(it.medium_block);
            for batch in [
                it.triplets_batch,
                it.straws_batch,
                it.doublets_batch,
                it.tracks_batch,
                it.tensor_batch,
            ] {
                assert!(batch <= 1 << 23 && batch / block >= 4 * threads, "{threads} threads");
            }
            assert!(it.fit_batch / it.road_block >= 4 * threads);
        }
    }
}
