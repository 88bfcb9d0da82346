//! The output in host memory.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::ops::Range;

use hitcube_core::{Column, Compare, Comparison, Error, Result, bound_marginal_rows, word_of};

use super::columns::{Angles, KEY_COLUMNS, Keys, MODULE, UPPER_IS_THE_ANCHOR};
use crate::Field;

/// How far a device's float may be from the reference's, in cm or radians, and as a
/// fraction of its absolute value.
const ABSOLUTE_TOLERANCE: f64 = 1e-4;
const RELATIVE_TOLERANCE: f64 = 2e-6;

/// The pairs of a run of events, ordered by event, module, lower hit and upper hit.
#[derive(Debug, Clone, PartialEq)]
pub struct Pairs {
    pub(crate) event_starts: Vec<usize>,
    pub(crate) keys: [Column<u32>; KEY_COLUMNS],
    pub(crate) floats: Vec<(&'static str, Column<f32>)>,
    /// In the reference's output, the event and hits of each pair, selected or not, that is
    /// so near a cut that `f32` may decide otherwise.
    pub(crate) marginal: HashSet<(usize, u32, u32)>,
}

impl Default for Pairs {
    fn default() -> Self {
        Self {
            event_starts: vec![0],
            keys: Default::default(),
            floats: Vec::new(),
            marginal: HashSet::new(),
        }
    }
}

impl Pairs {
    /// The number of pairs in all events.
    pub fn len(&self) -> usize {
        self.keys[0].len()
    }

    /// Whether there are no pairs.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of events, with or without pairs.
    pub fn event_count(&self) -> usize {
        self.event_starts.len() - 1
    }

    /// All pairs, event by event.
    pub fn iter(&self) -> impl Iterator<Item = Pair<'_>> + Clone {
        (0..self.event_count()).flat_map(|event| self.of_event(event))
    }

    /// The pairs of the event at `event`. An index past the end has none.
    pub fn of_event(&self, event: usize) -> impl ExactSizeIterator<Item = Pair<'_>> + Clone {
        self.rows(event).map(move |row| Pair { pairs: self, event, row })
    }

    /// The pairs of one event in the module at position `module` of the geometry.
    pub fn of_module(
        &self,
        event: usize,
        module: usize,
    ) -> impl ExactSizeIterator<Item = Pair<'_>> + Clone {
        let rows = self.rows(event);
        let modules = &self.keys[word_of!(Keys, module)][rows.clone()];
        let start = modules.partition_point(|&key| (MODULE.get(key) as usize) < module);
        let end = modules.partition_point(|&key| (MODULE.get(key) as usize) <= module);
        (rows.start + start..rows.start + end).map(move |row| Pair { pairs: self, event, row })
    }

    /// The names of the columns of floats that were asked for.
    pub fn column_names(&self) -> impl Iterator<Item = &'static str> {
        self.columns().map(|(name, _)| name)
    }

    /// The column of floats with one of the names in [`Field::column_names`], if it was asked for.
    pub fn column(&self, name: &str) -> Option<&[f32]> {
        self.columns().find(|(own, _)| *own == name).map(|(_, values)| values)
    }

    /// All columns of floats, with their names.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, &[f32])> {
        self.floats.iter().map(|(name, values)| (*name, &values[..]))
    }

    fn rows(&self, event: usize) -> Range<usize> {
        let start = |event: usize| self.event_starts[event.min(self.event_count())];
        start(event)..start(event.saturating_add(1))
    }

    /// Gives an output without events the columns of `groups`, and refuses one that has others.
    pub(crate) fn expect_groups(&mut self, groups: &[Field]) -> Result<()> {
        let names = groups.iter().flat_map(|group| group.column_names()).copied();
        if self.event_count() == 0 {
            self.floats = names.map(|name| (name, Column::default())).collect();
        } else if !names.eq(self.column_names()) {
            return Err(Error::input("the output", "it holds other fields than the batch"));
        }
        Ok(())
    }
}

/// One row of [`Pairs`].
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pairs: &'a Pairs,
    event: usize,
    row: usize,
}

impl Pair<'_> {
    /// The position of the pair's event in the input.
    #[inline]
    pub fn event(&self) -> usize {
        self.event
    }

    /// The pair's row in each of [`Pairs::columns`].
    #[inline]
    pub fn row(&self) -> usize {
        self.row
    }

    /// The position of its module in the geometry.
    #[inline]
    pub fn module(&self) -> usize {
        MODULE.get(self.key(word_of!(Keys, module))) as usize
    }

    /// The id of its module's lower sensor.
    #[inline]
    pub fn detid(&self) -> u32 {
        self.key(word_of!(Keys, detid))
    }

    /// The position in the event of the hit on the lower sensor.
    #[inline]
    pub fn lower(&self) -> u32 {
        self.key(word_of!(Keys, lower))
    }

    /// The position in the event of the hit on the upper sensor.
    #[inline]
    pub fn upper(&self) -> u32 {
        self.key(word_of!(Keys, upper))
    }

    /// The pixel hit, or the lower hit in a module without pixels.
    pub fn anchor(&self) -> u32 {
        if self.upper_is_anchor() { self.upper() } else { self.lower() }
    }

    /// The hit that is not the anchor.
    pub fn outer(&self) -> u32 {
        if self.upper_is_anchor() { self.lower() } else { self.upper() }
    }

    /// The lower hit's z minus the upper's, or in an endcap the same of their radii, in cm.
    pub fn dz(&self) -> f32 {
        self.pairs.floats[word_of!(Angles, dz)].1[self.row]
    }

    /// The difference in azimuth from the lower hit to the upper, after the shift, in radians.
    pub fn dphi(&self) -> f32 {
        self.pairs.floats[word_of!(Angles, dphi)].1[self.row]
    }

    /// The angle from the radial direction to that of the pair, in radians.
    pub fn dphichange(&self) -> f32 {
        self.pairs.floats[word_of!(Angles, dphichange)].1[self.row]
    }

    fn upper_is_anchor(&self) -> bool {
        UPPER_IS_THE_ANCHOR.get(self.key(word_of!(Keys, module))) != 0
    }

    #[inline]
    fn key(&self, column: usize) -> u32 {
        self.pairs.keys[column][self.row]
    }

    fn key_words(&self) -> [u32; KEY_COLUMNS] {
        std::array::from_fn(|column| self.key(column))
    }
}

impl std::fmt::Debug for Pair<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pair")
            .field("event", &self.event)
            .field("lower", &self.lower())
            .field("upper", &self.upper())
            .finish_non_exhaustive()
    }
}

impl Pairs {
    fn compare_floats(
        &self,
        row: usize,
        other: &Self,
        other_row: usize,
        comparison: &mut Comparison,
    ) {
        for ((name, ours), (_, theirs)) in self.columns().zip(other.columns()) {
            let (a, mut b) = (f64::from(ours[row]), f64::from(theirs[other_row]));
            if name.ends_with("phi") {
                b += std::f64::consts::TAU * ((a - b) / std::f64::consts::TAU).round();
            }
            comparison.add_floats(a, b, ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * a.abs());
        }
    }
}

impl Compare for Pairs {
    fn compare(&self, other: &Self) -> Comparison {
        let mut comparison = Comparison::default();
        comparison.rows = self.len().max(other.len());
        let same_columns = self.column_names().eq(other.column_names());
        if self.event_count() != other.event_count() || !same_columns {
            comparison.add_difference(1, || "the number of events, or the columns".into());
        }
        for event in 0..self.event_count().max(other.event_count()) {
            let [mut ours, mut theirs] =
                [self, other].map(|pairs| pairs.of_event(event).peekable());
            loop {
                let lone = match (ours.peek().copied(), theirs.peek().copied()) {
                    (Some(a), Some(b)) => match a.key_words().cmp(&b.key_words()) {
                        Ordering::Less => ours.next(),
                        Ordering::Greater => theirs.next(),
                        Ordering::Equal => {
                            self.compare_floats(a.row, other, b.row, &mut comparison);
                            _ = (ours.next(), theirs.next());
                            continue;
                        }
                    },
                    _ => ours.next().or_else(|| theirs.next()),
                };
                let Some(lone) = lone else { break };
                let (lower, upper) = (lone.lower(), lone.upper());
                if [self, other].iter().any(|pairs| pairs.marginal.contains(&(event, lower, upper)))
                {
                    comparison.marginal_rows += 1;
                } else {
                    comparison
                        .add_difference(1, || format!("event {event}, hits {lower} and {upper}"));
                }
            }
        }
        bound_marginal_rows(comparison)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(rows: &[(u32, u32, f32)]) -> Pairs {
        let mut pairs = Pairs::default();
        pairs.expect_groups(&[Field::Angles]).unwrap();
        for &(lower, upper, value) in rows {
            pairs
                .keys
                .iter_mut()
                .zip([0, lower, upper, 7])
                .for_each(|(keys, key)| keys.to_mut().push(key));
            pairs.floats.iter_mut().for_each(|(_, floats)| floats.to_mut().push(value));
        }
        pairs.event_starts.push(rows.len());
        pairs
    }

    #[test]
    fn comparison_excuses_only_marginal_pairs() {
        let (a, b) = ((0, 1, 0.5), (0, 2, 0.25));
        let mut both = pairs(&[a, b]);
        assert!(both.compare(&both).agrees());
        assert!(!both.compare(&pairs(&[b, a])).agrees());
        assert!(!both.compare(&pairs(&[a, (0, 2, 0.251)])).agrees());
        assert_eq!(both.compare(&pairs(&[a])).first_difference.unwrap(), "event 0, hits 0 and 2");
        both.marginal.insert((0, 0, 2));
        let excused = pairs(&[a]).compare(&both);
        assert!(excused.agrees() && excused.marginal_rows == 1);
        assert!(!pairs(&[b]).compare(&both).agrees());
    }
}
