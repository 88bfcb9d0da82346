//! The search on a stream that comes piece by piece.

use hitcube_core::{Error, Pooled, Result};

use crate::bunches::unknown_tube;
use crate::data::hits::{Entry, check_columns};
use crate::{Hits, Straws, Tracks};

/// Takes a stream in pieces, and gives its tracks as they become final. However the stream is
/// cut, they are those of [`Stage::run`](hitcube_core::Stage::run) on all of it. It holds only the hits that are still needed.
///
/// A hit may be earlier than those before it by up to one
/// [`bunch_length`](crate::Config::bunch_length). Its row counts from the stream's first hit.
#[derive(Debug, Clone)]
pub struct Stream {
    stage: Pooled<Straws>,
    /// In order.
    pending: Vec<Entry>,
    rows: u64,
    latest: i64,
    /// The tracks whose inner pivot is earlier than this have been given.
    done: i64,
}

impl Stream {
    /// Starts a stream on a pool of devices. [`Straws::stream`] starts one on a single device.
    pub fn new(stage: Pooled<Straws>) -> Self {
        let before_all = -Hits::MAX_TIME;
        Self { stage, pending: Vec::new(), rows: 0, latest: before_all, done: before_all }
    }

    /// Takes the next hits, and gives the tracks that no later hit can change. After an error
    /// the stream is as it was before the call.
    pub fn push(&mut self, tubes: &[u32], times: &[i64]) -> Result<Tracks> {
        let first_row = self.rows;
        self.push_named(tubes, times, |hit| format!("row {}", first_row + hit as u64))
    }

    /// [`Stream::push`], where `name_hit` words the place of a bad hit from its position in this piece.
    #[doc(hidden)]
    pub fn push_named(
        &mut self,
        tubes: &[u32],
        times: &[i64],
        name_hit: impl Fn(usize) -> String,
    ) -> Result<Tracks> {
        let row = |hit: usize| self.rows as usize + hit;
        check_columns(tubes, times, self.rows as usize, &name_hit)?;
        let (length, mut latest) =
            (i64::from(self.stage.first().config().bunch_length), self.latest);
        for (hit, (&tube, &time)) in tubes.iter().zip(times).enumerate() {
            if self.stage.first().tubes().get(tube).is_none() {
                return Err(unknown_tube(name_hit(hit), tube).at_row(row(hit)));
            } else if time < latest - length {
                let reason = format!(
                    "its time, {time}, is more than one bunch length ({length} ns) before the {latest} of an earlier row; sort the hits by time"
                );
                return Err(Error::input(name_hit(hit), reason).at_row(row(hit)));
            }
            latest = latest.max(time);
        }
        let mut pending = Vec::with_capacity(self.pending.len() + tubes.len());
        pending.extend(&self.pending);
        pending.extend(
            (self.rows..)
                .zip(tubes.iter().zip(times))
                .map(|(row, (&tube, &time))| (time, tube, row)),
        );
        pending.sort();

        // A track's clones have their pivots within two windows, and their hits within two more.
        let reach = 4 * i64::from(self.stage.first().config().window);
        let done = self.done.max(latest - length - reach);
        let tracks = self.search(&pending, done)?;
        self.pending = pending.split_off(pending.partition_point(|entry| entry.0 < done - reach));
        (self.rows, self.latest, self.done) = (self.rows + tubes.len() as u64, latest, done);
        Ok(tracks)
    }

    /// The time before which all tracks have been given, by that of their inner pivot hit.
    pub fn done_until(&self) -> i64 {
        self.done
    }

    /// Ends the stream, and gives the tracks that are left.
    pub fn finish(self) -> Result<Tracks> {
        self.search(&self.pending, i64::MAX)
    }

    fn search(&self, pending: &[Entry], until: i64) -> Result<Tracks> {
        let [start, end] =
            [self.done, until].map(|time| pending.partition_point(|entry| entry.0 < time));
        if start == end {
            Ok(Tracks::default())
        } else {
            self.stage.run(&Hits::of_ordered(pending, start..end))
        }
    }
}
