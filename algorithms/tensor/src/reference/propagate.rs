//! Orienting normals along the minimum spanning tree, which Kruskal's method builds.

use std::cmp::Reverse;

use super::Number;
use crate::data::treed::split;

fn root(parents: &mut [usize], mut row: usize) -> usize {
    while parents[row] != row {
        parents[row] = parents[parents[row]];
        row = parents[row];
    }
    row
}

/// `normals` point up, and each of `edges` joins a point to one of its neighbours.
pub fn orient<F: Number>(cloud: &[[f64; 3]], edges: &[[usize; 2]], normals: &mut [&mut [F]]) {
    let weighed = edges.iter().filter_map(|&[a, b]| {
        let cosine = (0..3).fold(F::zero(), |sum, axis| sum + normals[a][axis] * normals[b][axis]);
        let weight = (cosine.abs().into() as f32).to_bits() | 1;
        (!cosine.is_nan()).then_some((Reverse(weight), a.min(b), a.max(b), cosine < F::zero()))
    });
    let mut weighed: Vec<_> = weighed.collect();
    weighed.sort_unstable();
    let (mut parents, mut branches): (Vec<usize>, _) =
        ((0..cloud.len()).collect(), vec![Vec::new(); cloud.len()]);
    for (_, a, b, is_opposed) in weighed {
        let (ours, theirs) = (root(&mut parents, a), root(&mut parents, b));
        if ours != theirs {
            parents[ours] = theirs;
            branches[a].push((b, is_opposed));
            branches[b].push((a, is_opposed));
        }
    }
    let mut from_top: Vec<usize> =
        (0..cloud.len()).filter(|&row| !branches[row].is_empty()).collect();
    from_top.sort_by(|&a, &b| split(cloud[b][2])[0].total_cmp(&split(cloud[a][2])[0]));
    let mut is_done = vec![false; cloud.len()];
    for top in from_top {
        let mut waiting = vec![(top, false)];
        while let Some((row, flips)) = waiting.pop() {
            if !std::mem::replace(&mut is_done[row], true) {
                normals[row].iter_mut().filter(|_| flips).for_each(|it| *it = -*it);
                waiting.extend(
                    branches[row].iter().map(|&(other, is_opposed)| (other, flips ^ is_opposed)),
                );
            }
        }
    }
}
