//! What the finder finds: disjoint lists of hits.

use hitcube_core::events::rows_of;
use hitcube_core::prelude::*;
use hitcube_core::views::{Element, View, named_column};
use hitcube_core::{Compare, Comparison};
use hitcube_primitives::{DeviceHits, HitLists, Segments, SegmentsInternals};

/// The columns of a batch's tracks. The ids of their hits follow.
#[record]
pub(crate) struct TrackColumns {
    pub quality: f32,
    pub pass: u32,
}

/// The candidates of a run of events. An event's are in the order of their first hits.
#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    event_starts: Vec<usize>,
    hit_starts: Vec<usize>,
    hits: Vec<u32>,
    quality: Vec<f32>,
    pass: Vec<u32>,
}

impl Default for Found {
    fn default() -> Self {
        Self {
            event_starts: vec![0],
            hit_starts: vec![0],
            hits: Vec::new(),
            quality: Vec::new(),
            pass: Vec::new(),
        }
    }
}

impl Found {
    /// The number of candidates in all events.
    pub fn len(&self) -> usize {
        self.quality.len()
    }

    /// Whether there are no candidates.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of events, with or without candidates.
    pub fn event_count(&self) -> usize {
        self.event_starts.len() - 1
    }

    /// All candidates, event by event.
    pub fn iter(&self) -> impl Iterator<Item = Candidate<'_>> + Clone {
        (0..self.event_count()).flat_map(|event| self.of_event(event))
    }

    /// The candidates of the event at `event`. An index past the end has none.
    pub fn of_event(&self, event: usize) -> impl ExactSizeIterator<Item = Candidate<'_>> + Clone {
        rows_of(&self.event_starts, event).map(move |row| Candidate { found: self, event, row })
    }

    pub(crate) fn push(&mut self, hits: impl IntoIterator<Item = u32>, quality: f32, pass: u32) {
        self.hits.extend(hits);
        self.hit_starts.push(self.hits.len());
        self.quality.push(quality);
        self.pass.push(pass);
    }

    pub(crate) fn end_event(&mut self) {
        self.event_starts.push(self.len());
    }
}

/// One row of [`Found`].
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    found: &'a Found,
    event: usize,
    row: usize,
}

impl<'a> Candidate<'a> {
    /// The position of its event in the input.
    pub fn event(&self) -> usize {
        self.event
    }

    /// Its position among the candidates of all events, which is that of its fit.
    pub fn row(&self) -> usize {
        self.row
    }

    /// The positions of its hits in their event, layer by layer from the inside out.
    pub fn hits(&self) -> &'a [u32] {
        &self.found.hits[rows_of(&self.found.hit_starts, self.row)]
    }

    /// The log of the odds that those are a track and not chance.
    pub fn quality(&self) -> f32 {
        self.found.quality[self.row]
    }

    /// The pass that found it, from 0.
    pub fn pass(&self) -> u32 {
        self.found.pass[self.row]
    }
}

impl std::fmt::Debug for Candidate<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Candidate")
            .field("event", &self.event)
            .field("hits", &self.hits())
            .field("quality", &self.quality())
            .field("pass", &self.pass())
            .finish()
    }
}

/// How far a quality may be from the reference's. In strict mode the two are equal.
const QUALITY_TOLERANCE: f64 = 0.01;

impl Compare for Found {
    fn compare(&self, other: &Self) -> Comparison {
        let mut comparison = Comparison::default();
        comparison.rows = self.len().max(other.len());
        if self.event_count() != other.event_count() {
            comparison.add_difference(1, || "the number of events".into());
        }
        for event in 0..self.event_count().max(other.event_count()) {
            let (mut ours, mut theirs) =
                (self.of_event(event).peekable(), other.of_event(event).peekable());
            // Both are in the order of their first hits, so a track that one lacks shifts no other.
            while let Some(first) =
                ours.peek().into_iter().chain(theirs.peek()).map(|it| it.hits()[0]).min()
            {
                let starts_there = |it: &Candidate| it.hits()[0] == first;
                match (ours.next_if(starts_there), theirs.next_if(starts_there)) {
                    (Some(a), Some(b)) if (a.hits(), a.pass()) == (b.hits(), b.pass()) => {
                        comparison.add_floats(
                            a.quality().into(),
                            b.quality().into(),
                            QUALITY_TOLERANCE,
                        );
                    }
                    _ => comparison
                        .add_difference(1, || format!("event {event}, the track from hit {first}")),
                }
            }
        }
        comparison
    }
}

/// The candidates of a batch on a device.
#[derive(Debug, Clone)]
pub struct DeviceFound {
    pub(crate) hits: DeviceHits,
    pub(crate) lists: HitLists,
    /// The candidates of each event.
    pub(crate) events: Segments,
    pub(crate) event_starts: Vec<u32>,
    /// [`TrackColumns`], and then the ids of all hits.
    pub(crate) columns: Buffer<u32>,
}

impl DeviceFound {
    /// The hits that were searched.
    pub fn hits(&self) -> &DeviceHits {
        &self.hits
    }

    /// A list of their rows for each candidate.
    pub fn lists(&self) -> &HitLists {
        &self.lists
    }

    /// The candidates of each event.
    pub fn events(&self) -> &Segments {
        &self.events
    }

    /// A column of the results, in a buffer of its own on the device.
    ///
    /// | Name | Type | A row for each |
    /// |---|---|---|
    /// | `event_ends` | `u32` | Event: where its candidates end |
    /// | `hit_ends`, `pass` | `u32` | Candidate: where its hits end, and its pass |
    /// | `quality` | `f32` | Candidate |
    /// | `hits` | `u32` | Hit of each candidate in turn, as in [`Candidate::hits`] |
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        named_column(&self.views(), name)
    }

    /// Those columns, without copies.
    #[doc(hidden)]
    pub fn views(&self) -> Vec<(&'static str, View)> {
        let (lists, count) = (self.lists.lists(), self.events.rows());
        vec![
            ("event_ends", View::strided(self.events.starts(), 1, 1, self.events.count())),
            ("hit_ends", View::strided(lists.starts(), 1, 1, count)),
            ("pass", View::strided(&self.columns, word_of!(TrackColumns, pass) * count, 1, count)),
            (
                "quality",
                View::strided(
                    &self.columns.cast::<f32>(),
                    word_of!(TrackColumns, quality) * count,
                    1,
                    count,
                ),
            ),
            (
                "hits",
                View::strided(&self.columns, TrackColumns::WORDS as usize * count, 1, lists.rows()),
            ),
        ]
    }

    pub(crate) fn append_to(&self, output: &mut Found) -> Result<()> {
        let (count, starts) = (self.events.rows(), self.lists.lists().starts().to_vec()?);
        self.columns.read_in_place(|words| {
            let (tracks, hits) = (output.len(), output.hits.len());
            let column = |number: usize| &words[number * count..][..count];
            output
                .event_starts
                .extend(self.event_starts[1..].iter().map(|&end| tracks + end as usize));
            output.hit_starts.extend(starts[1..].iter().map(|&end| hits + end as usize));
            output.hits.extend_from_slice(&words[TrackColumns::WORDS as usize * count..]);
            output
                .quality
                .extend_from_slice(bytemuck::cast_slice(column(word_of!(TrackColumns, quality))));
            output.pass.extend_from_slice(column(word_of!(TrackColumns, pass)));
        })
    }
}
