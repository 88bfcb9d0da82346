//! The library's features `io` and `simulate`.

use std::path::{Path, PathBuf};

use hitcube::io::{ColumnMap, Files, Report};
use hitcube::{
    BackendChoice, Pool, Schedule, Stage, doublets, fit, straws, tensor, tracks, triplets,
};
use serde_json::{Value, from_value, json};

use crate::{Once, named, open};

pub const ONCE: &[Once] = named![
    doubtful_inputs_get_the_listed_warnings,
    errors_from_files_have_their_event_and_row,
    reading_running_and_writing_give_the_table_of_run_files,
    a_cloud_goes_through_laz_with_its_attributes,
    a_reader_takes_a_choice_of_columns_and_gives_its_warnings,
    simulated_input_is_scored,
];

fn stage_folders() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("stages")
}

fn doubtful(stage: &str, name: &str) -> PathBuf {
    stage_folders().join(stage).join("doubtful").join(name)
}

fn cpu() -> Pool {
    Pool::new([open(BackendChoice::Cpu)], Schedule::One).unwrap()
}

fn run_files(
    pool: &Pool,
    stage: &str,
    config: Value,
    options: Value,
    files: &Files,
) -> hitcube::Result<Report> {
    macro_rules! run_named {
        ($($stage:ident),*) => {
            match stage {
                $(stringify!($stage) => {
                    hitcube::$stage::run_files(pool, &from_value(config).unwrap(), &from_value(options).unwrap(), files)
                })*
                _ => panic!("there is no stage {stage}"),
            }
        };
    }
    hitcube_stages::with_stages!(run_named)
}

/// Python's `test_warnings.py` compares the command and Python with the same list.
fn doubtful_inputs_get_the_listed_warnings() {
    let cases_of = |stage: String| {
        let listed = std::fs::read(doubtful(&stage, "cases.json")).unwrap();
        let cases: Vec<Value> = serde_json::from_slice(&listed).unwrap();
        cases.into_iter().map(move |case| (stage.clone(), case))
    };
    let (pool, folders) = (cpu(), std::fs::read_dir(stage_folders()).unwrap());
    let stages = folders.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    for (stage, case) in stages.flat_map(cases_of) {
        let input = doubtful(&stage, case["input"].as_str().unwrap());
        let [config, mut options] =
            ["config", "options"].map(|key| case.get(key).cloned().unwrap_or(json!({})));
        for value in options.as_object_mut().unwrap().values_mut() {
            *value = value.as_str().map_or(value.clone(), |name| json!(doubtful(&stage, name)));
        }
        let report = run_files(&pool, &stage, config, options, &Files::new([&input]));
        let warnings = report.unwrap().warnings().to_vec();
        let listed: Vec<String> = from_value(case["warnings"].clone()).unwrap();
        let in_rust = |text: &String| {
            let parts =
                text.split("{input}").map(|part| part.replace('=', " = ").replace(['{', '}'], "`"));
            parts.collect::<Vec<_>>().join(&input.to_string_lossy())
        };
        let found: Vec<String> = warnings.iter().map(ToString::to_string).collect();
        assert_eq!(
            found,
            listed.iter().map(in_rust).collect::<Vec<_>>(),
            "{stage} {}",
            case["name"]
        );
        for (warning, text) in warnings.iter().zip(&listed) {
            assert_eq!(warning.options().count(), text.replace("{input}", "").matches('{').count());
        }
    }
}

fn errors_from_files_have_their_event_and_row() {
    let (folder, pool) = (tempfile::tempdir().unwrap(), cpu());
    let path = folder.path().join("in.csv");
    let events = "event,module,x,y,z\n7,16,1,2,11\n9,16,1,2,11\n9,18,3,7,36\n";
    let tracks = "track,layer,x,y,z\n0,0,2.3,0,0\n";
    for (stage, text, place) in [
        ("triplets", format!("{events}9,99,1,2,11\n"), (Some(1), Some(2))),
        ("triplets", format!("{events}9,20,oops,2,61\n"), (Some(1), Some(2))),
        ("doublets", "event,detid,x,y,z\n4,1,30,0,0\n".into(), (Some(0), Some(0))),
        ("tracks", "event,layer,x,y,z\n4,802,3.3,0,0\n4,803,5,0,0\n".into(), (Some(0), Some(1))),
        ("straws", "tube,time\n1,0\n2,1\n3,soon\n".into(), (None, Some(2))),
        ("straws", "tube,time\n1,0\n-2,1\n".into(), (None, Some(1))),
        ("fit", format!("{tracks}0,70,3,0,0\n"), (None, Some(1))),
        ("tensor", "x,y,z\n1,2,3\n\n1,2,high\n".into(), (None, Some(1))),
    ] {
        std::fs::write(&path, &text).unwrap();
        let error =
            run_files(&pool, stage, json!({}), json!({}), &Files::new([&path])).unwrap_err();
        assert_eq!((error.event(), error.row()), place, "{error}");
        assert!(
            error.to_string().contains("in.csv: line ") && !error.to_string().contains("--"),
            "{error}"
        );
    }
}

fn reading_running_and_writing_give_the_table_of_run_files() {
    let (folder, pool) = (tempfile::tempdir().unwrap(), cpu());
    let (engine, own) = (&pool.engines()[0], folder.path().join("own.csv"));
    let expect_same = |stage: &str, input: &Path, options: Value| {
        let whole = folder.path().join("whole.csv");
        run_files(&pool, stage, json!({}), options, &Files::new([input]).output(&whole)).unwrap();
        let [own, whole] = [&own, &whole].map(|path| std::fs::read_to_string(path).unwrap());
        // The last columns of `run_files` need the input: its truth, and the fit's hits.
        let is_start =
            |(own, whole): (&str, &str)| own == whole || whole.starts_with(&format!("{own},"));
        let rest = &whole.lines().next().unwrap()[own.lines().next().unwrap().len()..];
        assert!(
            rest.is_empty()
                || rest == ",hits"
                || rest.ends_with(",particle,purity,ghost,clone") && rest.len() < 40,
            "{stage}: {rest}"
        );
        assert!(own.lines().zip(whole.lines()).all(is_start), "{stage}");
        assert!(own.lines().count() == whole.lines().count() && own.lines().count() > 1, "{stage}");
    };

    let input = doubtful("triplets", "sound.csv.gz");
    let stage = triplets::Triplets::new(engine, &Default::default(), &Default::default()).unwrap();
    triplets::write_tracks(&own, &stage.run(&triplets::read_events(&input).unwrap()).unwrap())
        .unwrap();
    expect_same("triplets", &input, json!({}));

    let input = doubtful("straws", "sound.csv.gz");
    let stage = straws::Straws::new(engine, &Default::default(), &Default::default()).unwrap();
    straws::write_tracks(&own, &stage.run(&straws::read_hits(&input, None).unwrap()).unwrap())
        .unwrap();
    expect_same("straws", &input, json!({}));

    let (input, modules, mut config) = (
        doubtful("doublets", "sound.csv"),
        doubtful("doublets", "modules.csv"),
        doublets::Config::default(),
    );
    let stage =
        doublets::Doublets::new(engine, &config, &doublets::read_geometry(&modules).unwrap())
            .unwrap();
    let pairs = stage.run(&doublets::read_events(&input).unwrap()).unwrap();
    doublets::write_pairs(&own, &pairs, &config).unwrap();
    expect_same("doublets", &input, json!({ "geometry": modules }));
    config.fields = doublets::Field::ALL.to_vec();
    assert!(doublets::write_pairs(&own, &pairs, &config).is_err());

    let (input, tracker) = (doubtful("tracks", "sound.csv.gz"), tracks::Tracker::trackml());
    let stage = tracks::Reconstruction::new(engine, &Default::default(), &tracker).unwrap();
    tracks::write_tracks(
        &own,
        &stage.run(&tracks::read_events(&input, &tracker).unwrap()).unwrap(),
    )
    .unwrap();
    expect_same("tracks", &input, json!({}));

    let input = doubtful("fit", "sound.csv.gz");
    let (config, (roads, detector)) = (
        fit::config_for(&input).unwrap(),
        fit::read_candidates(&input, &Default::default()).unwrap(),
    );
    let fits = fit::Fit::new(engine, &config, &detector).unwrap().run(&roads).unwrap();
    fit::write_fits(&own, &fits, &config).unwrap();
    expect_same("fit", &input, json!({}));

    // The columns are those of the fits, whatever states the writer's config names.
    let mut fewer = config.clone();
    fewer.states = vec![fit::StateKind::Perigee];
    let fits = fit::Fit::new(engine, &fewer, &detector).unwrap().run(&roads).unwrap();
    fit::write_fits(&own, &fits, &config).unwrap();
    let table = std::fs::read_to_string(&own).unwrap();
    assert!(table.starts_with("road,status,ok,ndf,chi2,d0,"), "{table}");
}

fn a_cloud_goes_through_laz_with_its_attributes() {
    let folder = tempfile::tempdir().unwrap();
    let [laz, again] = ["tile.laz", "again.csv"].map(|name| folder.path().join(name));
    let cloud = tensor::CloudFile::read(doubtful("tensor", "sound.csv")).unwrap();
    let stage = tensor::Tensor::new(&open(BackendChoice::Cpu), &Default::default()).unwrap();
    let features = stage.run(&cloud.points(&[]).unwrap()).unwrap();
    assert_eq!(cloud.write(&laz, &features).unwrap(), []);
    let warnings = tensor::CloudFile::read(&laz).unwrap().write(&again, &features).unwrap();
    assert!(
        warnings.iter().any(|it| it.to_string() == "the input's `nx` is replaced by the new one")
    );
    assert_eq!(std::fs::read_to_string(again).unwrap().lines().count(), 1 + features.len());
    assert!(cloud.write(&laz, &Default::default()).unwrap_err().to_string().contains("0 rows"));
}

fn a_reader_takes_a_choice_of_columns_and_gives_its_warnings() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.csv");
    std::fs::write(&path, "trigger,id,x,y,z\n1,7,30,0,0\n2,7,30,0,0\n").unwrap();
    let columns = ColumnMap::default().with("detid", "id");
    let (events, warnings) = doublets::read_events_with(&path, &columns).unwrap();
    assert!(events.len() == 1 && warnings[0].to_string().contains("\"trigger\""));
    let (events, warnings) =
        doublets::read_events_with(&path, &columns.with("event", "1")).unwrap();
    assert_eq!((events.len(), warnings), (2, Vec::new()));
}

fn simulated_input_is_scored() {
    let engine = &open(BackendChoice::Cpu);
    let (scenario, detector) =
        (from_value(json!({ "events": 3 })).unwrap(), triplets::Detector::velo());
    let simulated = triplets::simulate(&scenario, &detector).unwrap();
    let tracks = triplets::Triplets::new(engine, &Default::default(), &detector)
        .unwrap()
        .run(simulated.input());
    assert!(
        simulated.score(&tracks.unwrap()).unwrap().get("categories.long.efficiency").unwrap()
            > 0.95
    );
    assert!(simulated.score(&Default::default()).is_err());
    assert!(
        triplets::simulate(&from_value(json!({ "collisions": -1 })).unwrap(), &detector).is_err()
    );

    let (scenario, tubes) =
        (from_value(json!({ "events": 50, "event_gap": 500 })).unwrap(), straws::Tubes::default());
    let simulated = straws::simulate(&scenario, &tubes).unwrap();
    let tracks =
        straws::Straws::new(engine, &Default::default(), &tubes).unwrap().run(simulated.input());
    assert!(simulated.score(&tracks.unwrap()).unwrap().get("efficiency").unwrap() > 0.5);

    let (scenario, config) =
        (from_value(json!({ "events": 1, "collisions": 5 })).unwrap(), Default::default());
    let simulated = doublets::simulate(&scenario).unwrap();
    let pairs = doublets::Doublets::new(engine, &config, &doublets::default_geometry())
        .unwrap()
        .run(simulated.input());
    assert!(simulated.score(&pairs.unwrap(), &config).unwrap().get("efficiency").unwrap() > 0.9);

    let simulated =
        tracks::simulate(&from_value(json!({ "events": 1, "collisions": 5 })).unwrap()).unwrap();
    let stage =
        tracks::Reconstruction::new(engine, &Default::default(), simulated.tracker()).unwrap();
    assert!(
        simulated
            .score(&stage.run(simulated.input()).unwrap())
            .unwrap()
            .get("trackml_score")
            .unwrap()
            > 0.95
    );
    assert!(simulated.score(&Default::default()).is_err());

    let (config, detector) = (fit::Config::default(), fit::Detector::its2());
    let simulated =
        fit::simulate(&from_value(json!({ "tracks": 500 })).unwrap(), &config, &detector).unwrap();
    let fits = fit::Fit::new(engine, &config, &detector).unwrap().run(simulated.input());
    let width = simulated.score(&fits.unwrap()).unwrap().get("pulls.in_qpt.central_width");
    assert!((0.8..1.2).contains(&width.unwrap()), "{width:?}");

    let simulated = tensor::simulate(&from_value(json!({ "points": 4000 })).unwrap()).unwrap();
    let features = tensor::Tensor::new(engine, &Default::default()).unwrap().run(simulated.input());
    assert!(
        simulated.score(&features.unwrap()).unwrap().get("median_normal_error_degrees").unwrap()
            < 1.0
    );
}
