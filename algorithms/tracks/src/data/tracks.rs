//! The output of the whole chain in host memory.

use hitcube_core::{Compare, Comparison, bound_marginal_rows};
use hitcube_doublets::Pairs;
use hitcube_fit::{Fits, Fitted};

use crate::{Candidate, Found, Vertices};

/// The fitted tracks and the vertices of a run of events.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tracks {
    /// As the chain with mini-doublets nests them.
    pub(crate) parts: (Pairs, ((Found, Fits), Vertices)),
}

impl Tracks {
    /// The number of tracks in all events.
    pub fn len(&self) -> usize {
        self.found().len()
    }

    /// Whether there are no tracks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of events, with or without tracks.
    pub fn event_count(&self) -> usize {
        self.found().event_count()
    }

    /// All tracks, event by event.
    pub fn iter(&self) -> impl Iterator<Item = Track<'_>> + Clone {
        (0..self.event_count()).flat_map(|event| self.of_event(event))
    }

    /// The tracks of the event at `event`, in the order of their first hits. An index past the end has none.
    pub fn of_event(&self, event: usize) -> impl ExactSizeIterator<Item = Track<'_>> + Clone {
        self.found().of_event(event).map(|candidate| Track { tracks: self, candidate })
    }

    /// What the finder found.
    pub fn found(&self) -> &Found {
        &self.parts.1.0.0
    }

    /// The fit of each track.
    pub fn fits(&self) -> &Fits {
        &self.parts.1.0.1
    }

    /// The vertices of each event.
    pub fn vertices(&self) -> &Vertices {
        &self.parts.1.1
    }

    /// The mini-doublets, if the stage starts with those.
    pub fn pairs(&self) -> Option<&Pairs> {
        Some(&self.parts.0).filter(|pairs| pairs.event_count() > 0)
    }
}

impl Compare for Tracks {
    fn compare(&self, other: &Self) -> Comparison {
        let pairs = self.parts.0.compare(&other.parts.0);
        if pairs.marginal_rows == 0 || !pairs.agrees() {
            return self.parts.compare(&other.parts);
        }
        // The finders had other hits, so their qualities differ, and a few tracks may.
        let found = self.found().compare(other.found());
        if found.differing_rows == 0 {
            let rest = |it: &Self| (it.fits().clone(), it.vertices().clone());
            return (self.parts.0.clone(), rest(self))
                .compare(&(other.parts.0.clone(), rest(other)));
        }
        let mut tracks = Comparison::default();
        (tracks.rows, tracks.marginal_rows) =
            (found.rows, found.differing_rows + pairs.marginal_rows);
        tracks.float_error = pairs.float_error;
        bound_marginal_rows(tracks)
    }
}

/// One row of [`Tracks`].
#[derive(Clone, Copy)]
pub struct Track<'a> {
    tracks: &'a Tracks,
    candidate: Candidate<'a>,
}

impl<'a> Track<'a> {
    /// Its event, its quality and its pass.
    pub fn candidate(&self) -> Candidate<'a> {
        self.candidate
    }

    /// The positions of its hits in their event, layer by layer from the inside out.
    pub fn hits(&self) -> &'a [u32] {
        self.candidate.hits()
    }

    /// Its fit.
    pub fn fit(&self) -> Fitted<'a> {
        self.tracks.fits().get(self.candidate.row()).expect("each candidate has a fit")
    }

    /// The position of its vertex among those of its event.
    pub fn vertex(&self) -> Option<usize> {
        self.tracks.vertices().of_track(self.candidate.row())
    }
}

impl std::fmt::Debug for Track<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Track")
            .field("candidate", &self.candidate)
            .field("fit", &self.fit())
            .field("vertex", &self.vertex())
            .finish()
    }
}
