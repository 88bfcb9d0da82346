//! What the last inward pass leaves for the smoother: the fit's linear model at each slot.

use hitcube_core::prelude::*;

use crate::data::TILE;

/// One slot of a road. Its *deviation* ξ is the true state minus the filter's, both on the inner
/// side of the slot's material. With that of the next slot outwards, ξ = J ξ' − shift + kinks.
#[record]
pub struct Node<F> {
    /// The filter's state.
    pub alpha: F,
    pub x: F,
    pub y: F,
    pub z: F,
    pub s: F,
    pub t: F,
    pub q: F,
    /// J, as in [`Jacobian`](super::transport::Jacobian).
    pub y_y: F,
    pub y_s: F,
    pub y_q: F,
    pub z_y: F,
    pub z_s: F,
    pub z_t: F,
    pub z_q: F,
    pub s_y: F,
    pub s_s: F,
    pub s_q: F,
    /// By how much the hit moved the state.
    pub shift_y: F,
    pub shift_z: F,
    pub shift_s: F,
    pub shift_t: F,
    pub shift_q: F,
    /// The variances of three independent kinks. That of t also moves q, by `q_per_t`.
    pub kink_s: F,
    pub kink_t: F,
    pub kink_q: F,
    pub q_per_t: F,
    /// The hit's coordinates u and v, for each unit of y and z.
    pub u_y: F,
    pub u_z: F,
    pub v_y: F,
    pub v_z: F,
    /// The hit minus the filter's state, and the hit's covariance.
    pub u: F,
    pub v: F,
    pub uu: F,
    pub uv: F,
    pub vv: F,
    /// 0 for a strip, and otherwise 1.
    pub measures_v: F,
}

pub const NODE_WORDS: u32 = Node::<f64>::WORDS;
/// After each node, the smoother keeps five rows of six numbers. In the end the first five words are
/// the smoothed parameters.
pub const SLOT_WORDS: u32 = NODE_WORDS + 30;
const TILE_ROADS: u32 = TILE as u32;

/// Where the slots of one vector of roads are, in a buffer that is tiled as the resolved roads are.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Nodes {
    first: u32,
}

#[cube]
impl Nodes {
    pub fn new(road: u32, slots: u32) -> Nodes {
        Nodes { first: road / TILE_ROADS * TILE_ROADS * slots * SLOT_WORDS + road % TILE_ROADS }
    }

    /// The index of the vector of one word.
    pub fn index<N: Size>(&self, slot: u32, word: u32) -> usize {
        ((self.first + (slot * SLOT_WORDS + word) * TILE_ROADS) / lanes::count::<N>()) as usize
    }
}

/// The node of the slot at hand.
#[derive(CubeType)]
pub struct OneNode<F: Float, N: Size> {
    words: Box<[Vector<F, N>]>,
    zero: Number<F, N>,
    #[cube(comptime)]
    is_wanted: bool,
}

#[cube]
impl<F: Float, N: Size> OneNode<F, N> {
    /// One that is not wanted costs nothing, and keeps nothing.
    pub fn new(zero: Number<F, N>, #[comptime] is_wanted: bool) -> OneNode<F, N> {
        let len = comptime![if is_wanted { NODE_WORDS as usize } else { 1 }];
        OneNode::<F, N> { words: lanes::local::<Vector<F, N>>(len), zero, is_wanted }
    }

    pub fn get(&self, field: Field<F, F>) -> Number<F, N> {
        self.zero.with(self.words[field.index(0u32) as usize])
    }

    pub fn set(&mut self, field: Field<F, F>, value: Number<F, N>) {
        if comptime![self.is_wanted] {
            self.words[field.index(0u32) as usize] = value.lanes;
        }
    }

    /// Makes it the node of a slot where nothing happens.
    pub fn clear(&mut self) {
        if comptime![self.is_wanted] {
            #[unroll]
            for word in 0..NODE_WORDS {
                self.words[word as usize] = lanes::constant::<F, N>(0.0f64);
            }
            let (node, one) = (Node::<F>::rows(0u32), self.zero.constant(1.0f64));
            self.set(node.y_y, one);
            self.set(node.s_s, one);
            self.set(node.u_y, one);
            self.set(node.v_z, one);
        }
    }

    pub fn store(&self, nodes: &mut [Vector<F, N>], at: Nodes, slot: u32) {
        if comptime![self.is_wanted] {
            #[unroll]
            for word in 0..NODE_WORDS {
                nodes[at.index::<N>(slot, word)] = self.words[word as usize];
            }
        }
    }

    pub fn load(&mut self, nodes: &[Vector<F, N>], at: Nodes, slot: u32) {
        for word in 0..NODE_WORDS {
            self.words[word as usize] = nodes[at.index::<N>(slot, word)];
        }
    }
}
