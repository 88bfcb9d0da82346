//! The input and output of one batch on a device.

use std::ops::Range;
use std::sync::OnceLock;

use hitcube_core::views::{Element, View, expect_rows, named_column};
use hitcube_core::{Buffer, Engine, Error, Result};

use crate::bunches::{self, Bunch, MAX_CORE_TIME};
use crate::kernels::{self, Table, record};
use crate::{Config, Counts, Hits, Skewlet, Track, Tracks, Tubes};

/// The whole input, for its rows and times, and the position in it of a batch's first hit.
/// A batch that was adopted has none.
type Source = (Hits, usize);

/// A batch of bunches on a device, checked for one config and detector.
#[derive(Debug, Clone)]
pub struct DeviceHits {
    pub(crate) checked_for: (Config, Tubes),
    pub(crate) source: Option<Source>,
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
            source: Some((input.clone(), hits.start)),
            hits: Buffer::from_rows(engine, &input.words, hits.clone())?,
            bunches: Buffer::from_vec(engine, bunches.iter().map(words).collect())?,
            owned: first_owned..first_owned + bunches.iter().filter(|bunch| bunch.is_owned).count(),
            largest_bunch: bunches.iter().map(|bunch| bunch.hits.len()).max().unwrap_or(0),
        })
    }

    pub(crate) fn adopt(
        engine: &Engine,
        tubes: &Buffer<u32>,
        times: &Buffer<u32>,
        checked_for: (Config, Tubes),
    ) -> Result<Self> {
        expect_rows(tubes.len(), &[tubes.len(), times.len()])?;
        let hits = Buffer::<[u32; 2]>::uninit(engine, tubes.len())?;
        View::of(tubes).copy_to(&hits.cast::<u32>(), 0, 2)?;
        View::of(times).copy_to(&hits.cast::<u32>(), 1, 2)?;
        let (config, detector) = &checked_for;
        if kernels::has_bad_hit(&hits, config, detector)? {
            bunches::check(&read_back(&hits)?, 0..hits.len(), config, detector)?;
            return Err(Error::input("the batch", "the device refused a hit that is sound"));
        }
        let (bunches, largest_bunch) = kernels::cut_bunches(&hits, config)?;
        Ok(Self {
            checked_for,
            source: None,
            hits,
            owned: 0..bunches.len(),
            bunches,
            largest_bunch,
        })
    }
}

/// Adopted hits, on the host.
fn read_back(hits: &Buffer<[u32; 2]>) -> Result<Hits> {
    let entries: Vec<_> = hits.read(|hits| {
        (0..).zip(hits).map(|(row, &[tube, time])| (i64::from(time), tube, row)).collect()
    })?;
    let is_misplaced =
        |row: usize| entries[row].0 >= MAX_CORE_TIME || entries[row] < entries[row.max(1) - 1];
    match (0..entries.len()).find(|&row| is_misplaced(row)) {
        Some(row) => Err(Error::input(
            format!("row {row}"),
            "hits on a device must be in order of time and then tube, with times below 2²⁹ ns",
        )),
        None => Ok(Hits::of_ordered(&entries, 0..entries.len())),
    }
}

/// The tracks of a batch on a device.
#[derive(Debug, Clone)]
pub struct DeviceTracks {
    pub(crate) source: Option<Source>,
    pub(crate) hits: Buffer<[u32; 2]>,
    /// It came with the batch's status.
    pub(crate) counts: Counts,
    /// The number of words that follow, and then each track's record with its hits.
    pub(crate) records: Buffer<u32>,
    /// The words of each good track's record, or 0 for a clone.
    pub(crate) sizes: Buffer<u32>,
    /// Made when the first column is asked for.
    pub(crate) table: OnceLock<Result<Table>>,
}

impl DeviceTracks {
    /// A column of the results, in a buffer of its own on the device. A hit is its position in the
    /// batch, and a time has its low 32 bits: for an adopted batch, as they were given.
    ///
    /// | Name | Type | A row for each |
    /// |---|---|---|
    /// | `pair`, `inner_pivot`, `outer_pivot`, `t0`, `t1` | `u32` | Track |
    /// | `phi`, `k` | `f32` | Track |
    /// | `skewlet0_x`, `skewlet0_y`, and so on to `skewlet2_z` | `f32` | Track: its skewlet of that range, or NaN |
    /// | `hit_ends` | `u32` | Track: where its hits end |
    /// | `hits` | `u32` | Axial hit of a track |
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        let table = self
            .table
            .get_or_init(|| kernels::tabulate_tracks(&self.hits, &self.sizes, &self.records));
        let Table { heads, hits } = table.as_ref().map_err(Error::clone)?;
        let (step, count) = (record::HITS as usize, heads.len() / record::HITS as usize);
        let integers = |word: u32| View::strided(heads, word as usize, step, count);
        let floats = |word: u32| View::strided(&heads.cast::<f32>(), word as usize, step, count);
        let mut views = vec![
            ("pair", integers(record::PAIR)),
            ("inner_pivot", integers(record::INNER_PIVOT)),
            ("outer_pivot", integers(record::OUTER_PIVOT)),
            ("t0", integers(record::SPAN_BEFORE)),
            ("t1", integers(record::SPAN_AFTER)),
            ("phi", floats(record::PHI)),
            ("k", floats(record::CURVATURE)),
            ("hit_ends", integers(record::HIT_COUNT)),
            ("hits", View::of(hits)),
        ];
        let names = [
            ["skewlet0_x", "skewlet0_y", "skewlet0_z"],
            ["skewlet1_x", "skewlet1_y", "skewlet1_z"],
            ["skewlet2_x", "skewlet2_y", "skewlet2_z"],
        ];
        for (range, names) in (0..).zip(names) {
            let position =
                record::SKEWLETS + range * record::SKEWLET_WORDS + record::SKEWLET_POSITION;
            views.extend(names.into_iter().zip((position..).map(floats)));
        }
        named_column(&views, name)
    }

    pub(crate) fn append_to(&self, output: &mut Tracks) -> Result<()> {
        let source =
            self.source.clone().map_or_else(|| read_back(&self.hits).map(|hits| (hits, 0)), Ok)?;
        self.records.read(|words| {
            let mut left = &words[1..=words[0] as usize];
            while !left.is_empty() {
                let (own, rest) =
                    left.split_at((record::HITS + left[record::HIT_COUNT as usize]) as usize);
                output.tracks.push(Self::track(&source, own));
                left = rest;
            }
            output.counts += self.counts;
        })
    }

    fn track((hits, first): &Source, record: &[u32]) -> Track {
        let (word, row) =
            (|at: u32| record[at as usize], |hit: u32| hits.rows[first + hit as usize]);
        let pivot_time = hits.times[first + word(record::INNER_PIVOT) as usize];
        let skewlet = |range: u32| {
            let at = record::SKEWLETS + range * record::SKEWLET_WORDS;
            (word(at) != record::NO_SKEWLET).then(|| Skewlet {
                range,
                hits: [0, 1, 2, 3].map(|hit| row(word(at + hit))),
                position: [0, 1, 2]
                    .map(|axis| f32::from_bits(word(at + record::SKEWLET_POSITION + axis))),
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
