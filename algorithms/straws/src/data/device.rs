//! The input and output of one batch on a device.

use std::ops::Range;
use std::sync::OnceLock;

use hitcube_core::record::Record;
use hitcube_core::views::{Element, View, expect_rows, named_column};
use hitcube_core::{Buffer, BufferInternals, Engine, Error, Result, host, word_of};

use super::records::{
    BunchEdges, InputHit, NO_SKEWLET, OutputHead, SkewletRecord, TRACK_FIT, TRACK_HITS, TableRow,
    TrackFit, TrackHead,
};
use crate::bunches::{self, Bunch, MAX_CORE_TIME};
use crate::kernels::{self, Table};
use crate::layout::RANGES;
use crate::{Config, Counts, Fit, Hits, Skewlet, Track, Tracks, Tubes};

/// Making a track takes as long as copying so many rows of a column.
const TRACK_WEIGHT: usize = 16;

/// The whole input, for its rows and times, and the position in it of a batch's first hit.
/// A batch that was adopted has none.
type Source = (Hits, usize);

/// A batch of bunches on a device, checked for one config and detector.
#[derive(Debug, Clone)]
pub struct DeviceHits {
    pub(crate) checked_for: (Config, Tubes),
    pub(crate) source: Option<Source>,
    pub(crate) hits: Buffer<InputHit>,
    pub(crate) bunches: Buffer<BunchEdges>,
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
        let position = |hit: usize| (hit - hits.start) as u32;
        let edges = |Bunch { hits: own, core, .. }: &Bunch| BunchEdges {
            start: position(own.start),
            core_start: position(core.start),
            core_end: position(core.end),
            end: position(own.end),
        };
        let first_owned = bunches.iter().take_while(|bunch| !bunch.is_owned).count();
        Ok(Self {
            checked_for,
            source: Some((input.clone(), hits.start)),
            hits: Buffer::from_rows(engine, &input.words, hits.clone())?,
            bunches: Buffer::from_vec(engine, bunches.iter().map(edges).collect())?,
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
        let hits = Buffer::<InputHit>::uninit(engine, tubes.len())?;
        View::of(tubes).copy_to(
            &hits.cast::<u32>(),
            word_of!(InputHit, tube),
            InputHit::WORDS as usize,
        )?;
        View::of(times).copy_to(
            &hits.cast::<u32>(),
            word_of!(InputHit, time),
            InputHit::WORDS as usize,
        )?;
        let (config, detector) = &checked_for;
        if kernels::has_bad_hit(engine, &hits, config, detector)? {
            bunches::check(&read_back(&hits)?, 0..hits.len(), config, detector)?;
            return Err(Error::input("the batch", "the device refused a hit that is valid"));
        }
        let (bunches, largest_bunch) = kernels::cut_bunches(engine, &hits, config)?;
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
fn read_back(hits: &Buffer<InputHit>) -> Result<Hits> {
    let entries: Vec<_> = hits.read_in_place(|hits| {
        (0..)
            .zip(hits)
            .map(|(row, &InputHit { tube, time })| (i64::from(time), tube, row))
            .collect()
    })?;
    let is_misplaced =
        |row: usize| entries[row].0 >= MAX_CORE_TIME || entries[row] < entries[row.max(1) - 1];
    match (0..entries.len()).find(|&row| is_misplaced(row)) {
        Some(row) => Err(Error::input(
            format!("row {row}"),
            "hits on a device must be in order of time and then tube, with times below 2²⁹ ns",
        )
        .at_row(row)),
        None => Ok(Hits::of_ordered(&entries, 0..entries.len())),
    }
}

/// The tracks of a batch on a device.
#[derive(Debug, Clone)]
pub struct DeviceTracks {
    pub(crate) source: Option<Source>,
    pub(crate) hits: Buffer<InputHit>,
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
    /// | The fields of [`Fit`] | As there | Track |
    /// | `skewlet0_x`, `skewlet0_y`, and so on to `skewlet2_z` | `f32` | Track: its skewlet of that range, or NaN |
    /// | `hit_ends` | `u32` | Track: where its hits end |
    /// | `hits` | `u32` | Axial hit of a track |
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        named_column(&self.views()?, name)
    }

    /// Those columns, without copies.
    #[doc(hidden)]
    pub fn views(&self) -> Result<Vec<(String, View)>> {
        let table = self.table.get_or_init(|| {
            kernels::tabulate_tracks(self.records.engine(), &self.hits, &self.sizes, &self.records)
        });
        let Table { rows, hits } = table.as_ref().map_err(Error::clone)?;
        let (step, count) = (TableRow::WORDS as usize, rows.len() / TableRow::WORDS as usize);
        let integers = |word: usize| View::strided(rows, word, step, count);
        let floats = |word: usize| View::strided(&rows.cast::<f32>(), word, step, count);
        let views = [
            ("pair", integers(word_of!(TableRow, pair))),
            ("inner_pivot", integers(word_of!(TableRow, inner_pivot))),
            ("outer_pivot", integers(word_of!(TableRow, outer_pivot))),
            ("t0", integers(word_of!(TableRow, t0))),
            ("t1", integers(word_of!(TableRow, t1))),
            ("phi", floats(word_of!(TableRow, phi))),
            ("k", floats(word_of!(TableRow, k))),
            ("hit_ends", integers(word_of!(TableRow, hit_end))),
            ("hits", View::of(hits)),
        ];
        let mut views = Vec::from(views.map(|(name, view)| (name.to_owned(), view)));
        let axes = [
            ("x", word_of!(TableRow, skewlet_x)),
            ("y", word_of!(TableRow, skewlet_y)),
            ("z", word_of!(TableRow, skewlet_z)),
        ];
        for range in 0..RANGES {
            views.extend(
                axes.map(|(axis, word)| (format!("skewlet{range}_{axis}"), floats(word + range))),
            );
        }
        let fit = word_of!(TableRow, fit);
        views
            .extend((fit..).zip(Fit::FLOAT_NAMES).map(|(word, &name)| (name.into(), floats(word))));
        views.push(("ndf".into(), integers(fit + word_of!(TrackFit, ndf))));
        Ok(views)
    }

    pub(crate) fn append_to(&self, output: &mut Tracks) -> Result<()> {
        let source =
            self.source.clone().map_or_else(|| read_back(&self.hits).map(|hits| (hits, 0)), Ok)?;
        self.records.read_in_place(|words| {
            let (head, records) = words.split_at(OutputHead::WORDS as usize);
            let head: OutputHead = bytemuck::cast_slice(head)[0];
            let (mut left, mut all) = (&records[..head.record_words as usize], Vec::new());
            while !left.is_empty() {
                let hits = left[word_of!(TrackHead, hit_count)];
                all.extend(left.split_off(..(TRACK_HITS + hits) as usize));
            }
            let count = host::parts(self.records.engine(), all.len() * TRACK_WEIGHT).len();
            let parts = all.chunks(all.len().div_ceil(count).max(1));
            let track = |record: &&[u32]| Self::track(&source, record);
            let tracks =
                host::side_by_side(parts, |part| part.iter().map(track).collect::<Vec<_>>());
            output.tracks.extend(tracks.into_iter().flatten());
            output.counts += self.counts;
        })
    }

    fn track((hits, first): &Source, record: &[u32]) -> Track {
        let (head, rest) = record.split_at(TrackHead::WORDS as usize);
        let (skewlets, rest) = rest.split_at((TRACK_FIT - TrackHead::WORDS) as usize);
        let (fit, axial) = rest.split_at(TrackFit::WORDS as usize);
        let (head, fit): (TrackHead, TrackFit) =
            (bytemuck::cast_slice(head)[0], bytemuck::cast_slice(fit)[0]);
        let skewlets: &[SkewletRecord] = bytemuck::cast_slice(skewlets);
        let row = |hit: u32| hits.rows[first + hit as usize];
        let pivot_time = hits.times[first + head.inner_pivot as usize];
        let skewlet = |(range, it): (u32, &SkewletRecord)| {
            (it.inner_lower != NO_SKEWLET).then(|| Skewlet {
                range,
                hits: [it.inner_lower, it.inner_upper, it.outer_lower, it.outer_upper].map(row),
                position: [it.x, it.y, it.z],
            })
        };
        Track {
            pair: head.pair,
            pivots: [head.inner_pivot, head.outer_pivot].map(row),
            phi: head.phi,
            k: head.curvature,
            span: [
                pivot_time - i64::from(head.span_before),
                pivot_time + i64::from(head.span_after),
            ],
            hits: axial.iter().map(|&hit| row(hit)).collect(),
            skewlets: (0..).zip(skewlets).filter_map(skewlet).collect(),
            fit: fit.into(),
        }
    }
}
