//! The finder's hits from the anchors of mini-doublets.

use std::collections::BTreeMap;

use hitcube_core::Result;
use hitcube_doublets::Pairs;

use super::helix::square;
use crate::kernels::{ModulePlane, Rectangle};
use crate::{Events, Measurements, Plane};

/// The anchors of the `pairs`, each once, in the order of the `input`.
pub fn select_anchors(
    input: &Events,
    pairs: &Pairs,
    modules: &[ModulePlane],
    layers: &[Rectangle],
) -> Result<Measurements> {
    let (mut starts, mut on_layers, mut planes, mut ids) =
        (vec![0], Vec::new(), Vec::new(), Vec::new());
    let mut columns: [Vec<f32>; 3] = Default::default();
    for (position, event) in input.iter().enumerate() {
        let anchors: BTreeMap<u32, usize> =
            pairs.of_event(position).map(|pair| (pair.anchor(), pair.module())).collect();
        for (id, module) in anchors {
            let [x, y, z] = [event.x(), event.y(), event.z()].map(|axis| axis[id as usize]);
            columns.iter_mut().zip([x, y, z]).for_each(|(column, value)| column.push(value));
            on_layers.push(nearest_layer(layers, (square(x) + square(y)).sqrt(), z));
            planes.push(plane_of(&modules[module], z));
            ids.push(id);
        }
        starts.push(ids.len());
    }
    let mut anchors = Measurements::from(Events::from_columns(starts, on_layers, columns)?)
        .with_planes(planes)?;
    anchors.ids = Some(ids.into());
    Ok(anchors)
}

fn nearest_layer(layers: &[Rectangle], r: f32, z: f32) -> u32 {
    // Inside a rectangle this is negative, so that of two that overlap the deeper wins.
    let distance =
        |it: &Rectangle| (it.least_r - r).max(r - it.most_r).max(it.least_z - z).max(z - it.most_z);
    let nearer = |best: (u32, f32), other: (u32, f32)| if other.1 < best.1 { other } else { best };
    (0..).zip(layers.iter().map(distance)).fold((0, 1e9), nearer).0
}

fn plane_of(module: &ModulePlane, z: f32) -> Plane {
    let ModulePlane { cos, sin, outward, upward, sigma_u, sigma_v, .. } = *module;
    let outward = if z < 0.0 { -outward } else { outward };
    Plane::new([[-sin, cos, 0.0], [outward * cos, outward * sin, upward]], [sigma_u, sigma_v])
}
