//! Prepared hits: all that the selection needs of one hit alone.

use hitcube_core::prelude::*;

/// A packet holds a vector of each field, one after the other.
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

    /// The hit in `lane` of `packet`, in every lane.
    pub fn one(math: &Math, prepared: &[u32], packet: u32, lane: u32) -> HitLanes<N> {
        HitLanes::<N>::broadcast(math, HitLanes::<N>::fields_of(packet), prepared, lane)
    }

    /// The hits of `packet`. Lanes past the end of its list hold nothing of meaning.
    pub fn of_packet(math: &Math, prepared: &[u32], packet: u32) -> HitLanes<N> {
        HitLanes::<N>::load(math, HitLanes::<N>::fields_of(packet), prepared, 0u32)
    }

    pub fn store_packet(&self, prepared: &mut [u32], packet: u32) {
        self.store(HitLanes::<N>::fields_of(packet), prepared, 0u32);
    }

    /// Stores each lane's hit at its place.
    pub fn store_at(&self, prepared: &mut [u32], places: Words<N>) {
        let lane = places % words::<N>(lanes::count::<N>());
        let rows = (places - lane) * words::<N>(Hit::WORDS) + lane;
        self.scatter(HitLanes::<N>::fields_of(0u32), prepared, rows);
    }
}
