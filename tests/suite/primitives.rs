//! Scan, compaction and sorting against plain iterators.

use hitcube::{BackendChoice, Engine};
use hitcube_core::{Buffer, EngineExt, EngineInternals};
use hitcube_primitives::{
    Pair, Segments, compact, exclusive_scan, extent, padded_starts, reduce, sort, sort_segments,
};
use proptest::collection::vec;

use crate::{OnBackend, for_all, named, open};

pub const ON_BACKEND: &[OnBackend] = named![
    scan_matches_a_running_sum,
    padded_starts_round_each_count_up,
    compaction_keeps_the_set_flags_in_order,
    sort_is_stable,
    each_segment_is_sorted_stably_on_its_own,
    more_segments_than_cubes_are_all_sorted,
    malformed_segments_are_refused,
    a_reduction_finds_the_ends_and_the_sum,
];

/// 0, 1, and around the lanes, the team and the block.
fn edge_sizes(engine: &Engine) -> Vec<usize> {
    let block = engine.tuning().light_block;
    let edges =
        [1, engine.lanes(), engine.team_width(), engine.tuning().sort_block, block, 3 * block];
    edges.into_iter().flat_map(|edge| [edge - 1, edge, edge + 1]).collect()
}

fn scrambled(len: usize, bits: u32) -> impl Iterator<Item = u32> {
    (1..=len as u32).map(move |index| (index ^ index >> 3).wrapping_mul(0x9e37_79b1) >> (32 - bits))
}

fn scan_matches_a_running_sum(backend: BackendChoice) {
    let engine = open(backend);
    // On a GPU the last size has more blocks than one block can sum.
    for len in edge_sizes(&engine).into_iter().chain([2048 * 2048 + 5]) {
        let values: Vec<u32> = scrambled(len, 32).collect();
        let mut expected = vec![0u32];
        values
            .iter()
            .for_each(|value| expected.push(value.wrapping_add(expected[expected.len() - 1])));
        let sums = exclusive_scan(&Buffer::from_vec(&engine, values).unwrap()).unwrap();
        assert!(sums.to_vec().unwrap() == expected, "{len} values");
    }
}

fn padded_starts_round_each_count_up(backend: BackendChoice) {
    let engine = open(backend);
    for len in edge_sizes(&engine) {
        let counts: Vec<u32> = scrambled(len, 5).collect();
        let starts = padded_starts(&Buffer::from_slice(&engine, &counts).unwrap(), 8)
            .unwrap()
            .to_vec()
            .unwrap();
        let lengths = starts.windows(2).map(|pair| pair[1] - pair[0]);
        assert!(
            starts[0] == 0 && lengths.eq(counts.iter().map(|count| count.next_multiple_of(8))),
            "{len} counts"
        );
    }
}

fn compaction_keeps_the_set_flags_in_order(backend: BackendChoice) {
    let engine = open(backend);
    for len in edge_sizes(&engine) {
        for flags in [vec![0; len], vec![7; len], scrambled(len, 2).collect()] {
            let expected: Vec<u32> =
                (0..len as u32).filter(|&at| flags[at as usize] != 0).collect();
            let kept = compact(&Buffer::from_vec(&engine, flags).unwrap()).unwrap();
            assert_eq!(kept.count.to_vec().unwrap(), [expected.len() as u32]);
            assert!(kept.positions.to_vec().unwrap()[..expected.len()] == expected, "{len} flags");
        }
    }
}

fn numbered_keys(len: usize, bits: u32) -> Vec<Pair> {
    scrambled(len, bits).zip(0..).map(Pair::from).collect()
}

fn sort_is_stable(backend: BackendChoice) {
    let engine = open(backend);
    for len in edge_sizes(&engine) {
        for bits in [1, 13, 32] {
            let mut pairs = numbered_keys(len, bits);
            let sorted = sort(&Buffer::from_slice(&engine, &pairs).unwrap(), bits).unwrap();
            pairs.sort_by_key(|pair| pair[0]);
            assert!(sorted.to_vec().unwrap() == pairs, "{len} keys of {bits} bits");
        }
    }
}

fn assert_sorts_segments(engine: &Engine, lengths: &[usize], bits: u32) {
    let mut starts = vec![0];
    lengths.iter().for_each(|&length| starts.push(starts[starts.len() - 1] + length as u32));
    let mut pairs = numbered_keys(lengths.iter().sum(), bits);
    let on_device = Buffer::from_slice(engine, &pairs).unwrap();
    let segments = Segments::new(engine, starts.clone()).unwrap();
    assert_eq!(segments.to_starts().unwrap().to_vec().unwrap(), starts);
    sort_segments(&on_device, &segments, bits).unwrap();
    starts
        .windows(2)
        .for_each(|ends| pairs[ends[0] as usize..ends[1] as usize].sort_by_key(|pair| pair[0]));
    assert!(on_device.to_vec().unwrap() == pairs);
}

fn each_segment_is_sorted_stably_on_its_own(backend: BackendChoice) {
    let engine = open(backend);
    assert_sorts_segments(&engine, &edge_sizes(&engine), 21);
    // On CUDA, around what one counting sort takes: by the rows, and by the rows with one key.
    assert_sorts_segments(&engine, &[8191, 8192, 8193], 21);
    assert_sorts_segments(&engine, &[600, 700, 800, 900], 3);
    for_all(40, (vec(0..300usize, 0..6), 1..=32u32), |(lengths, bits)| {
        assert_sorts_segments(&engine, &lengths, bits)
    });
}

fn more_segments_than_cubes_are_all_sorted(backend: BackendChoice) {
    assert_sorts_segments(&open(backend), &[3; 66_000], 2);
}

fn malformed_segments_are_refused(backend: BackendChoice) {
    let engine = open(backend);
    for starts in [vec![], vec![1, 2], vec![0, 5, 3]] {
        assert!(Segments::new(&engine, starts).is_err());
    }
    let pairs = Buffer::from_vec(&engine, numbered_keys(4, 8)).unwrap();
    assert!(sort_segments(&pairs, &Segments::new(&engine, vec![0, 5]).unwrap(), 8).is_err());
}

fn a_reduction_finds_the_ends_and_the_sum(backend: BackendChoice) {
    let engine = open(backend);
    for len in edge_sizes(&engine).into_iter().filter(|&len| len > 0) {
        let values: Vec<u32> = scrambled(len, 12).collect();
        let found = reduce(&Buffer::from_slice(&engine, &values).unwrap()).unwrap();
        let ends = [values.iter().min(), values.iter().max()].map(|end| *end.unwrap());
        assert_eq!(
            ([found.least, found.greatest], found.sum),
            (ends, values.iter().map(|&it| u64::from(it)).sum())
        );
        let floats =
            Buffer::from_vec(&engine, values.iter().map(|&it| it as f32 - 2000.0).collect());
        assert_eq!(extent(&floats.unwrap()).unwrap(), ends.map(|end| end as f32 - 2000.0));
    }
}
