//! The k nearest sites so far of a target in each lane.
//!
//! A site's *key* is 1 more than the bits of its squared distance. The queue sorts keys alone, which
//! takes no branch, and logs the sites that may matter. At the end, each key is matched with its
//! site. Equal keys are ordered by the sites' coordinates and then their rows, so no order of arrival
//! changes the result.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::lists::NO_NEIGHBOUR;
use super::located::{Rank, Spot};
use super::network::{Network, RUN};

/// The key of a site that a lane has refused.
const REFUSED: u32 = u32::MAX;
/// The key of a slot without a site.
const EMPTY: u32 = REFUSED - 1;
/// With fewer free entries than this after pruning, the log is settled.
const LEAST_FREE: usize = 32;

#[derive(CubeType)]
pub struct Queue<N: Size> {
    /// The least keys, rising, in whole runs. There are more than k, so that a tie for the last place shows.
    keys: Box<[Words<N>]>,
    /// Their sites, once the log is settled.
    sites: Box<[Words<N>]>,
    log_keys: Box<[Words<N>]>,
    log_sites: Box<[Words<N>]>,
    logged: usize,
    /// The first entries of the log, which are former slots. Each later one has one site for all lanes.
    settled: usize,
    k: usize,
    /// The greatest key that a lane accepts. It is 0 in a lane that is not searching.
    pub bound: Words<N>,
    plane: Team,
    #[cube(comptime)]
    log_length: usize,
}

/// Whether `mask` holds in any lane of any member of `plane`.
#[cube]
fn for_any<N: Size>(plane: Team, mask: Mask<N>) -> bool {
    collective::ballot(plane, lanes::any::<N>(mask)) != 0
}

#[cube]
impl<N: Size> Queue<N> {
    /// `capacity` is at least k, and whole runs.
    pub fn new(plane: Team, k: u32, #[comptime] capacity: usize) -> Queue<N> {
        let log_length = comptime![capacity * 3 / 2 + 4 * LEAST_FREE];
        Queue::<N> {
            keys: lanes::local::<Words<N>>(comptime![capacity + RUN]),
            sites: lanes::local::<Words<N>>(capacity),
            log_keys: lanes::local::<Words<N>>(log_length),
            log_sites: lanes::local::<Words<N>>(log_length),
            logged: 0usize,
            settled: 0usize,
            k: k as usize,
            bound: words::<N>(0),
            plane,
            log_length,
        }
    }

    pub fn clear(&mut self) {
        for slot in 0..(self.k / RUN + 1) * RUN {
            self.keys[slot] = words::<N>(EMPTY);
        }
        self.logged = 0usize;
        self.settled = 0usize;
    }

    /// The `rank`-th nearest, from 0, after [`Queue::settle`].
    pub fn site(&self, rank: u32) -> Words<N> {
        self.sites[rank as usize]
    }

    /// Whether any lane would accept its `key`.
    pub fn may_accept(&self, key: Words<N>) -> bool {
        for_any::<N>(self.plane, key.less_equal(&self.bound))
    }

    /// Offers a run of `sites` with their `keys`. Any keys past the last site are passed over.
    pub fn offer(&mut self, math: &Math, points: &[Quad], sites: Rows, keys: &Sequence<Words<N>>) {
        let mut accepted = Sequence::<Words<N>>::new();
        #[unroll]
        for at in 0..RUN {
            let key = keys[at] | words::<N>(select((at as u32) < sites.count(), 0u32, REFUSED));
            accepted.push(select_many(key.less_equal(&self.bound), key, words::<N>(REFUSED)));
        }
        let mut network = Network::<N>::new(&accepted);
        for run in 0..self.k / RUN + 1 {
            network.merge_into(&mut self.keys, run * RUN);
        }
        self.bound = min(self.bound, self.keys[self.k - 1]);
        #[unroll]
        for at in 0..RUN {
            self.log(accepted[at], words::<N>(sites.start + at as u32), self.bound);
        }
        if self.logged + RUN > self.log_length {
            self.prune();
            if self.logged + LEAST_FREE > self.log_length {
                self.settle(math, points);
            }
        }
    }

    /// Adds an entry, which stays if its `key` is within the `bound` of any lane.
    fn log(&mut self, key: Words<N>, site: Words<N>, bound: Words<N>) {
        self.log_keys[self.logged] = key;
        self.log_sites[self.logged] = site;
        self.logged += usize::cast_from(for_any::<N>(self.plane, key.less_equal(&bound)));
    }

    /// Drops the entries that are no longer among any lane's nearest.
    pub fn prune(&mut self) {
        // In a kernel, a plain `let` of a field would follow its later changes.
        let count = self.logged - self.settled;
        let last = self.keys[self.k - 1];
        self.logged = self.settled;
        for entry in self.settled..self.settled + count {
            self.log(self.log_keys[entry], self.log_sites[entry], last);
        }
    }

    /// Finds the site of each of the first k keys. Those slots then replace the log.
    pub fn settle(&mut self, math: &Math, points: &[Quad]) {
        for first in range_stepped(0usize, self.k, RUN) {
            self.match_run(first);
        }
        let mut earlier = words::<N>(0);
        for slot in 0..self.k {
            let key = self.keys[slot];
            let is_equal = key.equal(&earlier).or(key.equal(&self.keys[slot + 1]));
            let ties = is_equal.vec_and(key.not_equal(&words::<N>(EMPTY)));
            if for_any::<N>(self.plane, ties) {
                self.break_tie(math, points, slot, select_many(ties, key, words::<N>(0)));
            }
            earlier = key;
        }
        for slot in 0..self.k {
            self.log_keys[slot] = self.keys[slot];
            self.log_sites[slot] = self.sites[slot];
        }
        self.logged = self.k;
        self.settled = self.k;
    }

    /// Gives each slot of the run from `first` a site that has its key.
    fn match_run(&mut self, first: usize) {
        let (mut keys, mut sites) = (Sequence::<Words<N>>::new(), Array::<Words<N>>::new(RUN));
        #[unroll]
        for at in 0..RUN {
            keys.push(self.keys[first + at]);
            sites[at] = words::<N>(NO_NEIGHBOUR);
        }
        for entry in 0..self.logged {
            let (key, site) = (self.log_keys[entry], self.log_sites[entry]);
            #[unroll]
            for at in 0..RUN {
                sites[at] = select_many(key.equal(&keys[at]), site, sites[at]);
            }
        }
        #[unroll]
        for at in 0..RUN {
            self.sites[first + at] = sites[at];
        }
    }

    /// Gives `slot` the first site with `key` that no earlier slot has, in the lanes where that is not 0.
    fn break_tie(&mut self, math: &Math, points: &[Quad], slot: usize, key: Words<N>) {
        let taken = select(slot == 0, words::<N>(NO_NEIGHBOUR), self.sites[max(slot, 1) - 1]);
        let mut first = Rank::<N>::last();
        let mut best = self.sites[slot];
        for entry in 0..self.logged {
            let (site, own_key) = (self.log_sites[entry], self.log_keys[entry]);
            let left = select_many(site.equal(&taken), words::<N>(REFUSED), own_key);
            self.log_keys[entry] = left;
            let has_key = left.equal(&key);
            if lanes::any::<N>(has_key) {
                let mut rank = Rank::<N>::last();
                if entry < self.settled {
                    let row = select_many(has_key, site, words::<N>(0));
                    rank.replace(has_key, &Rank::<N>::of(&Spot::<N>::gather(math, points, row)));
                } else {
                    let spot = Spot::<N>::load(points, site.extract(0usize));
                    rank.replace(has_key, &Rank::<N>::of(&spot));
                }
                let precedes = rank.precedes(&first);
                first.replace(precedes, &rank);
                best = select_many(precedes, site, best);
            }
        }
        self.sites[slot] = best;
    }
}
