//! The input in host memory: the hits of each road.

use hitcube_core::maths::trigonometry::host::sin_cos;
use hitcube_core::prelude::*;
use hitcube_core::{Column, Error};

use super::hit::{Axes, PackedHit};
use crate::{Detector, Hit, Status};

/// A road's slot without a cell, and a layer without a hit.
pub(crate) const EMPTY: u32 = u32::MAX;

/// Track candidates, called *roads*: lists of hits, or chains of cells. An index or a hit
/// that is wrong fails its own road, and no other.
#[derive(Debug, Clone, PartialEq)]
pub struct Candidates {
    pub(crate) hits: PackedHits,
    pub(crate) links: Links,
    pub(crate) axes: Option<Column<Axes>>,
}

/// Hits that are compared by their bits, so that candidates with a NaN equal themselves.
#[derive(Debug, Clone)]
pub(crate) struct PackedHits(pub Column<PackedHit>);

impl PartialEq for PackedHits {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|it| bytemuck::cast_slice::<_, u32>(&it.0));
        ours == theirs
    }
}

/// Where a layer's parts start.
#[record]
pub(crate) struct LayerStarts {
    /// The row of its first hit.
    pub hits: u32,
    /// The word of its sorted list in [`Cells::index`].
    pub sorted: u32,
    /// The word of the first [`Cell`] of its level.
    pub cells: u32,
}

/// A position in the sorted list of each of three neighbouring layers.
#[record(packed, lanes)]
pub(crate) struct Cell {
    pub inner: u32,
    pub middle: u32,
    pub outer: u32,
    pub padding: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Links {
    /// Where each road's hits start, and then the total.
    Lists(Vec<usize>),
    Cells(Cells),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Cells {
    pub layers: usize,
    /// [`LayerStarts`] for each layer and one more, then the sorted lists, and then the cells,
    /// which start on a whole [`Cell`].
    pub index: Column<u32>,
    /// A slot for each level of each road.
    pub roads: Column<u32>,
}

impl Candidates {
    /// The most hits of one road.
    pub const MAX_HITS: usize = 64;
    /// The most holes whose material a road in a tracker counts.
    pub(crate) const MAX_HOLES: usize = 32;

    /// A road for each list. Its hits may come in any order, and several may share a layer.
    pub fn from_lists(lists: impl IntoIterator<Item = impl IntoIterator<Item = Hit>>) -> Self {
        let (mut hits, mut starts) = (Vec::new(), vec![0]);
        for list in lists {
            hits.extend(list.into_iter().map(|hit| hit.packed()));
            starts.push(hits.len());
        }
        Self { hits: PackedHits(hits.into()), links: Links::Lists(starts), axes: None }
    }

    /// The same from the lists end to end, and the length of each.
    pub fn from_hits(hits: Vec<Hit>, lengths: &[usize]) -> Result<Self> {
        let ends = lengths.iter().scan(0, |end: &mut usize, &length| {
            *end = end.saturating_add(length);
            Some(*end)
        });
        let starts: Vec<usize> = [0].into_iter().chain(ends).collect();
        let total = starts[lengths.len()];
        if total != hits.len() {
            let reason =
                format!("their lengths add up to {total}, and they have {} hits", hits.len());
            return Err(Error::input("the roads", reason));
        }
        let hits: Vec<PackedHit> = hits.into_iter().map(|hit| hit.packed()).collect();
        Ok(Self { hits: PackedHits(hits.into()), links: Links::Lists(starts), axes: None })
    }

    /// Roads of cells, as a cellular automaton leaves them.
    ///
    /// - `hits` has each layer's hits, for three layers or more.
    /// - `sorted` has for each layer a list of positions in its hits.
    /// - `cells` has a level for each layer but the last two. A cell of level l has a position
    ///   in `sorted` for each of the layers l, l + 1 and l + 2.
    /// - `roads` has, for one road after the other, the position of its cell on each level, or
    ///   -1. Where two cells disagree on a layer, the outer one counts.
    pub fn from_cells(
        hits: &[Vec<Hit>],
        sorted: &[Vec<u32>],
        cells: &[Vec<[u32; 3]>],
        roads: &[i32],
    ) -> Result<Self> {
        let layers = hits.len();
        if !(3..=Detector::MAX_LAYERS).contains(&layers)
            || (sorted.len(), cells.len()) != (layers, layers - 2)
        {
            let reason = format!(
                "they have {layers} layers, {} sorted lists and {} levels; for n layers, from 3 to {}, they need n and n - 2",
                sorted.len(),
                cells.len(),
                Detector::MAX_LAYERS
            );
            return Err(Error::input("the roads", reason));
        }
        if !roads.len().is_multiple_of(cells.len()) {
            return Err(Error::input(
                "the roads",
                format!("{} slots are not whole roads of {}", roads.len(), cells.len()),
            ));
        }
        let header_words = (layers + 1) * LayerStarts::WORDS as usize;
        let sorted_words: usize = sorted.iter().map(Vec::len).sum();
        let first_cell_word = (header_words + sorted_words).next_multiple_of(Cell::WORDS as usize);
        let starts_of = |layer: usize| {
            let cell_count: usize = cells.iter().take(layer).map(Vec::len).sum();
            Some(LayerStarts {
                hits: hits[..layer].iter().map(Vec::len).sum::<usize>().try_into().ok()?,
                sorted: (header_words + sorted[..layer].iter().map(Vec::len).sum::<usize>())
                    .try_into()
                    .ok()?,
                cells: (first_cell_word + cell_count * Cell::WORDS as usize).try_into().ok()?,
            })
        };
        let header: Vec<LayerStarts> =
            (0..=layers).map(starts_of).collect::<Option<_>>().ok_or_else(|| {
                Error::input("the roads", "their hits or cells take more than 2³² words")
            })?;
        let mut index: Vec<u32> = bytemuck::cast_slice(&header).to_vec();
        index.extend(sorted.iter().flatten());
        index.resize(first_cell_word, 0);
        index.extend(
            cells.iter().flatten().flat_map(|&[inner, middle, outer]| [inner, middle, outer, 0]),
        );
        let on_layer = |(layer, hits): (u32, &Vec<Hit>)| {
            hits.iter().map(|&hit| Hit { layer, ..hit }.packed()).collect::<Vec<_>>()
        };
        Ok(Self {
            hits: PackedHits((0..).zip(hits).flat_map(on_layer).collect()),
            links: Links::Cells(Cells {
                layers,
                index: index.into(),
                roads: bytemuck::cast_slice(roads).to_vec().into(),
            }),
            axes: None,
        })
    }

    /// Gives each hit of some lists, in their order, the two axes of its sensor: perpendicular unit
    /// vectors in the global frame. Only a fit in a [`Tracker`](crate::Tracker) takes such hits.
    pub fn with_axes(self, axes: &[[[f32; 3]; 2]]) -> Result<Self> {
        if axes.len() != self.hits.0.len() {
            let reason = format!("there are {}, for {} hits", axes.len(), self.hits.0.len());
            return Err(Error::input("the axes", reason));
        }
        let turned = |(&axes, hit): (_, &PackedHit)| Axes::turned(axes, sin_cos(hit.alpha));
        Ok(Self { axes: Some(axes.iter().zip(&*self.hits.0).map(turned).collect()), ..self })
    }

    /// The number of roads.
    pub fn len(&self) -> usize {
        match &self.links {
            Links::Lists(starts) => starts.len() - 1,
            Links::Cells(cells) => cells.roads.len() / cells.levels(),
        }
    }

    /// Whether there are no roads.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows of the hits of `road`, which is a list.
    pub(crate) fn list(&self, road: usize) -> Result<std::ops::Range<usize>, Status> {
        match &self.links {
            Links::Lists(starts) if starts[road + 1] - starts[road] > Self::MAX_HITS => {
                Err(Status::TooManyHits)
            }
            Links::Lists(starts) => Ok(starts[road]..starts[road + 1]),
            Links::Cells(_) => Err(Status::BadIndex),
        }
    }

    /// The layer of a hit, by its position among all.
    #[doc(hidden)]
    pub fn layer_of(&self, hit: usize) -> Option<u32> {
        self.hits.0.get(hit).map(|it| it.layer)
    }

    /// Adds the positions of the hits of `road` to `rows`, as [`Residual::hit`](crate::Residual::hit)
    /// counts them. A road of cells with a wrong index has none.
    #[doc(hidden)]
    pub fn add_rows(&self, road: usize, rows: &mut Vec<usize>) {
        match &self.links {
            Links::Lists(starts) => rows.extend(starts[road]..starts[road + 1]),
            Links::Cells(cells) => _ = cells.resolve(road, |row| rows.push(row)),
        }
    }

    /// Puts the hits of `road` in `hits`, each after its row, from the inside out, as the kernels find them.
    pub(crate) fn resolve(
        &self,
        road: usize,
        layers: usize,
        hits: &mut Vec<(usize, Hit)>,
    ) -> Result<(), Status> {
        hits.clear();
        let hit = |row: usize| (row, Hit::unpacked(&self.hits.0[row]));
        match &self.links {
            Links::Lists(_) => {
                hits.extend(self.list(road)?.map(hit));
                hits.sort_by_key(|(_, hit)| hit.outward_key());
            }
            Links::Cells(cells) => {
                cells.resolve(road, |row| hits.push(hit(row))).ok_or(Status::BadIndex)?
            }
        }
        match hits.last() {
            Some((_, last)) if last.layer as usize >= layers => Err(Status::BadIndex),
            _ if hits.len() < 3 => Err(Status::TooFewHits),
            _ => Ok(()),
        }
    }
}

impl Cells {
    pub fn levels(&self) -> usize {
        self.layers - 2
    }

    fn resolve(&self, road: usize, mut found: impl FnMut(usize)) -> Option<()> {
        let range = |layer: usize, part: usize| {
            let start = |layer| self.index[layer * LayerStarts::WORDS as usize + part] as usize;
            start(layer)..start(layer + 1)
        };
        let mut rows = [None; Detector::MAX_LAYERS];
        for (level, &cell) in self.roads[road * self.levels()..][..self.levels()].iter().enumerate()
        {
            if cell != EMPTY {
                let &[inner, middle, outer, _] = self.index
                    [range(level, word_of!(LayerStarts, cells))]
                .as_chunks::<4>()
                .0
                .get(cell as usize)?;
                rows[level..level + 3].copy_from_slice(&[Some(inner), Some(middle), Some(outer)]);
            }
        }
        // Each round of look-ups is a loop of its own, so that their waits for memory overlap.
        for (layer, row) in rows[..self.layers].iter_mut().enumerate() {
            if let Some(row) = row {
                *row = range(layer, word_of!(LayerStarts, hits)).nth(
                    *self.index[range(layer, word_of!(LayerStarts, sorted))].get(*row as usize)?
                        as usize,
                )? as u32;
            }
        }
        rows[..self.layers].iter().flatten().for_each(|&row| found(row as usize));
        Some(())
    }
}
