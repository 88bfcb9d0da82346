//! Adds normals and shape features to a point cloud: `cloud_file tile.laz features.laz`.

use hitcube::tensor::{CloudFile, Config, Tensor};
use hitcube::{BackendChoice, EngineOptions, Stage};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    let [input, output] = &paths[..] else { return Err("usage: cloud_file INPUT OUTPUT".into()) };

    let cloud = CloudFile::read(input)?;
    let engine = hitcube::open(BackendChoice::Auto, &EngineOptions::default())?;
    let features = Tensor::new(&engine, &Config::default())?.run(&cloud.points(&[])?)?;
    for warning in cloud.write(output, &features)? {
        eprintln!("warning: {warning}");
    }
    println!("{} points, radius {}", features.len(), features.radius());
    Ok(())
}
