//! Slices in and tracks out. It runs on the devices that its arguments name, or on the best one.

use hitcube::triplets::{Config, Detector, Event, Events, Triplets};
use hitcube::{EngineOptions, Pool, Schedule};

fn main() -> hitcube::Result<()> {
    let mut names: Vec<String> = std::env::args().skip(1).collect();
    if names.is_empty() {
        names.push("auto".into());
    }
    let pool = Pool::new(hitcube::open_all(names, &EngineOptions::default())?, Schedule::Free)?;
    let telescope = Detector::new(vec![100.0, 120.0, 140.0, 160.0], 1)?;
    let finder = pool.build(|engine| Triplets::new(engine, &Config::default(), &telescope))?;

    // Each event has one particle from the origin, with a hit on each of the four planes.
    let (z, mut events) = (telescope.module_z(), Events::new());
    let slopes = [0.05, 0.1, 0.15];
    for slope in slopes {
        let x: Vec<f32> = z.iter().map(|z| slope * z).collect();
        let y: Vec<f32> = z.iter().map(|z| 0.05 * z).collect();
        events.push(Event::new(&[0, 1, 2, 3], &x, &y, z)?);
    }

    let tracks = finder.run(&events)?;
    for track in tracks.iter() {
        println!("event {}: hits {:?}, slope {:.3}", track.event(), track.hits(), track.beam().tx);
        assert!((track.beam().tx - slopes[track.event()]).abs() < 1e-5);
    }
    assert_eq!(tracks.len(), slopes.len());
    Ok(())
}
