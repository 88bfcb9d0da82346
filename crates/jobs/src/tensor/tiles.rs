//! The results of a cloud in parts: computed part by part, and put back in each file's order.

use std::collections::BTreeSet;
use std::sync::Arc;

use hitcube_io::cloud::{CloudFile, Pieces};
use hitcube_io::{Block, Spill};
use hitcube_stages::tensor::{Bounds, Cloud, Features};

use super::halo::gather;
use super::parts::Parts;
use super::search::{Search, Targets};
use crate::Result;

/// The pairs of files that share points.
pub type Overlaps = BTreeSet<[usize; 2]>;

/// The results of one file, on disk.
pub struct Spilled {
    pub parts: Arc<Parts>,
    pub file: usize,
    spill: Spill,
    /// Results of the right kind, for no points.
    model: Features,
    /// For each piece of the file, the rows and the results that each part has of it.
    pieces: Vec<Vec<(Block<u32>, Block<u8>)>>,
}

fn features_of(
    search: &Search,
    parts: &Parts,
    index: usize,
    targets: &Targets,
    overlaps: &mut Overlaps,
) -> Result<Features> {
    let part = &parts.parts[index];
    let search = Search { path: Some(&parts.files[part.file].path), ..*search };
    let mut own = parts.points(part)?;
    let halo = gather(&search, parts, index, &mut own, targets.queries.as_ref())?;
    overlaps
        .extend(halo.overlapping.iter().map(|&other| [other.min(part.file), other.max(part.file)]));
    search.run(&mut own, &halo.points, targets)
}

impl Spilled {
    pub fn compute(
        search: &Search,
        parts: Arc<Parts>,
        file: usize,
        spill: Spill,
        overlaps: &mut Overlaps,
    ) -> Result<Self> {
        let (mut pieces, mut model) =
            (vec![Vec::new(); parts.files[file].pieces.len()], Features::default());
        for index in parts.files[file].parts.clone() {
            let done = parts.parts[..index].iter().map(|part| part.len).sum();
            search.context.progress(done, parts.len(), "points")?;
            let part = &parts.parts[index];
            let targets = Targets { queries: None, sensors: parts.sensors(part)?.map(Arc::new) };
            let (features, mut first) =
                (features_of(search, &parts, index, &targets, overlaps)?, 0);
            for slice in &part.slices {
                pieces[slice.piece]
                    .push((slice.rows, spill.put(&features.save_rows(first..first + slice.len))?));
                first += slice.len;
            }
            model = features.blank(0);
        }
        Ok(Self { parts, file, spill, model, pieces })
    }

    /// Reads the file again, and hands each piece to `take` with its results.
    pub fn for_each_piece(
        &self,
        mut take: impl FnMut(CloudFile, Features) -> Result<()>,
    ) -> Result<()> {
        let file = &self.parts.files[self.file];
        let changed =
            || hitcube_io::Error::new(&file.path, "it has changed since it was first read");
        let mut pieces =
            Pieces::open(&file.path, self.parts.budget.map(|it| it.pieces), &self.parts.lookup)?;
        for (&len, blocks) in file.pieces.iter().zip(&self.pieces) {
            let piece = pieces
                .next()
                .transpose()?
                .filter(|piece| piece.len() == len)
                .ok_or_else(changed)?;
            let mut features = self.model.blank(len);
            for &(rows, results) in blocks {
                features.restore_rows(&self.parts.spill.get([rows])?, &self.spill.get([results])?);
            }
            take(piece, features)?;
        }
        Ok(pieces.next().map_or(Ok(()), |_| Err(changed()))?)
    }
}

/// The results of `queries`. Each is computed with the part that is nearest to it.
pub fn at_queries(
    search: &Search,
    parts: &Parts,
    queries: &Cloud,
    sensors: Option<&Cloud>,
    overlaps: &mut Overlaps,
) -> Result<Features> {
    let mut shares = vec![Vec::new(); parts.parts.len()];
    for (query, row) in queries.iter().zip(0u32..) {
        let gaps =
            parts.parts.iter().map(|part| part.bounds.squared_gap(&Bounds::around(query, 0.0)));
        shares[gaps.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |it| it.0)].push(row);
    }
    let empty = search.run(&mut Cloud::new(), &[], &Targets::default())?;
    let (mut all, mut done) = (empty.blank(queries.len()), 0);
    for (index, rows) in shares.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
        search.context.progress(done, queries.len(), "queries")?;
        let own = |all: &Cloud| Arc::new(rows.iter().map(|&row| all[row as usize]).collect());
        let targets = Targets { queries: Some(own(queries)), sensors: sensors.map(own) };
        let features = features_of(search, parts, index, &targets, overlaps)?;
        all.restore_rows(rows, &features.save_rows(0..rows.len()));
        done += rows.len();
    }
    Ok(all)
}
