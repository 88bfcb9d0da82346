//! A k-d tree, which shares with the kernels only how distances are rounded and ties are broken.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::sums::squared_length;
use crate::data::treed::located;
use crate::grid::{STRETCH, is_finite};
use crate::kernels::tree::{Located, SLACK};

const LEAF: usize = 12;

/// The site in the middle of each range divides it, along that site's entry in `axes`.
pub struct Tree {
    sites: Vec<Located>,
    axes: Vec<u8>,
}

/// A site with its squared distance.
pub type Neighbour = (f32, Located);

pub fn offset(from: &Located, to: &Located) -> [f32; 3] {
    [0, 1, 2].map(|axis| (to.high[axis] - from.high[axis]) + (to.low[axis] - from.low[axis]))
}

fn along(point: &Located, axis: usize) -> f64 {
    f64::from(point.high[axis]) + f64::from(point.low[axis])
}

fn order(a: &Neighbour, b: &Neighbour) -> Ordering {
    let tie = |it: &Located| ([0, 1, 2].map(|axis| (it.high[axis], it.low[axis])), it.position);
    a.0.total_cmp(&b.0).then_with(|| tie(&a.1).partial_cmp(&tie(&b.1)).expect("sites are finite"))
}

fn divide(sites: &mut [Located], axes: &mut [u8]) {
    if sites.len() > LEAF {
        let extent = |axis: usize| {
            let values = sites.iter().map(|site| along(site, axis));
            values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
        };
        let extents = [0, 1, 2].map(extent);
        let axis = (0..3).max_by(|&a, &b| extents[a].total_cmp(&extents[b])).unwrap_or(0);
        let middle = sites.len() / 2;
        sites.select_nth_unstable_by(middle, |a, b| along(a, axis).total_cmp(&along(b, axis)));
        axes[middle] = axis as u8;
        divide(&mut sites[..middle], &mut axes[..middle]);
        divide(&mut sites[middle + 1..], &mut axes[middle + 1..]);
    }
}

struct Search<'a> {
    own: Located,
    k: usize,
    slack: f64,
    /// The greatest squared distance that can still be kept.
    bound: f32,
    found: &'a mut Vec<Neighbour>,
}

impl Search<'_> {
    fn offer(&mut self, site: &Located) {
        let new = (squared_length(offset(&self.own, site)), *site);
        if new.0 <= self.bound {
            self.found.insert(self.found.partition_point(|old| order(old, &new).is_lt()), new);
            self.found.truncate(self.k);
            self.bound = self.found.get(self.k - 1).map_or(self.bound, |last| last.0);
        }
    }

    fn visit(&mut self, sites: &[Located], axes: &[u8]) {
        if sites.len() <= LEAF {
            return sites.iter().for_each(|site| self.offer(site));
        }
        let (middle, len) = (sites.len() / 2, sites.len());
        let axis = usize::from(axes[middle]);
        let gap = along(&self.own, axis) - along(&sites[middle], axis);
        let (near, far) =
            if gap < 0.0 { (0..middle, middle + 1..len) } else { (middle + 1..len, 0..middle) };
        self.visit(&sites[near.clone()], &axes[near]);
        if (gap.abs() - self.slack).max(0.0).powi(2) * 0.9999 <= f64::from(self.bound) {
            self.offer(&sites[middle]);
            self.visit(&sites[far.clone()], &axes[far]);
        }
    }
}

impl Tree {
    /// Of identical points it keeps the first `k`, since no later one is ever among the nearest.
    pub fn new(cloud: &[[f64; 3]], k: usize) -> Self {
        let finite = cloud.iter().enumerate().filter(|(_, point)| is_finite(point));
        let mut sites: Vec<Located> = finite.map(|(row, point)| located(point, row)).collect();
        let mut copies = HashMap::<_, usize>::with_capacity(sites.len());
        sites.retain(|site| {
            let count =
                copies.entry([site.high, site.low].map(|it| it.map(f32::to_bits))).or_default();
            *count += 1;
            *count <= k
        });
        let mut axes = vec![0; sites.len()];
        divide(&mut sites, &mut axes);
        Self { sites, axes }
    }

    /// Fills `found` with the `k` nearest sites within `radius`, in order.
    pub fn nearest(&self, own: Located, k: usize, radius: Option<f64>, found: &mut Vec<Neighbour>) {
        found.clear();
        let slack = own.high.iter().fold(0.0, |most: f32, it| most.max(it.abs())) * SLACK;
        let reach = slack + radius.map_or(1e18, |radius| radius * STRETCH.sqrt()) as f32;
        Search { own, k, slack: slack.into(), bound: reach * reach, found }
            .visit(&self.sites, &self.axes);
    }
}
