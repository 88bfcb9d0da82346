//! Tracks as roads of cells.

use hitcube_stages::fit::{Candidates, Hit};

/// The arguments of [`Candidates::from_cells`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Roads {
    /// Each layer's hits.
    pub hits: Vec<Vec<Hit>>,
    /// Each layer's positions in those, by azimuth.
    pub sorted: Vec<Vec<u32>>,
    /// Each level's cells.
    pub cells: Vec<Vec<[u32; 3]>>,
    /// Each road's cell on each level, or -1.
    pub slots: Vec<i32>,
}

/// The tracks whose hits are sorted together, as those of one readout frame are.
const FRAME: usize = 3000;

impl Roads {
    /// No roads yet, in a detector of `layers`.
    pub fn new(layers: usize) -> Self {
        Self {
            hits: vec![Vec::new(); layers],
            sorted: vec![Vec::new(); layers],
            cells: vec![Vec::new(); layers.saturating_sub(2)],
            slots: Vec::new(),
        }
    }

    /// The roads of `tracks`, each with at most one hit on a layer, from the inside out.
    pub fn of_tracks(layers: usize, tracks: &[Vec<Hit>]) -> Self {
        let mut all = Self::new(layers);
        tracks.chunks(FRAME).for_each(|frame| all.append(&Self::of_frame(layers, frame)));
        all
    }

    fn of_frame(layers: usize, tracks: &[Vec<Hit>]) -> Self {
        let mut roads = Self::new(layers);
        let mut positions = vec![vec![None; layers]; tracks.len()];
        for (layer, (all, order)) in roads.hits.iter_mut().zip(&mut roads.sorted).enumerate() {
            let on_layer = tracks.iter().enumerate().filter_map(|(track, hits)| {
                Some((track, *hits.iter().find(|hit| hit.layer as usize == layer)?))
            });
            let (owners, hits): (Vec<usize>, Vec<Hit>) = on_layer.unzip();
            let mut sorted: Vec<u32> = (0..hits.len() as u32).collect();
            let place = |hit: u32| (hits[hit as usize].alpha, hits[hit as usize].position[1]);
            sorted.sort_by(|&a, &b| {
                place(a).0.total_cmp(&place(b).0).then(place(a).1.total_cmp(&place(b).1))
            });
            (0..).zip(&sorted).for_each(|(position, &hit)| {
                positions[owners[hit as usize]][layer] = Some(position)
            });
            (*all, *order) = (hits, sorted);
        }
        for (level, three) in positions.iter().flat_map(|track| track.windows(3).enumerate()) {
            let cells = &mut roads.cells[level];
            roads.slots.push(if three.contains(&None) { -1 } else { cells.len() as i32 });
            if let &[Some(inner), Some(middle), Some(outer)] = three {
                cells.push([inner, middle, outer]);
            }
        }
        roads
    }

    /// Adds `other`, which has as many layers. What is out of range in it stays so.
    pub fn append(&mut self, other: &Self) {
        let shift = |position: u32, own: usize, before: usize| {
            if (position as usize) < own { position + before as u32 } else { u32::MAX }
        };
        for (&slot, level) in other.slots.iter().zip((0..self.cells.len()).cycle()) {
            let shifted = shift(slot as u32, other.cells[level].len(), self.cells[level].len());
            self.slots.push(if slot == -1 { -1 } else { shifted.min(i32::MAX as u32) as i32 });
        }
        for (level, cells) in other.cells.iter().enumerate() {
            let shifted = |cell: &[u32; 3]| {
                [0, 1, 2].map(|hit| {
                    shift(
                        cell[hit],
                        other.sorted[level + hit].len(),
                        self.sorted[level + hit].len(),
                    )
                })
            };
            self.cells[level].extend(cells.iter().map(shifted));
        }
        for (layer, hits) in other.hits.iter().enumerate() {
            self.sorted[layer].extend(
                other.sorted[layer]
                    .iter()
                    .map(|&hit| shift(hit, hits.len(), self.hits[layer].len())),
            );
            self.hits[layer].extend(hits);
        }
    }

    /// The roads as the stage takes them.
    pub fn candidates(&self) -> hitcube_core::Result<Candidates> {
        Candidates::from_cells(&self.hits, &self.sorted, &self.cells, &self.slots)
    }
}
