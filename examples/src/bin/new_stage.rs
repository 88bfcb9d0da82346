//! A new stage: the hits that lie within some distance of the beam.

use std::ops::Range;

use hitcube::interop::cubecl::{self, prelude::*};
use hitcube::interop::{Buffer, Compacted, EngineExt, Math, Rows, Work};
use hitcube::interop::{compact, lanes, launch_with_lanes};
use hitcube::{BackendChoice, Engine, Result, Stage, batches};

const BLOCK: u32 = 4096;

#[cube(launch_unchecked)]
fn flag<N: Size>(work: &Work, math: &Math, len: u32, limit: f32, xy: &[f32], flags: &mut [u32]) {
    let (team, mut block) = (work.team(), work.first());
    while block < work.items {
        let own = Rows::of_block(block, BLOCK, len);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let hit = lanes::rows::<N>(first, own.end);
            let x = lanes::gather::<f32, N>(xy, hit + hit);
            let y = lanes::gather::<f32, N>(xy, hit + hit + lanes::words::<N>(1));
            let is_near = math.norm_squared::<f32, N>(x, y).less_than(&lanes::floats::<N>(limit));
            lanes::scatter::<u32, N>(flags, hit, lanes::ones::<N>(is_near));
        }
        block = work.next(block);
    }
}

/// An engine, and the square of the distance.
struct Near(Engine, f32);

impl Stage for Near {
    const NAME: &'static str = "near";
    type Input = [[f32; 2]];
    type Output = Vec<usize>;
    type Batch = Range<usize>;
    type DeviceInput = (usize, Buffer<[f32; 2]>);
    type DeviceOutput = (usize, Compacted);

    fn engine(&self) -> &Engine {
        &self.0
    }
    fn batches(&self, hits: &[[f32; 2]]) -> Result<Vec<Range<usize>>> {
        Ok(batches::even(&self.0, 0..hits.len(), 1 << 20))
    }
    fn split(&self, _: &[[f32; 2]], batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
        batches::halves(batch)
    }
    fn upload(&self, hits: &[[f32; 2]], batch: &Range<usize>) -> Result<Self::DeviceInput> {
        Ok((batch.start, Buffer::from_slice(&self.0, &hits[batch.clone()])?))
    }
    fn process(&self, (start, xy): &Self::DeviceInput) -> Result<Self::DeviceOutput> {
        let (flags, len) = (Buffer::uninit(&self.0, xy.len())?, xy.len() as u32);
        let (blocks, math) = (len.div_ceil(BLOCK) as usize, self.0.math());
        // SAFETY: the kernel's rows stay below `len`, which both buffers have.
        unsafe {
            launch_with_lanes!(&self.0, blocks, flag(math, len, self.1, xy.arg(), flags.arg()))
        };
        Ok((*start, compact(&flags)?))
    }
    fn download(&self, (start, kept): &Self::DeviceOutput, output: &mut Vec<usize>) -> Result<()> {
        let count = kept.count.to_vec()?[0] as usize;
        kept.positions.read(|all| output.extend(all[..count].iter().map(|&at| start + at as usize)))
    }
    fn reference(&self, hits: &[[f32; 2]]) -> Result<Vec<usize>> {
        let is_near = |[x, y]: [f32; 2]| x * x + y * y < self.1;
        Ok((0..hits.len()).filter(|&hit| is_near(hits[hit])).collect())
    }
}

fn hits() -> Vec<[f32; 2]> {
    (0..10_000).map(|hit| [(hit % 100) as f32 / 10.0, (hit / 100) as f32 / 10.0]).collect()
}

fn main() -> Result<()> {
    let engine = hitcube::open(BackendChoice::Auto, &Default::default())?;
    println!("{} hits are near", Near(engine, 25.0).run(&hits())?.len());
    Ok(())
}

#[test]
fn every_backend_keeps_the_same_hits() -> Result<()> {
    for (backend, kept) in hitcube::testing::check(|it| Ok(Near(it.clone(), 0.1)), &hits())? {
        insta::assert_snapshot!(format!("near@{backend}"), format!("{kept:?}"));
    }
    Ok(())
}
