//! The primary vertices of each event, and each track's vertex.

use hitcube_core::events::rows_of;
use hitcube_core::prelude::*;
use hitcube_core::views::{Element, View, named_column};
use hitcube_core::{Compare, Comparison, bound_marginal_rows};
use hitcube_primitives::{Segments, SegmentsInternals, gather};

use crate::constants::NONE;

/// A vertex as kernels write it.
#[record(lanes)]
pub(crate) struct VertexRecord {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub var_x: f32,
    pub cov_x_y: f32,
    pub var_y: f32,
    pub cov_x_z: f32,
    pub cov_y_z: f32,
    pub var_z: f32,
    pub weight: f32,
    pub sum_pt2: f32,
    pub tracks: u32,
}

/// The point of one collision.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Vertex {
    /// Its x, y and z, in the stage's unit of length.
    pub position: [f32; 3],
    /// The lower triangle of their covariance, row by row.
    pub covariance: [f32; 6],
    /// The sum of all tracks' weights for it, each from 0 to 1.
    pub weight: f32,
    /// The sum of their weighted squares of pT, in GeV², which is greatest for a hard collision. It is
    /// 0 in `triplets`, which measures no pT.
    pub sum_pt2: f32,
    /// The number of tracks whose weight is more than one half.
    pub tracks: u32,
}

impl From<VertexRecord> for Vertex {
    fn from(it: VertexRecord) -> Self {
        let covariance = [it.var_x, it.cov_x_y, it.var_y, it.cov_x_z, it.cov_y_z, it.var_z];
        Self {
            position: [it.x, it.y, it.z],
            covariance,
            weight: it.weight,
            sum_pt2: it.sum_pt2,
            tracks: it.tracks,
        }
    }
}

/// The vertices of a run of events. An event's are in the order of z.
#[derive(Debug, Clone, PartialEq)]
pub struct Vertices {
    event_starts: Vec<usize>,
    vertices: Vec<Vertex>,
    /// Each event's first track, and each track's vertex.
    track_starts: Vec<usize>,
    of_tracks: Vec<u32>,
    /// Whether their tracks may differ from a device's in their last digits.
    pub(crate) are_approximate: bool,
}

impl Default for Vertices {
    fn default() -> Self {
        Self {
            event_starts: vec![0],
            vertices: Vec::new(),
            track_starts: vec![0],
            of_tracks: Vec::new(),
            are_approximate: false,
        }
    }
}

impl Vertices {
    /// The number of vertices in all events.
    pub fn len(&self) -> usize {
        self.vertices.len()
    }

    /// Whether there are no vertices.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of events, with or without vertices.
    pub fn event_count(&self) -> usize {
        self.event_starts.len() - 1
    }

    /// The vertices of the event at `event`. An index past the end has none.
    pub fn of_event(&self, event: usize) -> &[Vertex] {
        &self.vertices[rows_of(&self.event_starts, event)]
    }

    /// The vertex of the track at `row` among those of all events, as a position in its event's.
    pub fn of_track(&self, row: usize) -> Option<usize> {
        self.of_tracks.get(row).filter(|&&vertex| vertex != NONE).map(|&vertex| vertex as usize)
    }

    pub(crate) fn push_event(
        &mut self,
        vertices: impl IntoIterator<Item = Vertex>,
        of_tracks: &[u32],
    ) {
        self.vertices.extend(vertices);
        self.event_starts.push(self.len());
        self.of_tracks.extend_from_slice(of_tracks);
        self.track_starts.push(self.of_tracks.len());
    }
}

/// How far a vertex may be from the reference's: its position in standard deviations, and those as
/// a share of themselves.
const POSITION_TOLERANCE: f32 = 0.2;
const SIGMA_TOLERANCE: f32 = 0.05;

/// How far two vertices are apart, as a share of the tolerance.
fn distance(a: &Vertex, b: &Vertex) -> f32 {
    let of_axis = |(axis, element): (usize, usize)| {
        let (sigma, other) = (a.covariance[element].sqrt(), b.covariance[element].sqrt());
        ((a.position[axis] - b.position[axis]).abs() / POSITION_TOLERANCE)
            .max((sigma - other).abs() / SIGMA_TOLERANCE)
            / sigma
    };
    [(0, 0), (1, 2), (2, 5)].map(of_axis).into_iter().fold(0.0, f32::max)
}

/// A row is a vertex or a track. Those that differ are marginal if one side's tracks are approximate.
impl Compare for Vertices {
    fn compare(&self, other: &Self) -> Comparison {
        let mut comparison = Comparison::default();
        comparison.rows = self.len().max(other.len()) + self.of_tracks.len();
        if self.track_starts != other.track_starts {
            comparison.add_difference(1, || "the tracks of the vertices".into());
            return comparison;
        }
        for event in 0..self.event_count() {
            let (ours, theirs) = (self.of_event(event), other.of_event(event));
            let twin = |vertex: &Vertex| {
                let above = theirs.partition_point(|it| it.position[2] < vertex.position[2]);
                (above.saturating_sub(1)..theirs.len().min(above + 1))
                    .find(|&it| distance(vertex, &theirs[it]) <= 1.0)
            };
            let twins: Vec<Option<usize>> = ours.iter().map(twin).collect();
            let pairs = ours
                .iter()
                .zip(&twins)
                .filter_map(|(vertex, twin)| Some(distance(vertex, &theirs[(*twin)?])));
            let mut differing = ours.len().max(theirs.len())
                - pairs.inspect(|&it| comparison.add_floats(it.into(), 0.0, 1.0)).count();
            // The tracks of a vertex without a twin have been counted with it.
            let has_moved = |&row: &usize| {
                self.of_track(row)
                    .map(|it| twins[it])
                    .is_some_and(|twin| twin.is_some() && twin != other.of_track(row))
            };
            let is_new =
                |&row: &usize| self.of_track(row).is_none() && other.of_track(row).is_some();
            differing += rows_of(&self.track_starts, event)
                .filter(|row| has_moved(row) || is_new(row))
                .count();
            if self.are_approximate || other.are_approximate {
                comparison.marginal_rows += differing;
            } else if differing > 0 {
                comparison.add_difference(differing, || format!("the vertices of event {event}"));
            }
        }
        bound_marginal_rows(comparison)
    }
}

/// The vertices of a batch on a device.
#[derive(Debug, Clone)]
pub struct DeviceVertices {
    /// The tracks of each event.
    pub(crate) events: Segments,
    /// An event's records start at the row of its first track, since it has no more than tracks.
    pub(crate) records: Buffer<VertexRecord>,
    pub(crate) counts: Buffer<u32>,
    pub(crate) of_tracks: Buffer<u32>,
}

impl DeviceVertices {
    /// A column of the results, in a buffer of its own on the device.
    ///
    /// | Name | Type | A row for each |
    /// |---|---|---|
    /// | `vertex` | `u32` | Track: its vertex among those of its event, or `u32::MAX` |
    /// | `vertex_counts` | `u32` | Event |
    /// | `x`, `y`, `z`, `var_x`, `cov_x_y`, `var_y`, `cov_x_z`, `cov_y_z`, `var_z`, `weight`, `sum_pt2` | `f32` | Vertex |
    /// | `tracks` | `u32` | Vertex |
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        named_column(&self.views(name)?, name)
    }

    /// Only the column `wanted` is sure to have its values.
    #[doc(hidden)]
    pub fn views(&self, wanted: &str) -> Result<Vec<(&'static str, View)>> {
        let mut views =
            vec![("vertex", View::of(&self.of_tracks)), ("vertex_counts", View::of(&self.counts))];
        for (word, &name) in VertexRecord::NAMES.iter().enumerate() {
            let values = if name == wanted { self.field(word)? } else { self.counts.clone() };
            views.push((
                name,
                if word == word_of!(VertexRecord, tracks) {
                    View::of(&values)
                } else {
                    View::of(&values.cast::<f32>())
                },
            ));
        }
        Ok(views)
    }

    /// One `word` of each vertex's record.
    fn field(&self, word: usize) -> Result<Buffer<u32>> {
        let (starts, counts) = (self.events.starts().to_vec()?, self.counts.to_vec()?);
        let rows = starts.iter().zip(counts).flat_map(|(&start, count)| start..start + count);
        let words = Buffer::from_vec(
            self.counts.engine(),
            rows.map(|row| row * VertexRecord::WORDS + word as u32).collect(),
        )?;
        gather(&self.records.cast::<u32>(), &words, words.len())
    }

    /// Adds them to `output`.
    #[doc(hidden)]
    pub fn append_to(&self, output: &mut Vertices) -> Result<()> {
        let (starts, counts, of_tracks) =
            (self.events.starts().to_vec()?, self.counts.to_vec()?, self.of_tracks.to_vec()?);
        self.records.read_in_place(|records| {
            for (tracks, count) in starts.windows(2).zip(counts) {
                let own =
                    records[tracks[0] as usize..][..count as usize].iter().map(|&it| it.into());
                output.push_event(own, &of_tracks[tracks[0] as usize..tracks[1] as usize]);
            }
        })
    }
}
