//! Whether a pair is selected, by products and sums alone.

use cubecl::prelude::*;
use hitcube_core::lanes::{Floats, Mask, floats};
use hitcube_core::maths::Math;

use super::hits::Hits;
use super::module::Modules;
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
    CutsLaunch::new(
        config.inward_window as f32,
        config.endcap_z_window as f32,
        config.luminous_half_length as f32,
    )
}

/// Whether the angle with this cross and dot product is below the threshold of a barrel pair.
/// It holds for a threshold of up to half a turn, and fails if both products are 0.
#[cube]
fn is_narrow<N: Size>(
    math: &Math,
    sets_bend: Hits<N>,
    cross: Floats<N>,
    dot: Floats<N>,
) -> Mask<N> {
    math.mul::<f32, N>(cross.abs(), sets_bend.cosine_or_radius)
        .less_than(&math.mul::<f32, N>(dot, sets_bend.opening))
}

#[cube]
impl Cuts {
    /// The lanes in which the pair is selected. All lanes have one module, of the given form.
    pub fn pass<N: Size>(
        &self,
        math: &Math,
        module: Modules<N>,
        lower: Hits<N>,
        upper: Hits<N>,
        #[comptime] form: u32,
    ) -> Mask<N> {
        let stays = if comptime![form & UPPER_STAYS != 0] { upper } else { lower };
        let slides = if comptime![form & UPPER_STAYS != 0] { lower } else { upper };
        // The chord, from the hit that stays to the other, or to where that slides.
        let along = slides.a - stays.a;
        let height = if comptime![form == 0] { upper.b - lower.b } else { stays.height };
        let cross = math.cross::<f32, N>(stays.a, stays.b, along, height);
        let dot = math.dot::<f32, N>(stays.a, stays.b, along, height);
        let dz = lower.z - upper.z;

        if comptime![form & ENDCAP != 0] {
            let depth = select_many(module.have(HAS_PIXELS), module.step, dz).abs();
            let square = math.mul::<f32, N>(stays.cosine_or_radius, stays.cosine_or_radius);
            let run = math.mul::<f32, N>(depth, square + dot);
            let bend = lower.opening + upper.opening;
            self.points_back::<N>(math, module, cross.abs(), run, bend, lower.z.abs() + depth)
                .vec_and(
                    (lower.cosine_or_radius - upper.cosine_or_radius)
                        .abs()
                        .less_than(&module.window),
                )
                .vec_and(dz.abs().less_than(&floats::<N>(self.endcap_z_window)))
        } else {
            let is_outward = math.mul::<f32, N>(dz, lower.z).less_equal(&floats::<N>(0.0));
            let is_near = dz
                .abs()
                .less_than(&module.window)
                .vec_and(is_outward.or(dz.abs().less_equal(&floats::<N>(self.inward_window))));
            let mut sets_bend = lower;
            sets_bend.opening += upper.opening;
            sets_bend.cosine_or_radius += upper.cosine_or_radius;
            if comptime![form == 0] {
                is_near.vec_and(is_narrow::<N>(math, sets_bend, cross, dot))
            } else {
                // The angle is taken at the end of the chord that is nearer the beam, which is
                // the one with the greater dot product.
                let from_far_end = -dot - math.norm_squared::<f32, N>(along, height);
                let outward_dot = select_many(dot.greater_than(&from_far_end), dot, from_far_end);
                let passed = is_near.vec_and(is_narrow::<N>(math, sets_bend, cross, outward_dot));
                if comptime![form & PIXEL_SLIDES != 0] {
                    let slid_b = stays.b + height;
                    let slide_cross = math.mul::<f32, N>(slides.a, slid_b - slides.b);
                    let slide_dot = math.dot::<f32, N>(slides.a, slides.b, slides.a, slid_b);
                    passed.vec_and(is_narrow::<N>(math, sets_bend, slide_cross, slide_dot))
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
        math: &Math,
        module: Modules<N>,
        rise: Floats<N>,
        run: Floats<N>,
        bend: Floats<N>,
        reach: Floats<N>,
    ) -> Mask<N> {
        let excess = math.cross::<f32, N>(rise, run, bend, reach);
        let smeared = math.scale::<f32, N>(rise, self.luminous_half_length);
        let room = math.dot::<f32, N>(
            module.allowance_squared,
            smeared,
            math.mul::<f32, N>(run, run),
            smeared,
        );
        math.mul::<f32, N>(excess, excess.abs())
            .less_equal(&room)
            .vec_and(run.greater_than(&floats::<N>(0.0)))
    }
}
