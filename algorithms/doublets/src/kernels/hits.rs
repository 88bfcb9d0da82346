//! Arranged hits: all that the selection needs of one hit alone.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Words, floats};

/// A packet takes this many vectors, one after the other: those of [`Hits`], in order.
pub const COLUMNS: u32 = 6;

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Hits<N: Size> {
    /// In a flat module, x and y. In any other, the position across the strips, and that at
    /// right angles to it.
    pub a: Floats<N>,
    pub b: Floats<N>,
    pub z: Floats<N>,
    /// For the hit that stays, how far the other's strip passes from it, along `b`.
    pub height: Floats<N>,
    /// For the hit that sets the bend, the sine of the threshold in the barrel, and the bend
    /// itself in an endcap. For the other it is 0.
    pub opening: Floats<N>,
    /// In the barrel the cosine of the threshold, likewise. In an endcap, the hit's radius.
    pub cosine_or_radius: Floats<N>,
}

#[cube]
impl<N: Size> Hits<N> {
    /// The hit in `lane` of `packet`, in every lane.
    pub fn one(arranged: &[f32], packet: u32, lane: u32) -> Hits<N> {
        let step = lanes::count::<N>() as usize;
        let first = (packet * COLUMNS) as usize * step + lane as usize;
        Hits::<N> {
            a: floats::<N>(arranged[first]),
            b: floats::<N>(arranged[first + step]),
            z: floats::<N>(arranged[first + 2 * step]),
            height: floats::<N>(arranged[first + 3 * step]),
            opening: floats::<N>(arranged[first + 4 * step]),
            cosine_or_radius: floats::<N>(arranged[first + 5 * step]),
        }
    }

    /// The hits of `packet`. Lanes past the end of its list hold nothing of meaning.
    pub fn of_packet(arranged: &[f32], packet: u32) -> Hits<N> {
        let first = packet * COLUMNS;
        Hits::<N> {
            a: lanes::load::<f32, N>(arranged, first),
            b: lanes::load::<f32, N>(arranged, first + 1),
            z: lanes::load::<f32, N>(arranged, first + 2),
            height: lanes::load::<f32, N>(arranged, first + 3),
            opening: lanes::load::<f32, N>(arranged, first + 4),
            cosine_or_radius: lanes::load::<f32, N>(arranged, first + 5),
        }
    }

    pub fn store(&self, arranged: &mut [f32], packet: u32) {
        let first = packet * COLUMNS;
        lanes::store::<f32, N>(arranged, first, self.a);
        lanes::store::<f32, N>(arranged, first + 1, self.b);
        lanes::store::<f32, N>(arranged, first + 2, self.z);
        lanes::store::<f32, N>(arranged, first + 3, self.height);
        lanes::store::<f32, N>(arranged, first + 4, self.opening);
        lanes::store::<f32, N>(arranged, first + 5, self.cosine_or_radius);
    }

    /// Stores each lane's hit at its place.
    pub fn scatter(&self, arranged: &mut [f32], places: Words<N>) {
        let step = lanes::words::<N>(lanes::count::<N>());
        let lane = places % step;
        let first = (places - lane) * lanes::words::<N>(COLUMNS) + lane;
        let third = first + step + step;
        let fifth = third + step + step;
        lanes::scatter::<f32, N>(arranged, first, self.a);
        lanes::scatter::<f32, N>(arranged, first + step, self.b);
        lanes::scatter::<f32, N>(arranged, third, self.z);
        lanes::scatter::<f32, N>(arranged, third + step, self.height);
        lanes::scatter::<f32, N>(arranged, fifth, self.opening);
        lanes::scatter::<f32, N>(arranged, fifth + step, self.cosine_or_radius);
    }
}
