//! The doublets stage on the geometry of CMS, against the original program's pairs.

use std::collections::HashMap;

use hitcube::doublets::{Config, Doublets, Event, Events, Field, Geometry, Module, Placement};
use hitcube::{BackendChoice, Stage};
use hitcube_io::doublets::{EventReader, read_geometry};

use super::checked_run;
use crate::expected::expected_rows;
use crate::{OnBackend, Once, data_folder, named, open};

pub const ON_BACKEND: &[OnBackend] =
    named![every_event_gives_the_pairs_of_the_original, a_published_pair_is_reproduced];
pub const ONCE: &[Once] = named![the_geometry_has_its_known_modules, a_cut_geometry_file_is_named];

fn geometry() -> Geometry {
    read_geometry(data_folder().unwrap().join("doublets/geometry"), &Default::default()).unwrap().0
}

/// How far the original's own rounding may move `dphichange`.
fn tolerance(module: &Module) -> f64 {
    match (module.placement, module.pixel) {
        (Placement::Flat, _) => 1e-5,
        (Placement::Tilted, _) => 1e-3,
        (_, Some(_)) => 3e-3,
        (_, None) => 1e-2,
    }
}

fn every_event_gives_the_pairs_of_the_original(backend: BackendChoice) {
    let (engine, geometry) = (open(backend), geometry());
    for name in ["gun", "pu10", "jets", "pu200"] {
        let folder = data_folder().unwrap().join("doublets/events").join(name);
        let record = EventReader::new(&[folder], None, &Default::default())
            .unwrap()
            .next()
            .unwrap()
            .unwrap();
        let (event, events) = (record.hits.event(), Events::from_iter([record.hits.event()]));
        let module_of =
            |hit: u32| &geometry.modules()[geometry.find(event.sensor()[hit as usize]).unwrap().0];
        for (pt_cut, cut, original_tilt) in
            [(0.8, "08", true), (0.8, "08", false), (0.6, "06", true), (0.6, "06", false)]
        {
            let mut rows = expected_rows(&format!("doublets/events/{name}/md_pt{cut}.csv.gz"));
            if !original_tilt {
                rows.retain(|row| module_of(row["lower"] as u32).placement != Placement::Tilted);
                rows.extend(expected_rows(&format!(
                    "doublets/events/{name}/tiltfix_pt{cut}.csv.gz"
                )));
            }
            let mut unmatched: HashMap<_, _> =
                rows.iter().map(|row| ((row["lower"] as u32, row["upper"] as u32), row)).collect();
            let mut config = Config::default();
            (config.pt_cut, config.original_tilt, config.fields) =
                (pt_cut, original_tilt, Field::ALL.to_vec());
            let pairs = checked_run(&Doublets::new(&engine, &config, &geometry).unwrap(), &events);

            let mut flipped = 0;
            for pair in pairs.iter() {
                let row = unmatched
                    .remove(&(pair.lower(), pair.upper()))
                    .unwrap_or_else(|| panic!("{name}: {pair:?} is not even a near miss"));
                let margin = tolerance(module_of(pair.lower()));
                flipped += usize::from(row["pass"] == 0.0);
                assert!(
                    row["pass"] == 1.0 || row["margin_rad"].abs() < margin,
                    "{name}: {pair:?} is extra"
                );
                for (column, values) in
                    pairs.columns().filter(|(column, _)| row.contains_key(*column))
                {
                    let allowed = match column {
                        "dphi" | "noshift_dphi" => 1e-5,
                        "dphichange" | "noshift_dphichange" => margin,
                        // What 1e-5 in dphi comes to at a radius of 100 cm.
                        "shifted_x" | "shifted_y" => 1e-3,
                        _ => 1e-4,
                    };
                    let error = (f64::from(values[pair.row()]) - row[column]).abs();
                    assert!(error <= allowed, "{name}: {column} of {pair:?} is off by {error}");
                }
            }
            for (hits, row) in unmatched.iter().filter(|(_, row)| row["pass"] == 1.0) {
                flipped += 1;
                assert!(
                    row["margin_rad"] < tolerance(module_of(hits.0)),
                    "{name}: {hits:?} is missing"
                );
            }
            println!(
                "{name} at {pt_cut}, original tilt {original_tilt}: {} pairs, {flipped} differ",
                pairs.len()
            );
            if (name, cut, original_tilt) == ("jets", "08", true) {
                assert_eq!(pairs.len(), 3104, "the original keeps 2581");
            }
        }
    }
}

/// The pair that is printed in CMSSW's pull request 49206. It fails at 0.8 GeV.
fn a_published_pair_is_reproduced(backend: BackendChoice) {
    let event = Event::new(
        &[437_783_561, 437_783_562],
        &[19.8826, 19.67],
        &[14.5303, 14.4307],
        &[27.6442, 27.5069],
    )
    .unwrap();
    let pairs_at = |pt_cut| {
        let mut config = Config::default();
        (config.pt_cut, config.original_tilt, config.fields) = (pt_cut, true, vec![Field::Shifted]);
        Doublets::new(&open(backend), &config, &geometry())
            .unwrap()
            .run(&Events::from_iter([event]))
            .unwrap()
    };
    assert!(pairs_at(0.8).is_empty());
    let pairs = pairs_at(0.6);
    for (name, value, within) in
        [("shifted_x", 19.8295, 1e-4), ("shifted_y", 14.4996, 1e-4), ("dphichange", -0.225, 1e-3)]
    {
        assert!((pairs.column(name).unwrap()[0] - value).abs() < within, "{name}");
    }
}

fn the_geometry_has_its_known_modules() {
    let geometry = geometry();
    let count = |placement, has_pixels| {
        geometry
            .modules()
            .iter()
            .filter(|it| (it.placement, it.pixel.is_some()) == (placement, has_pixels))
            .count()
    };
    let kinds = [Placement::Flat, Placement::Tilted, Placement::Endcap]
        .map(|placement| [count(placement, true), count(placement, false)]);
    assert_eq!(kinds, [[952, 4416], [1920, 0], [2720, 3192]]);
    assert!(geometry.modules().is_sorted_by_key(|module| module.lower));

    let orientations =
        std::fs::read(data_folder().unwrap().join("doublets/geometry/endcap_orientation.bin"))
            .unwrap();
    for record in orientations.as_chunks::<4>().0.as_chunks::<3>().0 {
        let module = geometry.modules()[geometry.find(u32::from_le_bytes(record[0])).unwrap().0];
        assert!(
            (module.phi - f64::from(f32::from_le_bytes(record[2]))).cos() > 1.0 - 1e-10,
            "{module:?}"
        );
    }
}

fn a_cut_geometry_file_is_named() {
    let files = [
        ("sensor_centroids.bin", 20),
        ("tilted_barrel_orientation.bin", 12),
        ("endcap_orientation.bin", 12),
    ];
    for (damaged, record) in files {
        let whole = |name: &str| {
            std::fs::read(data_folder().unwrap().join("doublets/geometry").join(name)).unwrap()
        };
        let length = whole(damaged).len();
        for kept in [0, length - 1, length - record, length / 2] {
            let folder = tempfile::tempdir().unwrap();
            for (name, _) in files {
                let bytes = whole(name);
                std::fs::write(
                    folder.path().join(name),
                    &bytes[..if name == damaged { kept } else { bytes.len() }],
                )
                .unwrap();
            }
            let message =
                read_geometry(folder.path(), &Default::default()).unwrap_err().to_string();
            assert!(message.contains(damaged) && message.contains("truncated"), "{message}");
        }
    }
}
