//! Which layer follows which, from helices that leave the beam line.

use hitcube_core::maths::trigonometry::host::{asin, sin_cos};

use super::Layer;
use crate::constants::EDGE;

/// The steps in pseudorapidity on each side of 0, and the exponential of one step, which is 0.01.
const ETA_STEPS: usize = 450;
const ETA_FACTOR: f64 = 1.010_050_167_084_168;

/// Where a helix meets a layer: after an arc, and at a z or, on a disk, an r.
#[derive(Debug, Clone, Copy)]
pub struct Crossing {
    pub layer: usize,
    pub along: f32,
    arc: f32,
    /// How far that is inside the layer's range, in margins.
    depth: f32,
}

/// Hands `visit` the crossings, in order, of the first half turn of many helices of curvature `k`
/// from up to `reach` along the beam. Each comes three times: with the layers' ranges as they are,
/// and with a margin less and more.
pub fn sweep(layers: &[Layer], reach: f32, k: f32, mut visit: impl FnMut(&[Crossing])) {
    let to_barrel = |layer: &Layer| 2.0 / k * asin((k * layer.position / 2.0).min(1.0));
    let barrel_arcs: Vec<f32> = layers.iter().map(to_barrel).collect();
    let growths = std::iter::successors(Some(ETA_FACTOR.sqrt()), |it| Some(it * ETA_FACTOR));
    let slopes = growths.take(ETA_STEPS).map(|it| ((it - 1.0 / it) / 2.0) as f32);
    let mut crossings = Vec::new();
    for t in slopes.flat_map(|t| [t, -t]) {
        for z0 in [-1.0, -0.5, 0.0, 0.5, 1.0].map(|share| share * reach) {
            let cross = |(index, layer): (usize, &Layer)| {
                let (arc, along, margin) = if layer.is_barrel {
                    let arc = Some(barrel_arcs[index]).filter(|_| k * layer.position < 2.0)?;
                    (arc, z0 + t * arc, EDGE + layer.half * t.abs())
                } else {
                    let arc = Some((layer.position - z0) / t)
                        .filter(|&it| it > 0.0 && k * it < std::f32::consts::PI)?;
                    (arc, 2.0 / k * sin_cos(k * arc / 2.0).0, EDGE + layer.half / t.abs())
                };
                let depth = (along - layer.low).min(layer.high - along) / margin;
                (depth > -1.0).then_some(Crossing { layer: index, along, arc, depth })
            };
            crossings.clear();
            crossings.extend(layers.iter().enumerate().filter_map(cross));
            crossings.sort_by(|a, b| a.arc.total_cmp(&b.arc));
            visit(&crossings);
            for least in [0.0, 1.0] {
                let before = crossings.len();
                crossings.retain(|it| it.depth > least);
                if crossings.len() < before {
                    visit(&crossings);
                }
            }
        }
    }
}
