//! Triplets, and the candidates that two of them make.

use super::{Grouped, TimeSpan};
use crate::Counts;
use crate::config::PAIRS;
use crate::layout::AxialPlace;
use crate::layout::FIRST_PIVOT;

#[derive(Debug, Clone, Copy)]
pub(super) struct Triplet {
    pub pivot: u32,
    pub position: [f32; 2],
    radius: f32,
    pub span: TimeSpan,
}

pub(super) struct Candidate {
    pub pair: usize,
    pub inner: Triplet,
    pub outer: Triplet,
}

fn triplet(hits: &Grouped, pivot: u32) -> Option<Triplet> {
    let (AxialPlace { mut x, mut y }, mut span, mut tubes) =
        (hits.axial_place(pivot), hits.instant(pivot), 1);
    for hit in hits.links(pivot).iter().filter_map(|&tube| hits.pick(tube, hits.instant(pivot))) {
        (x, y) = (x + hits.axial_place(hit).x, y + hits.axial_place(hit).y);
        (span, tubes) = (span.with(hits.instant(hit)), tubes + 1);
    }
    let [x, y] = [x, y].map(|sum| sum / tubes as f32);
    (tubes >= 3).then(|| Triplet { pivot, position: [x, y], radius: (x * x + y * y).sqrt(), span })
}

/// The candidates of the core, in the order of the output.
pub(super) fn candidates(hits: &Grouped, counts: &mut Counts) -> Vec<Candidate> {
    let rows: [Vec<Triplet>; 3] = std::array::from_fn(|row| {
        hits.by_role[FIRST_PIVOT as usize + row]
            .iter()
            .filter_map(|&pivot| triplet(hits, pivot))
            .collect()
    });
    let in_core =
        |row: usize| rows[row].iter().filter(|triplet| hits.core.contains(&triplet.pivot));
    counts.triplets = std::array::from_fn(|row| in_core(row).count() as u64);

    let mut candidates = Vec::new();
    for (pair, ([inner_row, outer_row], cosine)) in
        PAIRS.into_iter().zip(hits.config.min_cosines()).enumerate()
    {
        for &inner in in_core(inner_row) {
            for &outer in hits.near_in_time(&rows[outer_row], |triplet| triplet.pivot, inner.pivot)
            {
                let dot =
                    inner.position[0] * outer.position[0] + inner.position[1] * outer.position[1];
                if dot >= cosine * inner.radius * outer.radius
                    && inner.span.with(outer.span).length() <= hits.window()
                {
                    candidates.push(Candidate { pair, inner, outer });
                    counts.candidates[pair] += 1;
                }
            }
        }
    }
    candidates.sort_by_key(|candidate| candidate.inner.pivot);
    candidates
}
