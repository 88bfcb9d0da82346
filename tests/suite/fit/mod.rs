//! The fit against its reference and against truth, on simulated and broken roads.

pub mod data;
pub mod pipeline;

use std::num::NonZeroUsize;

use hitcube::fit::{Candidates, Config, Detector, Fit, Fits, Hit, Layer, Precision, State, Status};
use hitcube::{BackendChoice, Compare, Engine, EngineOptions, MathMode, Stage};
use hitcube_truth::fit::{Roads, Score, Simulator, Truth};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{OnBackend, for_all, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    every_set_up_gives_unit_pulls,
    a_varying_field_is_needed_for_unit_pulls,
    many_tracks_keep_positive_covariances,
    ragged_lists_all_fit_in_any_order,
    ragged_lists_in_vacuum_keep_their_digits_and_have_unit_pulls,
    residuals_and_outliers_are_the_same_for_any_input_form_and_backend,
    short_roads_have_unit_pulls_at_both_ends,
    soft_helices_fit_up_to_steep_crossings,
    cells_and_lists_batches_and_backends_give_the_same_bits,
    each_failure_has_its_status_and_spares_the_other_roads,
    bad_indices_fail_their_own_road,
    cuts_keep_the_states,
    nonsense_gives_the_same_statuses_everywhere_and_no_stray_nan,
    double_precision_and_fast_maths_agree_with_the_reference,
];

type Change<T> = fn(&mut T);

/// The stage's fits, which must be the reference's within the documented tolerance.
pub fn checked_run(stage: &Fit, candidates: &Candidates) -> Fits {
    let fits = stage.run(candidates).unwrap();
    let comparison = fits.compare(&stage.reference(candidates).unwrap());
    assert!(comparison.agrees(), "{comparison:?}");
    fits
}

/// By Cholesky's factors.
pub fn is_positive_definite(state: &State) -> bool {
    let mut factors = [[0.0; 5]; 5];
    let elements = (0..5).flat_map(|row| (0..=row).map(move |column| (row, column)));
    elements.zip(state.covariance).all(|((row, column), element)| {
        let rest = element - (0..column).map(|k| factors[row][k] * factors[column][k]).sum::<f64>();
        factors[row][column] =
            if row == column { rest.sqrt() } else { rest / factors[column][column] };
        row != column || rest > 0.0
    })
}

fn tracks(simulator: &Simulator, count: u64) -> (Vec<Vec<Hit>>, Vec<Truth>) {
    (0..count).map(|number| simulator.track(number)).unzip()
}

fn stage(engine: &Engine, simulator: &Simulator) -> Fit {
    Fit::new(engine, &simulator.config, &simulator.detector).unwrap()
}

fn changed(change: impl FnOnce(&mut Simulator)) -> Simulator {
    let mut simulator = Simulator::default();
    change(&mut simulator);
    simulator
}

fn sixteen_layers() -> Detector {
    Detector::new((1..=16).map(|layer| Layer::new(3.0 * f64::from(layer), 0.004)).collect(), None)
        .unwrap()
}

fn every_set_up_gives_unit_pulls(backend: BackendChoice) {
    let engine = open(backend);
    let set_ups: [(&str, Change<Simulator>); 8] = [
        ("the default", |_| ()),
        ("a varying field", |it| it.config.field_polynomial = Some(Simulator::short_solenoid())),
        ("zero field", |it| it.config.bz = 0.0),
        ("correlated errors", |it| it.correlation = 0.8),
        ("the other sign, in vacuum", |it| {
            (it.config.bz, it.config.material, it.correlation) = (2.0, false, -0.6)
        }),
        ("protons", |it| (it.config.mass, it.pt) = (0.938, [0.5, 3.0])),
        ("a beam off the axis", |it| it.config.beam = [0.3, -0.2]),
        ("sixteen layers", |it| (it.detector, it.pt) = (sixteen_layers(), [0.2, 20.0])),
    ];
    for (name, change) in set_ups {
        let simulator = changed(change);
        let (lists, truths) = tracks(&simulator, 4000);
        let fits = checked_run(&stage(&engine, &simulator), &Candidates::from_lists(lists));
        let spreads: Vec<_> = Score::new(&fits, &truths).spreads().collect();
        assert_eq!(spreads.len(), if simulator.config.bz == 0.0 { 10 } else { 12 });
        for (pull, it) in spreads {
            println!("{name}: {pull} {:.3} {:.3}", it.mean, it.width);
            assert!(
                it.count > 3990 && it.mean.abs() < 0.1 && (0.9..1.1).contains(&it.width),
                "{name}: {pull} has {it:?}"
            );
        }
    }
}

/// In vacuum nothing hides the field's shape, so this tests each kick and its sign. The outer
/// state is left out: it comes from the pass before the last, whose own error shows in vacuum.
fn a_varying_field_is_needed_for_unit_pulls(backend: BackendChoice) {
    let simulator = changed(|it| {
        (it.config.field_polynomial, it.config.material, it.pt) =
            (Some(Simulator::short_solenoid()), false, [0.5, 5.0])
    });
    let (lists, truths) = tracks(&simulator, 2000);
    let widest = |simulator: &Simulator| {
        let fits =
            checked_run(&stage(&open(backend), simulator), &Candidates::from_lists(lists.clone()));
        Score::new(&fits, &truths)
            .spreads()
            .filter(|(pull, _)| !pull.starts_with("out"))
            .map(|(_, spread)| spread.width)
            .fold(0.0, f64::max)
    };
    let [shaped, constant] =
        [widest(&simulator), widest(&changed(|it| it.config.material = false))];
    assert!(shaped < 1.1 && constant > 2.0, "{shaped} {constant}");
}

fn many_tracks_keep_positive_covariances(backend: BackendChoice) {
    let (engine, simulator) = (open(backend), Simulator::default());
    let count =
        if engine.device().kind == hitcube::DeviceKind::Software { 50_000 } else { 1_000_000 };
    let fits = checked_run(
        &stage(&engine, &simulator),
        &Roads::of_tracks(7, &tracks(&simulator, count).0).candidates().unwrap(),
    );
    let fitted = fits.iter().filter(|fit| fit.status() == Status::Ok);
    println!("{} of {count} fail", count - fitted.clone().count() as u64);
    assert!(fitted.clone().count() as f64 >= 0.9995 * count as f64);
    assert!(
        fitted
            .flat_map(|fit| [fit.inner(), fit.outer(), fit.beam()])
            .all(|state| is_positive_definite(&state))
    );
}

fn ragged_lists_all_fit_in_any_order(backend: BackendChoice) {
    let simulator = changed(|it| it.ragged = true);
    let (stage, (mut lists, truths)) =
        (stage(&open(backend), &simulator), tracks(&simulator, 5000));
    let fits = checked_run(&stage, &Candidates::from_lists(lists.clone()));
    assert!(lists.iter().any(|hits| hits.len() == 3 && hits[0].layer == hits[1].layer));
    for (fit, hits) in fits.iter().zip(&lists) {
        assert_eq!(
            (fit.status(), fit.ndf() as usize),
            (Status::Ok, 2 * hits.len() - 5),
            "{hits:?}"
        );
    }
    for (pull, it) in Score::new(&fits, &truths).spreads() {
        assert!(
            it.median.abs() < 0.1
                && [it.central_width, it.width].iter().all(|it| (0.9..1.1).contains(it)),
            "{pull} has {it:?}"
        );
    }
    for hits in &mut lists {
        hits.reverse();
        hits.rotate_left(2);
    }
    assert!(stage.run(&Candidates::from_lists(lists)).unwrap() == fits);
}

/// Their seeds may have a curvature of 0 by chance, which must not mean that nothing scatters.
fn short_roads_have_unit_pulls_at_both_ends(backend: BackendChoice) {
    let simulator = changed(|it| it.ragged = true);
    let all = (0..20_000).map(|number| simulator.track(number));
    let (lists, truths): (Vec<_>, Vec<_>) = all.filter(|(hits, _)| hits.len() <= 4).unzip();
    let fits = checked_run(&stage(&open(backend), &simulator), &Candidates::from_lists(lists));
    for (pull, it) in Score::new(&fits, &truths).spreads() {
        assert!(it.count > 3000 && (0.9..1.1).contains(&it.width), "{pull} has {it:?}");
    }
}

/// Without material, a long step from a few close hits leaves a nearly singular covariance.
fn ragged_lists_in_vacuum_keep_their_digits_and_have_unit_pulls(backend: BackendChoice) {
    let simulator = changed(|it| (it.ragged, it.config.material) = (true, false));
    let (lists, truths) = tracks(&simulator, 3000);
    let fits = checked_run(&stage(&open(backend), &simulator), &Candidates::from_lists(lists));
    assert!(fits.iter().all(|fit| fit.status() == Status::Ok));
    for (pull, it) in Score::new(&fits, &truths).spreads() {
        assert!((0.9..1.1).contains(&it.width), "{pull} has {it:?}");
    }
}

fn residuals_and_outliers_are_the_same_for_any_input_form_and_backend(backend: BackendChoice) {
    let simulator = changed(|it| (it.pt, it.config.outliers) = ([2.0, 20.0], Some(25.0)));
    let mut lists = tracks(&simulator, 200).0;
    lists.retain(|hits| hits.len() == 7);
    lists
        .iter_mut()
        .enumerate()
        .for_each(|(road, hits)| hits[road % 7].position[1 + road % 2] += 0.4);
    let from_lists = Candidates::from_lists(lists.clone());
    let fits = checked_run(&stage(&open(backend), &simulator), &from_lists);
    let small = open_with(BackendChoice::Cpu, |options| options.batch_size = NonZeroUsize::new(33));
    assert!(stage(&small, &simulator).run(&from_lists).unwrap() == fits);
    let cells = Roads::of_tracks(7, &lists).candidates().unwrap();
    let of_cells = stage(&open(backend), &simulator).run(&cells).unwrap();
    for (road, (fit, other)) in fits.iter().zip(of_cells.iter()).enumerate() {
        let outliers: Vec<usize> =
            fit.residuals().filter(|it| it.is_outlier()).map(|it| it.hit()).collect();
        assert_eq!((outliers, fit.ndf(), fit.beam()), (vec![7 * road + road % 7], 7, other.beam()));
        assert!(fit.residuals().map(|it| it.pulls()).eq(other.residuals().map(|it| it.pulls())));
    }
}

/// Exact helices that cross their last sensor at 65 to 71 degrees, in a frame that is turned far from the one before.
fn soft_helices_fit_up_to_steep_crossings(backend: BackendChoice) {
    const RADII: [f64; 10] = [3.2, 7.2, 11.6, 17.2, 26.1, 36.1, 50.1, 66.1, 82.1, 102.0];
    let mut config = Config::default();
    (config.bz, config.material) = (20.0, false);
    let (mut lists, mut truths) = (Vec::new(), Vec::new());
    for last in 6..RADII.len() {
        for degrees in (65..=71).flat_map(|it| [it, -it]) {
            let curvature = 2.0 * f64::from(degrees).to_radians().sin() / RADII[last];
            let hit = |(layer, &r): (u32, &f64)| {
                let half_turn = (curvature * r / 2.0).asin();
                let (sin, cos) = (0.3 + half_turn).sin_cos();
                Hit::from_global(
                    layer,
                    None,
                    [r * cos, r * sin, 0.4 * half_turn / curvature],
                    [4e-6, 0.0, 4e-6],
                )
            };
            lists.push((0..).zip(&RADII[..=last]).map(hit).collect::<Vec<_>>());
            truths.push(-curvature / (0.299_792_458e-3 * config.bz));
        }
    }
    let detector =
        Detector::new(RADII.map(|radius| Layer::new(radius, 0.015)).to_vec(), None).unwrap();
    let fits = checked_run(
        &Fit::new(&open(backend), &config, &detector).unwrap(),
        &Candidates::from_lists(lists),
    );
    for (fit, qpt) in fits.iter().zip(truths) {
        assert_eq!(fit.status(), Status::Ok, "q/pT {qpt}");
        assert!(
            (fit.beam().qpt() / qpt - 1.0).abs() < 1e-4 && fit.chi2() < 0.1,
            "q/pT {qpt}: {fit:?} {:?}",
            fit.beam()
        );
    }
}

fn cells_and_lists_batches_and_backends_give_the_same_bits(backend: BackendChoice) {
    let simulator = Simulator::default();
    let lists = tracks(&simulator, 1100).0;
    let expected = stage(&open(BackendChoice::Cpu), &simulator)
        .run(&Candidates::from_lists(lists.clone()))
        .unwrap();
    let lengths: Vec<usize> = lists.iter().map(Vec::len).collect();
    assert!(
        Candidates::from_hits(lists.concat(), &lengths).unwrap()
            == Candidates::from_lists(lists.clone())
    );
    assert!(Candidates::from_hits(lists.concat(), &lengths[1..]).is_err());
    let changes: [fn(&mut EngineOptions); 4] = [
        |_| (),
        |options| options.threads = NonZeroUsize::new(1),
        |options| options.batch_size = NonZeroUsize::new(65),
        |options| options.buffer_bytes = NonZeroUsize::new(250_000),
    ];
    for change in changes {
        let stage = stage(&open_with(backend, change), &simulator);
        let fits = stage.run(&Candidates::from_lists(lists.clone())).unwrap();
        assert!(fits == expected);
        // Roads of one batch, of several, and past the end.
        for roads in [3..40, 60..1000, 1090..1200, 1200..1300] {
            let chi2: Vec<f64> =
                roads.clone().filter_map(|road| Some(fits.get(road)?.chi2())).collect();
            assert_eq!(fits.column_f64("chi2", roads.clone()).unwrap(), chi2);
            let singles = fits.column_f32("chi2", roads).unwrap();
            assert!(singles.iter().map(|&it| f64::from(it)).eq(chi2));
        }
        assert!(stage.run(&Roads::of_tracks(7, &lists).candidates().unwrap()).unwrap() == expected);
    }
    let stage = stage(&open(backend), &simulator);
    for count in [0, 1, 7, 8, 9, 63, 64, 65, 513] {
        let fits = checked_run(&stage, &Roads::of_tracks(7, &lists[..count]).candidates().unwrap());
        assert!(fits.len() == count && fits.get(count).is_none());
        assert!(
            (0..count)
                .all(|road| fits.get(road).unwrap().beam() == expected.get(road).unwrap().beam())
        );
    }
}

/// A hit on each layer of ITS2 along the x axis, on a track of about 3 GeV.
fn sound_hits() -> Vec<Hit> {
    let hit = |(layer, it): (u32, &Layer)| {
        Hit::new(
            layer,
            0.0,
            [it.radius, 2.5e-4 * it.radius * it.radius, 0.5 * it.radius].map(|it| it as f32),
            [2.5e-7, 0.0, 2.5e-7],
        )
    };
    (0..).zip(Detector::its2().layers()).map(hit).collect()
}

fn assert_nan_only_with_a_status(fits: &Fits) {
    for fit in fits.iter() {
        let states = [fit.inner(), fit.outer(), fit.beam()];
        let mut values = states.iter().flat_map(|state| {
            [state.alpha, state.x, fit.chi2()]
                .into_iter()
                .chain(state.parameters)
                .chain(state.covariance)
        });
        assert!(
            values.all(if fit.status().is_fitted() { f64::is_finite } else { f64::is_nan }),
            "{fit:?}"
        );
    }
}

fn each_failure_has_its_status_and_spares_the_other_roads(backend: BackendChoice) {
    type Damage = fn(&mut Vec<Hit>);
    let damages: [(Status, Damage); 17] = [
        (Status::BadIndex, |hits| hits[2].layer = 7),
        (Status::TooFewHits, |hits| hits.clear()),
        (Status::TooFewHits, |hits| hits.truncate(2)),
        (Status::TooManyHits, |hits| *hits = hits.repeat(10)),
        (Status::BadHit, |hits| hits[0].position[2] = f32::NAN),
        (Status::BadHit, |hits| hits[6].alpha = 90.0),
        (Status::BadVariance, |hits| hits[1].covariance[0] = 0.0),
        (Status::BadVariance, |hits| hits[3].covariance[2] = -1e-7),
        (Status::BadVariance, |hits| hits[3].covariance[1] = 3e-7),
        (Status::BadVariance, |hits| hits[5].covariance[1] = f32::NAN),
        (Status::CoincidentHits, |hits| hits.push(hits[1])),
        (Status::CoincidentHits, |hits| {
            hits[6].position = [hits[5].position[0], hits[5].position[1], 1.0]
        }),
        (Status::TurnedBack, |hits| hits[3].alpha = 3.0),
        (Status::TooSteep, |hits| hits[3].alpha = 1.56),
        (Status::Stopped, |hits| {
            // A circle of 20 cm, which is 30 MeV.
            hits.truncate(4);
            (hits[3].layer, hits[3].position) = (2, [4.0, 0.0, 2.0]);
            hits.iter_mut().for_each(|hit| hit.position[1] = hit.position[0].powi(2) / 40.0);
        }),
        (Status::NotPositive, |hits| {
            hits.drain(2..5);
            hits.iter_mut()
                .for_each(|hit| (hit.position[1], hit.covariance) = (0.0, [1e-14, 0.0, 1e-14]));
            hits[0].covariance = [1e4, 0.0, 1e4];
        }),
        (Status::Ok, |hits| hits.truncate(3)),
    ];
    let damaged = |(_, damage): &(Status, Damage)| {
        let mut hits = sound_hits();
        damage(&mut hits);
        [hits, sound_hits()]
    };
    let stage = stage(&open(backend), &Simulator::default());
    let fits = checked_run(&stage, &Candidates::from_lists(damages.iter().flat_map(damaged)));
    let alone = stage.run(&Candidates::from_lists([sound_hits()])).unwrap();
    let statuses: Vec<Status> = fits.iter().step_by(2).map(|fit| fit.status()).collect();
    assert_eq!(statuses, damages.map(|(status, _)| status));
    assert!(fits.iter().skip(1).step_by(2).all(|fit| fit.beam() == alone.get(0).unwrap().beam()));
    assert_nan_only_with_a_status(&fits);
}

fn bad_indices_fail_their_own_road(backend: BackendChoice) {
    let mut roads = Roads::of_tracks(7, &vec![sound_hits(); 9]);
    roads.slots[0] = 9;
    roads.slots[5 + 4] = -2;
    roads.cells[1][2][0] = 9;
    roads.sorted[6][3] = u32::MAX;
    roads.slots[20..25].fill(-1);
    // The outer cell wins, so what the inner one says of their layers does not matter.
    roads.cells[0][5][2] = u32::MAX;
    roads.slots[31..34].fill(-1);
    roads.slots[36..40].fill(-1);
    let fits =
        checked_run(&stage(&open(backend), &Simulator::default()), &roads.candidates().unwrap());
    let outcomes: Vec<_> = fits.iter().map(|fit| (fit.status(), fit.ndf())).collect();
    assert_eq!(outcomes[..4], [(Status::BadIndex, 0); 4]);
    assert_eq!(
        outcomes[4..],
        [
            (Status::TooFewHits, 0),
            (Status::Ok, 9),
            (Status::Ok, 7),
            (Status::Ok, 1),
            (Status::Ok, 9)
        ]
    );
    assert_nan_only_with_a_status(&fits);
}

fn cuts_keep_the_states(backend: BackendChoice) {
    let (engine, mut stray) = (open(backend), sound_hits());
    stray[1].position[2] += 0.012;
    let candidates = Candidates::from_lists([stray]);
    let uncut = stage(&engine, &Simulator::default()).run(&candidates).unwrap();
    let cuts: [(Status, Change<Config>); 4] = [
        (Status::HitChi2Cut, |config| config.cuts.hit_chi2 = Some(60.0)),
        (Status::Chi2Cut, |config| config.cuts.chi2_per_ndf = Some(30.0)),
        (Status::QptCut, |config| config.cuts.qpt = Some(0.1)),
        (Status::Ok, |config| {
            (config.cuts.hit_chi2, config.cuts.chi2_per_ndf, config.cuts.qpt) =
                (Some(900.0), Some(100.0), Some(50.0))
        }),
    ];
    for (status, cut) in cuts {
        let fits = checked_run(&stage(&engine, &changed(|it| cut(&mut it.config))), &candidates);
        assert_eq!(
            (fits.get(0).unwrap().status(), fits.get(0).unwrap().beam()),
            (status, uncut.get(0).unwrap().beam())
        );
    }
}

fn nonsense_gives_the_same_statuses_everywhere_and_no_stray_nan(backend: BackendChoice) {
    let [stage, on_cpu] =
        [backend, BackendChoice::Cpu].map(|backend| stage(&open(backend), &Simulator::default()));
    let offset = || prop_oneof![4 => -0.01f32..0.01, 2 => -1f32..1.0, 1 => -1e4f32..1e4];
    let variance =
        || prop_oneof![6 => Just(2.5e-7), 1 => (-14f32..4.0).prop_map(|power| 10f32.powf(power))];
    let hit = (0..7usize, -0.1f32..0.1, offset(), offset(), variance(), variance()).prop_map(
        |(layer, alpha, dy, dz, yy, zz)| {
            let [x, y, z] = sound_hits()[layer].position;
            Hit::new(layer as u32, alpha * alpha * alpha, [x, y + dy, z + dz], [yy, 0.0, zz])
        },
    );
    for_all(3, vec(vec(hit, 0..9), 3000), |lists| {
        let candidates = Candidates::from_lists(lists);
        let fits = stage.run(&candidates).unwrap();
        assert_nan_only_with_a_status(&fits);
        assert!(
            fits.iter().map(|fit| fit.status()).eq(on_cpu
                .run(&candidates)
                .unwrap()
                .iter()
                .map(|fit| fit.status()))
        );
    });
}

fn double_precision_and_fast_maths_agree_with_the_reference(backend: BackendChoice) {
    let mut simulator = changed(|it| {
        (it.ragged, it.correlation, it.config.field_polynomial) =
            (true, 0.5, Some(Simulator::short_solenoid()))
    });
    let candidates = Candidates::from_lists(tracks(&simulator, 1000).0);
    checked_run(
        &stage(&open_with(backend, |options| options.math = MathMode::Fast), &simulator),
        &candidates,
    );

    simulator.config.precision = Precision::F64;
    match Fit::new(&open(backend), &simulator.config, &simulator.detector) {
        Ok(stage) => assert!(
            stage
                .run(&candidates)
                .unwrap()
                .compare(&stage.reference(&candidates).unwrap())
                .float_error
                < 1e-5
        ),
        Err(error) => {
            assert!(!open(backend).limits().f64 && error.to_string().contains("choose f32"))
        }
    }
}
