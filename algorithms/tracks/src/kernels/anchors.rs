//! Makes the finder's hits of the anchors of mini-doublets.

use hitcube_core::maths::trigonometry::host::sin_cos;
use hitcube_core::prelude::*;
use hitcube_core::views::View;
use hitcube_doublets::{DevicePairs, Doublets, Module, Placement, Side};
use hitcube_fit::{Shape, Tracker};
use hitcube_primitives::{
    DeviceHits, Plane, Segments, SegmentsInternals, compact, exclusive_scan, gather, zeros,
};

/// The pitch of pixels and strips across their length, in cm.
const PITCH: f64 = 0.01;

/// The plane of a module at positive z. At negative z, v has the opposite component along the radius.
#[record]
pub struct ModulePlane {
    pub cos: f32,
    pub sin: f32,
    /// The components of v along the radius and along z.
    pub outward: f32,
    pub upward: f32,
    pub sigma_u: f32,
    pub sigma_v: f32,
    pub anchor_is_upper: u32,
}

/// The rectangle in r and z that a layer's sensors fill.
#[record]
pub struct Rectangle {
    pub least_r: f32,
    pub most_r: f32,
    pub least_z: f32,
    pub most_z: f32,
}

/// What the pairs say of a hit.
#[record]
struct Mark {
    is_anchor: u32,
    module: u32,
    /// Its position in its event.
    id: u32,
}

/// The layout of a [`Plane`].
#[record(lanes)]
struct PlaneWords {
    ux: f32,
    uy: f32,
    uz: f32,
    sigma_u: f32,
    vx: f32,
    vy: f32,
    vz: f32,
    sigma_v: f32,
}

#[derive(Debug, Clone)]
pub struct AnchorTables {
    pub modules: std::sync::Arc<[ModulePlane]>,
    pub layers: Vec<Rectangle>,
    /// The modules, and then the layers.
    on_device: Buffer<u32>,
}

impl AnchorTables {
    pub fn new(doublets: &Doublets, tracker: &Tracker) -> Result<Self> {
        let config = doublets.config();
        let plane = |module: &Module| {
            let ((sin, cos), (lean, upright)) =
                (sin_cos(module.phi as f32), sin_cos(module.tilt.abs() as f32));
            let [outward, upward] = match module.placement {
                Placement::Tilted => [-lean, upright],
                Placement::Endcap => [1.0, 0.0],
                _ => [0.0, 1.0],
            };
            let length = if module.pixel.is_some() {
                config.pixel_length
            } else {
                2.0 * config.strip_half_length
            };
            let [sigma_u, sigma_v] =
                [PITCH, length.max(PITCH)].map(|it| (it / 12f64.sqrt()) as f32);
            let anchor_is_upper = (module.pixel == Some(Side::Upper)).into();
            ModulePlane { cos, sin, outward, upward, sigma_u, sigma_v, anchor_is_upper }
        };
        let modules: Vec<ModulePlane> = doublets.geometry().modules().iter().map(plane).collect();
        let layers = tracker.layers().iter().map(|layer| {
            let it = layer.surface;
            let (across, along) =
                ([it.position - it.half_depth, it.position + it.half_depth], it.range);
            let [r, z] = if it.shape == Shape::Barrel { [across, along] } else { [along, across] };
            Rectangle {
                least_r: r[0] as f32,
                most_r: r[1] as f32,
                least_z: z[0] as f32,
                most_z: z[1] as f32,
            }
        });
        let layers: Vec<Rectangle> = layers.collect();
        let words = [bytemuck::cast_slice(&modules), bytemuck::cast_slice(&layers)].concat();
        let on_device = Buffer::from_vec(hitcube_core::Stage::engine(doublets), words)?;
        Ok(Self { modules: modules.into(), layers, on_device })
    }
}

/// The anchors of the `pairs` among `hits`. The host reads only how many each event has.
pub fn select_anchors(
    engine: &Engine,
    tables: &AnchorTables,
    hits: &DeviceHits,
    pairs: &DevicePairs,
) -> Result<DeviceHits> {
    let (events, block) = (hits.events(), engine.tuning().medium_block);
    let (marks, modules) =
        (zeros(engine, Mark::WORDS as usize * events.rows())?, tables.modules.len() as u32);
    // SAFETY: rows stay below the number of pairs. A module and a hit are each held to their table.
    unsafe {
        MarkAnchors {
            block_length: block as u32,
            count: pairs.len() as u32,
            events: events.count() as u32,
            hit_count: events.rows() as u32,
            modules,
            hit_starts: events.starts().arg(),
            pair_starts: pairs.event_starts()?.arg(),
            module: pairs.column::<u32>("module")?.arg(),
            lower: pairs.column::<u32>("lower")?.arg(),
            upper: pairs.column::<u32>("upper")?.arg(),
            tables: tables.on_device.arg(),
            marks: marks.arg(),
        }
        .launch(engine, pairs.len().div_ceil(block));
    }
    let marked = |word: usize| {
        View::strided(&marks, word * events.rows(), 1, events.rows()).to_buffer::<u32>(engine)
    };
    let flags = marked(word_of!(Mark, is_anchor))?;
    let rows = compact(&flags)?.positions;
    let starts = gather(&exclusive_scan(&flags)?, events.starts(), events.count() + 1)?.to_vec()?;
    let anchors = Segments::new(engine, starts)?;
    let count = anchors.rows();
    let [x, y, z] = hits.position().map(|axis| gather(axis, &rows, count));
    let (x, y, z) = (x?, y?, z?);
    let (layer, planes) = (Buffer::uninit(engine, count)?, Buffer::<Plane>::uninit(engine, count)?);
    // SAFETY: rows stay below `count`, and a module is held to its table.
    unsafe {
        DescribeAnchors {
            block_length: block as u32,
            count: count as u32,
            modules,
            layers: tables.layers.len() as u32,
            of_anchors: gather(&marked(word_of!(Mark, module))?, &rows, count)?.arg(),
            x: x.arg(),
            y: y.arg(),
            z: z.arg(),
            tables: tables.on_device.arg(),
            layer: layer.arg(),
            planes: planes.cast::<u32>().arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    let ids = gather(&marked(word_of!(Mark, id))?, &rows, count)?;
    let described =
        DeviceHits::new(&anchors, &layer, [&x, &y, &z])?.starting_at(hits.first_event());
    described.with_planes(&planes)?.with_ids(&ids)
}

/// Reads the pairs, and writes a [`Mark`] for each one's anchor to `marks`.
#[kernel]
fn mark_anchors_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    count: u32,
    events: u32,
    hit_count: u32,
    modules: u32,
    hit_starts: &[u32],
    pair_starts: &[u32],
    module: &[u32],
    lower: &[u32],
    upper: &[u32],
    tables: &[u32],
    marks: &mut [Atomic<u32>],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let module = min(lanes::gather::<u32, N>(module, rows), words::<N>(modules - 1));
            let is_upper = ModulePlane::rows(0u32)
                .anchor_is_upper
                .gather::<N>(tables, module)
                .greater_than(&words::<N>(0));
            let id = select_many(
                is_upper,
                lanes::gather::<u32, N>(upper, rows),
                lanes::gather::<u32, N>(lower, rows),
            );
            let start = lanes::gather::<u32, N>(
                hit_starts,
                Rows::segment_of::<N>(pair_starts, events, rows),
            );
            let hit = min(start + id, words::<N>(hit_count - 1));
            // Pairs that share an anchor store the same values.
            #[unroll]
            for lane in 0..N::value() {
                let (row, mark) = (hit.extract(lane), Mark::columns(0u32, hit_count));
                marks[mark.is_anchor.index(row) as usize].store(1);
                marks[mark.module.index(row) as usize].store(module.extract(lane));
                marks[mark.id.index(row) as usize].store(id.extract(lane));
            }
        }
        block = work.next_unshared(block);
    }
}

/// Reads the modules `of_anchors`, and their positions. Writes each one's nearest `layer`, and its `planes`.
#[kernel]
fn describe_anchors_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    count: u32,
    modules: u32,
    layers: u32,
    of_anchors: &[u32],
    x: &[f32],
    y: &[f32],
    z: &[f32],
    tables: &[u32],
    layer: &mut [u32],
    planes: &mut [u32],
) {
    let (team, module) = (work.team(), ModulePlane::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let z = math.number::<f32, N>(lanes::gather::<f32, N>(z, rows));
            let r = (z.with(lanes::gather::<f32, N>(x, rows)).square()
                + z.with(lanes::gather::<f32, N>(y, rows)).square())
            .sqrt();
            let mut least = z.constant(1e9f64);
            let mut nearest = words::<N>(0);
            for number in 0..layers {
                let it = Rectangle::rows(modules * ModulePlane::WORDS).get(tables, number);
                // Inside a rectangle this is negative, so that of two that overlap the deeper wins.
                let distance = (-r + it.least_r)
                    .at_least(r - it.most_r)
                    .at_least(-z + it.least_z)
                    .at_least(z - it.most_z);
                nearest = select_many(distance.less_than(least), words::<N>(number), nearest);
                least = distance.at_most(least);
            }
            lanes::scatter::<u32, N>(layer, rows, nearest);

            let own_module =
                min(lanes::gather::<u32, N>(of_anchors, rows), words::<N>(modules - 1));
            let (cos, sin) = (
                z.with(module.cos.gather::<N>(tables, own_module)),
                z.with(module.sin.gather::<N>(tables, own_module)),
            );
            let outward = z.with(module.outward.gather::<N>(tables, own_module));
            let outward = z.less_than(0.0f32).select(-outward, outward);
            let plane = PlaneWordsLanes::<N> {
                ux: -sin,
                uy: cos,
                uz: z.constant(0.0f64),
                sigma_u: z.with(module.sigma_u.gather::<N>(tables, own_module)),
                vx: outward * cos,
                vy: outward * sin,
                vz: z.with(module.upward.gather::<N>(tables, own_module)),
                sigma_v: z.with(module.sigma_v.gather::<N>(tables, own_module)),
            };
            plane.scatter(PlaneWords::rows(0u32), planes, rows);
        }
        block = work.next_unshared(block);
    }
}
