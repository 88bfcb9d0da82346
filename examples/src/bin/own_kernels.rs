//! Kernels of one's own before and after `tensor`. The cloud never passes through the host.

use hitcube::interop::cubecl::{self, prelude::*};
use hitcube::interop::{Buffer, EngineExt, compact};
use hitcube::tensor::{Config, Field, Tensor};
use hitcube::{BackendChoice, EngineOptions, Stage};

const SIDE: u32 = 200;

/// A square of points one unit apart, whose left half is level and whose right half is a slope.
#[cube(launch)]
fn make_terrain(points: usize, x: &mut [f32], y: &mut [f32], z: &mut [f32]) {
    for point in range_stepped(ABSOLUTE_POS, points, CUBE_COUNT * CUBE_DIM as usize) {
        let (column, row) = (point as u32 % SIDE, point as u32 / SIDE);
        x[point] = f32::cast_from(column);
        y[point] = f32::cast_from(row);
        z[point] = f32::cast_from(max(column, SIDE / 2));
    }
}

#[cube(launch)]
fn flag_steep(points: usize, verticality: &[f32], flags: &mut [u32]) {
    for point in range_stepped(ABSOLUTE_POS, points, CUBE_COUNT * CUBE_DIM as usize) {
        flags[point] = u32::cast_from(verticality[point] > 0.25);
    }
}

fn main() -> hitcube::Result<()> {
    let engine = hitcube::open(BackendChoice::Auto, &EngineOptions::default())?;
    let mut config = Config::default();
    (config.radius, config.fields) = (Some(1.5), vec![Field::Verticality]);
    let stage = Tensor::new(&engine, &config)?;
    let (client, points) = (engine.client(), (SIDE * SIDE) as usize);
    // On the CPU a unit is a thread.
    let (cubes, units) =
        (CubeCount::new_1d(64), CubeDim::new_1d(engine.threads().unwrap_or(64) as u32));

    let column = || Buffer::<f32>::uninit(&engine, points);
    let (x, y, z) = (column()?, column()?, column()?);
    make_terrain::launch(client, cubes.clone(), units, points, x.arg(), y.arg(), z.arg());

    let features = stage.process(&stage.adopt([&x, &y, &z])?)?;

    let (verticality, flags) =
        (features.column::<f32>("verticality")?, Buffer::uninit(&engine, points)?);
    flag_steep::launch(client, cubes, units, points, verticality.arg(), flags.arg());
    let steep = compact(&flags)?.count.to_vec()?[0];

    let moved = engine.transfers();
    println!("{steep} of {points} points are steep");
    println!(
        "{} bytes went to {}, and {} came back",
        moved.uploaded,
        engine.device(),
        moved.downloaded
    );
    assert_eq!(steep, SIDE * (SIDE / 2 - 1));
    Ok(())
}
