//! Whether a pair is selected, by products and sums alone.

use hitcube_core::prelude::*;

use super::hits::{HitLanes, Threshold};
use super::tables::Modules;
use crate::Config;
use crate::data::terms::{ENDCAP, HAS_PIXELS, PIXEL_SLIDES, TILTED, UPPER_STAYS};

/// The flags that choose the form of the test.
pub const FORM_FLAGS: u32 = TILTED | ENDCAP | UPPER_STAYS | PIXEL_SLIDES;
/// Each form gets a loop of its own.
pub const FORMS: [u32; 7] = [
    0,
    TILTED,
    TILTED | UPPER_STAYS,
    TILTED | PIXEL_SLIDES,
    TILTED | PIXEL_SLIDES | UPPER_STAYS,
    ENDCAP,
    ENDCAP | UPPER_STAYS,
];

/// The cuts that are the same for all modules.
#[derive(CubeType, CubeLaunch)]
pub struct Cuts {
    inward_window: f32,
    endcap_z_window: f32,
    luminous_half_length: f32,
}

pub fn cuts(config: &Config) -> CutsLaunch {
    CutsLaunch {
        inward_window: config.inward_window as f32,
        endcap_z_window: config.endcap_z_window as f32,
        luminous_half_length: config.luminous_half_length as f32,
    }
}

/// Whether the angle with this cross and dot product is below the threshold of a barrel pair.
/// It holds for a threshold of up to half a turn, and fails if both products are 0.
#[cube]
fn is_narrow<N: Size>(
    threshold: Threshold<N>,
    cross: Number<f32, N>,
    dot: Number<f32, N>,
) -> Mask<N> {
    (cross.abs() * threshold.cos).less_than(dot * threshold.sin)
}

#[cube]
impl Cuts {
    /// The lanes in which the pair is selected. All lanes have one module, of the given form.
    pub fn pass<N: Size>(
        &self,
        module: Modules<N>,
        lower: HitLanes<N>,
        upper: HitLanes<N>,
        #[comptime] form: u32,
    ) -> Mask<N> {
        let stays = if comptime![form & UPPER_STAYS != 0] { upper } else { lower };
        let slides = if comptime![form & UPPER_STAYS != 0] { lower } else { upper };
        // The chord, from the hit that stays to the other, or to where that slides.
        let chord = Vec2::<N> {
            x: slides.u - stays.u,
            y: if comptime![form == 0] { upper.v - lower.v } else { stays.chord_v },
        };
        let (cross, dot) = (stays.position().cross(chord), stays.position().dot(chord));
        let dz = lower.z - upper.z;

        if comptime![form & ENDCAP != 0] {
            let (lower_cut, upper_cut) = (lower.endcap_cut(), upper.endcap_cut());
            let depth = module.have(HAS_PIXELS).select(module.step, dz).abs();
            let run = depth * (stays.endcap_cut().radius.square() + dot);
            let bend = lower_cut.bend + upper_cut.bend;
            self.points_back::<N>(module, cross.abs(), run, bend, lower.z.abs() + depth)
                .vec_and((lower_cut.radius - upper_cut.radius).abs().less_than(module.window))
                .vec_and(dz.abs().less_than(self.endcap_z_window))
        } else {
            let is_outward = (dz * lower.z).less_equal(0.0f32);
            let is_near = dz
                .abs()
                .less_than(module.window)
                .vec_and(is_outward.or(dz.abs().less_equal(self.inward_window)));
            // One of the two is 0.
            let threshold = Threshold::<N> {
                sin: lower.threshold().sin + upper.threshold().sin,
                cos: lower.threshold().cos + upper.threshold().cos,
            };
            if comptime![form == 0] {
                is_near.vec_and(is_narrow::<N>(threshold, cross, dot))
            } else {
                // The angle is taken at the end of the chord that is nearer the beam, which is
                // the one with the greater dot product.
                let outward_dot = dot.at_least(-dot - chord.norm_squared());
                let passed = is_near.vec_and(is_narrow::<N>(threshold, cross, outward_dot));
                if comptime![form & PIXEL_SLIDES != 0] {
                    let slid_v = stays.v + chord.y;
                    let slide_cross = slides.u * (slid_v - slides.v);
                    let slide_dot = slides.u * slides.u + slides.v * slid_v;
                    passed.vec_and(is_narrow::<N>(threshold, slide_cross, slide_dot))
                } else {
                    passed
                }
            }
        }
    }

    /// With v = |dphi| / depth = `rise` / `run`, an endcap's cut is v × `reach` - `bend` <
    /// √(c² + L²v²), for the allowance c and the luminous half length L. Here it is squared,
    /// and freed of its quotients. A selected dphi is so small that its tangent stands for it.
    fn points_back<N: Size>(
        &self,
        module: Modules<N>,
        rise: Number<f32, N>,
        run: Number<f32, N>,
        bend: Number<f32, N>,
        reach: Number<f32, N>,
    ) -> Mask<N> {
        let excess = rise * reach - run * bend;
        let limit =
            module.allowance_squared * run.square() + (rise * self.luminous_half_length).square();
        (excess * excess.abs()).less_equal(limit).vec_and(run.greater_than(0.0f32))
    }
}
