//! The layout of a tracker on the device: one buffer of records that have four words each.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::helix::Real;
use crate::constants::NONE;
use crate::layout::{Layout, Plan};

/// Where a layer is.
#[record(packed, lanes)]
pub struct Extent {
    pub position: f32,
    pub half: f32,
    pub low: f32,
    pub high: f32,
}

/// What a layer is made of.
#[record(packed, lanes)]
pub struct Sensor {
    pub uu: f32,
    pub vv: f32,
    pub scattering: f32,
    pub is_barrel: u32,
}

/// A list of [`Successor`]s, with the barrels first; or one of [`SeedLink`]s, which count as barrels.
#[record(packed, lanes)]
pub struct Route {
    pub first: u32,
    pub barrels: u32,
    pub disks: u32,
    pub unused: u32,
}

/// An [`Extent`] whose half depth has the layer's number in its low bits.
#[record(packed, lanes)]
pub struct Successor {
    pub position: f32,
    pub half_and_layer: u32,
    pub low: f32,
    pub high: f32,
}

#[record(packed)]
pub struct SeedLink {
    pub layer: u32,
    pub low: f32,
    pub high: f32,
    pub unused: u32,
}

/// Bz, and Br over r, as shares of the central field.
#[record(packed, lanes)]
pub struct FieldNode {
    pub along: f32,
    pub outward: f32,
    pub unused: u32,
    pub also_unused: u32,
}

/// Where each kind of record starts. A layer's number is its place among each.
pub const EXTENTS: u32 = 0;
pub const SENSORS: u32 = 256;
/// All of a layer's outward successors.
pub const SEED_ROUTES: u32 = 512;
/// Four for each layer: outwards and inwards, each towards +z and towards -z.
pub const ROUTES: u32 = 768;
const LISTS: usize = ROUTES as usize + 4 * 256;

/// The numbers of a layout that kernels take as arguments.
#[derive(CubeType, CubeLaunch, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Setup {
    pub layers: u32,
    pub inverse_pt2: f32,
    pub mass2: f32,
    field_start: u32,
    field_first_z: f32,
    field_nodes_per_cm: f32,
    field_rows: u32,
    field_columns: u32,
}

/// Those of a [`Plan`].
#[derive(CubeType, CubeLaunch, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Cuts {
    /// The place of the first layer's [`Route`] of links.
    pub links: u32,
    pub curvature: f32,
    pub typical_curvature: f32,
    pub d0: f32,
    pub z_variance: f32,
    pub cut: f32,
    pub keep: u32,
    pub quality: f32,
    pub layers: u32,
}

/// The whole number below `place`, from 0 to `last`. NaN gives one of those.
#[cube]
pub fn whole<N: Size>(place: Real<N>, last: Words<N>) -> Words<N> {
    let held = place.at_least(0.0f32).at_most(1e9f32);
    min(Words::<N>::reinterpret(Vector::<i32, N>::cast_from(held.lanes)), last)
}

#[cube]
impl Setup {
    /// The node of the field that is nearest to a point.
    pub fn field<N: Size>(
        &self,
        math: &Math,
        tables: &[Quad],
        r: Real<N>,
        z: Real<N>,
    ) -> FieldNodeLanes<N> {
        let row = whole::<N>(
            (z - self.field_first_z) * self.field_nodes_per_cm + 0.5f32,
            words::<N>(self.field_rows - 1),
        );
        let column =
            whole::<N>(r * self.field_nodes_per_cm + 0.5f32, words::<N>(self.field_columns - 1));
        let node = words::<N>(self.field_start) + row * words::<N>(self.field_columns) + column;
        FieldNodeLanes::<N>::gather(math, tables, node)
    }
}

#[derive(Debug, Clone)]
pub struct Tables {
    pub records: Buffer<[u32; 4]>,
    field_start: u32,
    /// Where each pass has its routes of links.
    links: Vec<u32>,
}

impl Tables {
    pub fn new(engine: &Engine, layout: &Layout) -> Result<Self> {
        let mut records = vec![[0; 4]; LISTS];
        for (number, layer) in layout.layers.iter().enumerate() {
            let crate::layout::Layer { position, half, low, high, uu, vv, scattering, .. } = *layer;
            records[EXTENTS as usize + number] =
                bytemuck::cast(Extent { position, half, low, high });
            let sensor = Sensor { uu, vv, scattering, is_barrel: layer.is_barrel.into() };
            records[SENSORS as usize + number] = bytemuck::cast(sensor);
            records[SEED_ROUTES as usize + number] =
                add_route(&mut records, layout, layer.successors[0].iter().copied());
            for route in 0..4 {
                let ahead = layout.ahead_of(number, route >= 2, route % 2 == 1);
                records[ROUTES as usize + 4 * number + route] =
                    add_route(&mut records, layout, ahead);
            }
        }
        let mut links = Vec::new();
        for plan in &layout.plans {
            let routes = records.len();
            links.push(routes as u32);
            records.resize(routes + layout.layers.len(), [0; 4]);
            for (number, own) in plan.links.iter().enumerate() {
                let route = Route {
                    first: records.len() as u32,
                    barrels: own.len() as u32,
                    disks: 0,
                    unused: 0,
                };
                records[routes + number] = bytemuck::cast(route);
                let link = |it: &crate::layout::Link| SeedLink {
                    layer: it.layer as u32,
                    low: it.low,
                    high: it.high,
                    unused: NONE,
                };
                records.extend(own.iter().map(|it| bytemuck::cast::<_, [u32; 4]>(link(it))));
            }
        }
        let (field_start, nodes) = (records.len() as u32, &layout.tracker.field_grid().nodes);
        records.extend(nodes.iter().map(|node| [node[0].to_bits(), node[1].to_bits(), 0, 0]));
        Ok(Self { records: Buffer::from_vec(engine, records)?, field_start, links })
    }

    pub fn setup(&self, layout: &Layout) -> SetupLaunch {
        let grid = layout.tracker.field_grid();
        SetupLaunch::new(
            layout.layers.len() as u32,
            layout.inverse_pt2,
            layout.mass2,
            self.field_start,
            grid.first_z,
            grid.nodes_per_cm,
            grid.rows as u32,
            grid.columns as u32,
        )
    }

    pub fn cuts(&self, layout: &Layout, pass: usize) -> CutsLaunch {
        let Plan { curvature, d0, z_variance, cut, keep, quality, layers, .. } = layout.plans[pass];
        CutsLaunch::new(
            self.links[pass],
            curvature,
            layout.typical_curvature,
            d0,
            z_variance,
            cut,
            keep,
            quality,
            layers,
        )
    }
}

/// Adds the `successors`, and gives their [`Route`].
fn add_route(
    records: &mut Vec<[u32; 4]>,
    layout: &Layout,
    successors: impl Iterator<Item = usize>,
) -> [u32; 4] {
    let mut route = Route { first: records.len() as u32, barrels: 0, disks: 0, unused: 0 };
    for number in successors {
        let crate::layout::Layer { position, half, low, high, is_barrel, .. } =
            layout.layers[number];
        *if is_barrel { &mut route.barrels } else { &mut route.disks } += 1;
        records.push(bytemuck::cast(Successor {
            position,
            half_and_layer: half.to_bits() | number as u32,
            low,
            high,
        }));
    }
    bytemuck::cast(route)
}
