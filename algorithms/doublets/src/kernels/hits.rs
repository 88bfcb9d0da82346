//! Prepared hits: all that the selection needs of one hit alone.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

/// A packet of several hits holds a vector of each field, one after the other. A packet of one hit
/// is two [`Quad`]s, so that it takes two loads.
#[record(lanes)]
pub struct Hit {
    /// The position across the strips. In a flat module, which needs no shift, it is x.
    pub u: f32,
    /// The position at right angles to that. In a flat module it is y.
    pub v: f32,
    pub z: f32,
    /// For the hit that stays, how far along `v` the other hit's strip passes from it.
    pub chord_v: f32,
    /// The two numbers of a [`Threshold`] in the barrel, or of an [`EndcapCut`].
    pub cut_first: f32,
    pub cut_second: f32,
}

/// The quads that `places` hits take, in packets of `lanes`.
pub fn quads_for(places: usize, lanes: usize) -> usize {
    if lanes == 1 { 2 * places } else { Hit::WORDS as usize * places / 4 }
}

/// The widest angle of a barrel pair. It is 0, 0 in the hit that does not set the bend.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Threshold<N: Size> {
    pub sin: Number<f32, N>,
    pub cos: Number<f32, N>,
}

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct EndcapCut<N: Size> {
    /// The bend of the softest track, or 0 in the hit that does not set it.
    pub bend: Number<f32, N>,
    pub radius: Number<f32, N>,
}

#[cube]
impl<N: Size> HitLanes<N> {
    pub fn position(&self) -> Vec2<N> {
        Vec2::<N> { x: self.u, y: self.v }
    }

    pub fn threshold(&self) -> Threshold<N> {
        Threshold::<N> { sin: self.cut_first, cos: self.cut_second }
    }

    pub fn set_threshold(&mut self, threshold: Threshold<N>) {
        self.cut_first = threshold.sin;
        self.cut_second = threshold.cos;
    }

    pub fn endcap_cut(&self) -> EndcapCut<N> {
        EndcapCut::<N> { bend: self.cut_first, radius: self.cut_second }
    }

    pub fn set_endcap_cut(&mut self, cut: EndcapCut<N>) {
        self.cut_first = cut.bend;
        self.cut_second = cut.radius;
    }

    fn fields_of(packet: u32) -> HitFields {
        Hit::columns(packet * Hit::WORDS * lanes::count::<N>(), lanes::count::<N>())
    }

    fn of_quads(math: &Math, prepared: &[Quad], place: u32) -> HitLanes<N> {
        let (first, second) = (prepared[2 * place as usize], prepared[2 * place as usize + 1]);
        HitLanes::<N> {
            u: word_of_quad::<N>(math, first, 0usize),
            v: word_of_quad::<N>(math, first, 1usize),
            z: word_of_quad::<N>(math, first, 2usize),
            chord_v: word_of_quad::<N>(math, first, 3usize),
            cut_first: word_of_quad::<N>(math, second, 0usize),
            cut_second: word_of_quad::<N>(math, second, 1usize),
        }
    }

    fn store_quads(&self, prepared: &mut [Quad], place: u32) {
        let mut first = Quad::new(first_bits::<N>(self.u));
        first.insert(1usize, first_bits::<N>(self.v));
        first.insert(2usize, first_bits::<N>(self.z));
        first.insert(3usize, first_bits::<N>(self.chord_v));
        let mut second = Quad::new(first_bits::<N>(self.cut_first));
        second.insert(1usize, first_bits::<N>(self.cut_second));
        prepared[2 * place as usize] = first;
        prepared[2 * place as usize + 1] = second;
    }

    /// The hit in `lane` of `packet`, in every lane.
    pub fn one(math: &Math, prepared: &[Quad], packet: u32, lane: u32) -> HitLanes<N> {
        let lanes = N::value();
        if comptime![lanes == 1] {
            HitLanes::<N>::of_quads(math, prepared, packet)
        } else {
            HitLanes::<N>::broadcast(
                math,
                HitLanes::<N>::fields_of(packet),
                lanes::unpacked::<u32>(prepared),
                lane,
            )
        }
    }

    /// The hits of `packet`. Lanes past the end of its list hold nothing of meaning.
    pub fn of_packet(math: &Math, prepared: &[Quad], packet: u32) -> HitLanes<N> {
        let lanes = N::value();
        if comptime![lanes == 1] {
            HitLanes::<N>::of_quads(math, prepared, packet)
        } else {
            HitLanes::<N>::load(
                math,
                HitLanes::<N>::fields_of(packet),
                lanes::unpacked::<u32>(prepared),
                0u32,
            )
        }
    }

    pub fn store_packet(&self, prepared: &mut [Quad], packet: u32) {
        let lanes = N::value();
        if comptime![lanes == 1] {
            self.store_quads(prepared, packet);
        } else {
            self.store(
                HitLanes::<N>::fields_of(packet),
                lanes::unpacked_mut::<u32>(prepared),
                0u32,
            );
        }
    }

    /// Stores each lane's hit at its place.
    pub fn store_at(&self, prepared: &mut [Quad], places: Words<N>) {
        let lanes = N::value();
        if comptime![lanes == 1] {
            self.store_quads(prepared, places.extract(0usize));
        } else {
            let lane = places % words::<N>(lanes::count::<N>());
            let rows = (places - lane) * words::<N>(Hit::WORDS) + lane;
            self.scatter(
                HitLanes::<N>::fields_of(0u32),
                lanes::unpacked_mut::<u32>(prepared),
                rows,
            );
        }
    }
}

#[cube]
fn word_of_quad<N: Size>(math: &Math, quad: Quad, #[comptime] word: usize) -> Number<f32, N> {
    math.splat::<f32, N>(f32::reinterpret(quad.extract(word)))
}

#[cube]
fn first_bits<N: Size>(value: Number<f32, N>) -> u32 {
    u32::reinterpret(value.lanes.extract(0usize))
}
