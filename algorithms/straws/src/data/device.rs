//! The input and output of one batch on a device.

use std::ops::Range;

use hitcube_core::{Buffer, Engine, Lent, Result};

use crate::bunches::Bunch;
use crate::kernels::record;
use crate::{Config, Counts, Hits, Skewlet, Track, Tracks, Tubes};

/// A batch of bunches on a device, checked for one config and detector.
#[derive(Debug, Clone)]
pub struct DeviceHits {
    pub(crate) checked_for: (Config, Tubes),
    /// The whole input, for its rows and times, and the position in it of the batch's first hit.
    pub(crate) source: (Hits, usize),
    pub(crate) hits: Buffer<[u32; 2]>,
    /// Each bunch's first hit, its core's first hit, its core's end, and its end.
    pub(crate) bunches: Buffer<[u32; 4]>,
    /// The bunches whose tracks are wanted. The others are there for their clones.
    pub(crate) owned: Range<usize>,
    pub(crate) largest_bunch: usize,
}

impl DeviceHits {
    pub(crate) fn upload(
        engine: &Engine,
        input: &Hits,
        hits: Range<usize>,
        bunches: &[Bunch],
        checked_for: (Config, Tubes),
    ) -> Result<Self> {
        let words = |Bunch { hits: own, core, .. }: &Bunch| {
            [own.start, core.start, core.end, own.end].map(|hit| (hit - hits.start) as u32)
        };
        let first_owned = bunches.iter().take_while(|bunch| !bunch.is_owned).count();
        Ok(Self {
            checked_for,
            source: (input.clone(), hits.start),
            hits: Buffer::from_columns(
                engine,
                hits.len(),
                [Lent::new(&input.words, hits.clone()).into_bytes()].into_iter(),
            )?,
            bunches: Buffer::from_vec(engine, bunches.iter().map(words).collect())?,
            owned: first_owned..first_owned + bunches.iter().filter(|bunch| bunch.is_owned).count(),
            largest_bunch: bunches.iter().map(|bunch| bunch.hits.len()).max().unwrap_or(0),
        })
    }
}

/// The tracks of a batch on a device.
#[derive(Debug, Clone)]
pub struct DeviceTracks {
    pub(crate) source: (Hits, usize),
    /// It came with the batch's status.
    pub(crate) counts: Counts,
    /// The number of words that follow, and then each track's record with its hits.
    pub(crate) records: Buffer<u32>,
}

impl DeviceTracks {
    pub(crate) fn append_to(&self, output: &mut Tracks) -> Result<()> {
        self.records.read(|words| {
            let mut left = &words[1..=words[0] as usize];
            while !left.is_empty() {
                let (own, rest) =
                    left.split_at((record::HITS + left[record::HIT_COUNT as usize]) as usize);
                output.tracks.push(self.track(own));
                left = rest;
            }
            output.counts += self.counts;
        })
    }

    fn track(&self, record: &[u32]) -> Track {
        let (hits, first) = &self.source;
        let (word, row) =
            (|at: u32| record[at as usize], |hit: u32| hits.rows[first + hit as usize]);
        let pivot_time = hits.times[first + word(record::INNER_PIVOT) as usize];
        let skewlet = |range: u32| {
            let at = record::SKEWLETS + range * record::SKEWLET_WORDS;
            (word(at) != record::NO_SKEWLET).then(|| Skewlet {
                range,
                hits: [0, 1, 2, 3].map(|hit| row(word(at + hit))),
                position: [4, 5, 6].map(|axis| f32::from_bits(word(at + axis))),
            })
        };
        Track {
            pair: word(record::PAIR),
            pivots: [record::INNER_PIVOT, record::OUTER_PIVOT].map(|at| row(word(at))),
            phi: f32::from_bits(word(record::PHI)),
            k: f32::from_bits(word(record::CURVATURE)),
            span: [
                pivot_time - i64::from(word(record::SPAN_BEFORE)),
                pivot_time + i64::from(word(record::SPAN_AFTER)),
            ],
            hits: record[record::HITS as usize..].iter().map(|&hit| row(hit)).collect(),
            skewlets: (0..3).filter_map(skewlet).collect(),
        }
    }
}
