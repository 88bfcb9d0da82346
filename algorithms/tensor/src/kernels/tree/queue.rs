//! The k nearest sites so far of a target in each lane, in order.
//!
//! A site's *key* is 1 more than the bits of its squared distance. Equal keys are ordered by the
//! sites' coordinates and then their rows, so no order of arrival changes the result.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::lists::NO_NEIGHBOUR;
use super::located::Spot;

/// The slots that are shifted between two votes. As many slots with the key 0 stand before the
/// first, and stop every shift.
const STEP: u32 = 4;
/// A key that is never accepted.
pub const NEVER: u32 = u32::MAX;

#[derive(CubeType)]
pub struct Queue<N: Size> {
    /// After the last slot comes a spare one, for a site that ties with it.
    keys: Box<[Words<N>]>,
    sites: Box<[Words<N>]>,
    spare: u32,
    /// No lane that is searching has a site in this slot or a later one, unless it is the spare.
    top: u32,
    /// The key in the last slot.
    pub bound: Words<N>,
    plane: Team,
}

/// Whether `mask` holds in any lane of any member of `plane`.
#[cube]
pub fn for_any<N: Size>(plane: Team, mask: Mask<N>) -> bool {
    collective::ballot(plane, lanes::any::<N>(mask)) != 0
}

#[cube]
impl<N: Size> Queue<N> {
    pub fn new(plane: Team, k: u32, #[comptime] capacity: usize) -> Queue<N> {
        let slots = comptime![STEP as usize + capacity + 1];
        let mut queue = Queue::<N> {
            keys: lanes::local::<Words<N>>(slots),
            sites: lanes::local::<Words<N>>(slots),
            spare: STEP + k,
            top: STEP.runtime(),
            bound: words::<N>(0),
            plane,
        };
        #[unroll]
        for slot in 0..STEP as usize {
            queue.keys[slot] = words::<N>(0);
            queue.sites[slot] = words::<N>(NO_NEIGHBOUR);
        }
        queue
    }

    /// Empties it. Only keys below `limit` will be kept.
    pub fn clear(&mut self, limit: Words<N>) {
        for slot in STEP..self.spare + 1 {
            self.keys[slot as usize] = limit;
            self.sites[slot as usize] = words::<N>(NO_NEIGHBOUR);
        }
        self.bound = limit;
    }

    /// Lanes whose queues are still empty start to search.
    pub fn start(&mut self) {
        self.top = STEP;
    }

    /// The `rank`-th nearest, from 0.
    pub fn site(&self, rank: u32) -> Words<N> {
        self.sites[(STEP + rank) as usize]
    }

    /// Inserts `site` in the lanes where its `key` is among the least.
    pub fn offer(&mut self, math: &Math, points: &[Quad], site: u32, key: Words<N>) {
        if for_any::<N>(self.plane, key.less_equal(&self.bound)) {
            self.keys[self.spare as usize] = words::<N>(NEVER);
            let mut slot = self.top as usize;
            let mut own_site = self.sites[slot];
            let mut lands = key.less_than(&self.keys[slot]);
            let mut own_key = self.keys[slot];
            let mut closest = words::<N>(NEVER);
            loop {
                #[unroll]
                for _ in 0..STEP {
                    let (earlier_key, earlier_site) = (self.keys[slot - 1], self.sites[slot - 1]);
                    let shifts = key.less_than(&earlier_key);
                    self.keys[slot] = max(earlier_key, min(own_key, key));
                    self.sites[slot] = select_many(
                        shifts,
                        earlier_site,
                        select_many(lands, words::<N>(site), own_site),
                    );
                    closest = min(closest, key ^ earlier_key);
                    own_key = earlier_key;
                    own_site = earlier_site;
                    lands = shifts;
                    slot -= 1;
                }
                if !for_any::<N>(self.plane, lands) {
                    break;
                }
            }
            if for_any::<N>(self.plane, closest.equal(&words::<N>(0))) {
                self.break_ties(math, points, site);
            }
            self.top = min(self.top + 1, self.spare);
            self.bound = self.keys[self.spare as usize - 1];
        }
    }

    /// Moves `site`, which stands after all of its key, to its place among them.
    fn break_ties(&mut self, math: &Math, points: &[Quad], site: u32) {
        let new = words::<N>(site);
        let mut slot = self.top as usize;
        while slot > STEP as usize {
            let earlier = self.sites[slot - 1];
            let ties = self.sites[slot]
                .equal(&new)
                .vec_and(self.keys[slot].equal(&self.keys[slot - 1]))
                .vec_and(earlier.not_equal(&words::<N>(NO_NEIGHBOUR)));
            if lanes::any::<N>(ties) {
                let other = Spot::<N>::gather(math, points, select_many(ties, earlier, new));
                let swaps = Spot::<N>::load(points, site).precedes(&other);
                self.sites[slot] = select_many(swaps, earlier, self.sites[slot]);
                self.sites[slot - 1] = select_many(swaps, new, earlier);
            }
            slot -= 1;
        }
    }
}
