//! The two JSON event formats of velopix_tracking, of 2016 and 2021.

use hitcube_truth::Hits;
use hitcube_truth::matching::Kinematics;
use hitcube_truth::triplets::Particle;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{EventRecord, Extra, Reading, modules_of_hits};

#[derive(Deserialize)]
struct Document {
    #[serde(default, deserialize_with = "optional_integers")]
    module_prefix_sum: Option<Vec<i64>>,
    x: Option<Vec<Number>>,
    y: Option<Vec<Number>>,
    z: Option<Vec<Number>>,
    event: Option<Value>,
    montecarlo: Option<Truth>,
}

/// It is read only if times are wanted.
#[derive(Deserialize)]
struct Times {
    #[serde(default)]
    t: Vec<Number>,
}

#[derive(Deserialize)]
struct Event2016 {
    number_of_sensors: Option<Number>,
    number_of_hits: Option<Number>,
    sensor_module_z: Vec<Number>,
    #[serde(deserialize_with = "integers")]
    sensor_hits_starting_index: Vec<i64>,
    #[serde(deserialize_with = "integers")]
    sensor_number_of_hits: Vec<i64>,
    #[serde(deserialize_with = "integers")]
    hit_id: Vec<i64>,
    hit_x: Vec<Number>,
    hit_y: Vec<Number>,
    hit_z: Vec<Number>,
}

#[derive(Deserialize)]
struct Truth {
    #[serde(default)]
    description: Vec<String>,
    #[serde(default)]
    particles: Vec<Vec<Value>>,
}

/// A number, also if it is in quotes.
#[derive(Clone, Copy)]
struct Number(f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(from)?;
        float(&value).map(Self).ok_or_else(|| wrong(&value, "a number"))
    }
}

fn wrong<E: serde::de::Error>(value: &Value, wanted: &str) -> E {
    E::custom(format!("{:.40} is not {wanted}", value.to_string()))
}

fn float(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// An integer, also if it is in quotes or written as a float.
fn integer(value: &Value) -> Option<i64> {
    let is_exact = |float: &f64| float.fract() == 0.0 && float.abs() < 2f64.powi(53);
    let plain = value.as_i64().or_else(|| value.as_str()?.trim().parse().ok());
    plain.or_else(|| float(value).filter(is_exact).map(|float| float as i64))
}

fn integers<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<i64>, D::Error> {
    let whole = |value| integer(value).ok_or_else(|| wrong(value, "a whole number"));
    Vec::<Value>::deserialize(from)?.iter().map(whole).collect()
}

fn optional_integers<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<i64>>, D::Error> {
    integers(from).map(Some)
}

pub(super) fn parse(text: &[u8], reading: &Reading) -> Result<EventRecord, String> {
    if !text.trim_ascii_start().starts_with(b"{") {
        return Err("a JSON event is one object, and starts with `{`".into());
    }
    // Keys may be in any letter case.
    let text = &text.to_ascii_lowercase();
    let document: Document = serde_json::from_slice(text).map_err(|error| explain(text, &error))?;
    let mut record = match (document.module_prefix_sum, document.event) {
        (Some(sums), _) => {
            let column = |name, values: Option<_>| {
                values.ok_or_else(|| format!("the key `{name}` is missing"))
            };
            let xyz =
                [column("x", document.x)?, column("y", document.y)?, column("z", document.z)?];
            let counts: Vec<i64> =
                sums.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect();
            EventRecord { hits: hits(&sums, &counts, &xyz)?, ..EventRecord::default() }
        }
        (None, Some(event)) => from_2016(
            Event2016::deserialize(event).map_err(|cause| format!("in `event`: {cause}"))?,
        )?,
        (None, None) => {
            return Err(
                "it is not an event: it has neither the key `module_prefix_sum` nor `event`".into(),
            );
        }
    };
    if reading.time_window.is_some() {
        let Times { t } = serde_json::from_slice(text).map_err(|error| explain(text, &error))?;
        let hits = record.hits.event().len();
        if ![0, hits].contains(&t.len()) {
            return Err(format!("`t` has {} values, for {hits} hits", t.len()));
        }
        record.hits = record
            .hits
            .with_details(reading.times(&t.iter().map(|it| it.0).collect::<Vec<_>>())?, None);
    }
    let positions = record.positions_by_id().map_err(|(_, reason)| reason)?;
    let count = record.hits.event().len() as i64;
    let position = |id: i64| match record.hit_ids {
        Some(_) => positions.get(&id).copied(),
        None => (0..count).contains(&id).then_some(id as u32),
    };
    let truth = document
        .montecarlo
        .filter(|truth| !truth.description.is_empty() || !truth.particles.is_empty());
    record.extra.particles = truth.map(|truth| particles(&truth, position)).transpose()?;
    Ok(record)
}

fn explain(text: &[u8], error: &serde_json::Error) -> String {
    let line =
        text.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let around = line.get(error.column().saturating_sub(2)..).unwrap_or_default();
    let is_named = |word: &[u8]| around.windows(3).take(2).any(|three| three == word);
    if error.is_eof() {
        format!("the file is truncated ({error})")
    } else if is_named(b"nan") || is_named(b"inf") {
        format!(
            "line {}, column {}: a number is NaN or infinite, and must be finite",
            error.line(),
            error.column()
        )
    } else {
        error.to_string()
    }
}

fn hits(starts: &[i64], counts: &[i64], [x, y, z]: &[Vec<Number>; 3]) -> Result<Hits, String> {
    if y.len() != x.len() || z.len() != x.len() {
        return Err(format!(
            "x, y and z must be equally long, and have {}, {} and {} values",
            x.len(),
            y.len(),
            z.len()
        ));
    }
    let modules = modules_of_hits(starts, counts, x.len())?.into_iter().enumerate();
    Ok(modules
        .map(|(hit, module)| (module, [x[hit], y[hit], z[hit]].map(|value| value.0 as f32)))
        .collect())
}

fn from_2016(event: Event2016) -> Result<EventRecord, String> {
    let (modules, count) = (event.sensor_module_z.len(), event.hit_x.len());
    for (key, found, against, expected) in [
        ("number_of_sensors", event.number_of_sensors.map(|it| it.0), "sensor_module_z", modules),
        (
            "sensor_hits_starting_index",
            Some(event.sensor_hits_starting_index.len() as f64),
            "sensor_module_z",
            modules,
        ),
        (
            "sensor_number_of_hits",
            Some(event.sensor_number_of_hits.len() as f64),
            "sensor_module_z",
            modules,
        ),
        ("number_of_hits", event.number_of_hits.map(|it| it.0), "hit_x", count),
        ("hit_id", Some(event.hit_id.len() as f64), "hit_x", count),
    ] {
        if let Some(found) = found.filter(|&found| found != expected as f64) {
            return Err(format!("`{key}` counts {found}, but `{against}` has {expected} values"));
        }
    }
    let xyz = [event.hit_x, event.hit_y, event.hit_z];
    Ok(EventRecord {
        hits: hits(&event.sensor_hits_starting_index, &event.sensor_number_of_hits, &xyz)?,
        hit_ids: Some(event.hit_id),
        extra: Extra {
            module_z: Some(event.sensor_module_z.iter().map(|z| z.0 as f32).collect()),
            particles: None,
        },
        ..EventRecord::default()
    })
}

fn particles(
    truth: &Truth,
    position: impl Fn(i64) -> Option<u32>,
) -> Result<Vec<Particle>, String> {
    let column = |names: [&str; 2]| {
        truth
            .description
            .iter()
            .position(|name| names.iter().any(|it| it.eq_ignore_ascii_case(name.trim())))
    };
    let hits =
        column(["hits", "mcp_hits"]).ok_or("`montecarlo.description` has no column `hits`")?;
    let [pid, p, has_velo, is_long, from_strange, from_beauty] = [
        ["pid", "mcp_id"],
        ["p", "mcp_p"],
        ["hasVelo", "mcp_isvelo"],
        ["isLong", "mcp_islong"],
        ["fromStrangeDecay", "mcp_strangelong"],
        ["fromBeautyDecay", "mcp_fromb"],
    ]
    .map(column);

    let [key, pt, eta, phi, charge] = [
        ["key", "mcp_key"],
        ["pt", "mcp_pt"],
        ["eta", "mcp_eta"],
        ["phi", "mcp_phi"],
        ["charge", "mcp_charge"],
    ]
    .map(column);

    let particle = |index: usize, row: &Vec<Value>| {
        if row.len() != truth.description.len() {
            return Err(format!(
                "it has {} values, and the description {}",
                row.len(),
                truth.description.len()
            ));
        }
        let number = |column: Option<usize>, absent: f64| {
            let Some(column) = column else { return Ok(absent) };
            let value = float(&row[column]).or(row[column].as_bool().map(f64::from));
            value.ok_or_else(|| format!("`{}` is not a number", truth.description[column]))
        };
        let hit = |id| {
            integer(id)
                .and_then(&position)
                .ok_or_else(|| format!("it has hit {id}, which the event has not"))
        };
        // These decide nothing, so one that is no number is only unknown.
        let [pt, eta, phi, charge] =
            [pt, eta, phi, charge].map(|column| number(column, f64::NAN).unwrap_or(f64::NAN));
        Ok(Particle {
            id: key
                .and_then(|key| integer(&row[key]))
                .filter(|&key| key >= 0)
                .unwrap_or(index as i64),
            kinematics: Kinematics::of([1e-3 * pt, eta, phi, charge]),
            // The 2016 format stores negative codes as unsigned.
            pid: number(pid, 0.0)? as i64 as i32,
            p: number(p, 0.0)?,
            has_velo: number(has_velo, 1.0)? != 0.0,
            is_long: number(is_long, 0.0)? != 0.0,
            from_strange: number(from_strange, 0.0)? != 0.0,
            from_beauty: number(from_beauty, 0.0)? != 0.0,
            hits: row[hits]
                .as_array()
                .ok_or("its hits are not a list")?
                .iter()
                .map(hit)
                .collect::<Result<_, _>>()?,
        })
    };
    let named =
        |(index, row)| particle(index, row).map_err(|cause| format!("particle {index}: {cause}"));
    truth.particles.iter().enumerate().map(named).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW: &str = r#"{"module_prefix_sum": [0, 1, 1, 2.0], "x": [1, 2], "y": [3, 4], "z": [5, 6],
        "montecarlo": {"description": ["hits", "pid"], "particles": [[[1, 0], -13]]}}"#;
    const OLD: &str = r#"{"event": {"number_of_hits": 2, "sensor_module_z": [5, 0, 15, 10, 25, 20],
        "sensor_hits_starting_index": [0, 1, 1, 2, 2, 2], "sensor_number_of_hits": [1, 0, 1, 0, 0, 0],
        "hit_id": [70, 80], "hit_x": [1, 2], "hit_y": [3, 4], "hit_z": [5, 6]},
        "montecarlo": {"description": ["mcp_id", "mcp_hits"], "particles": [[4294967283, [80, 70]]]}}"#;

    fn parse(text: &[u8]) -> Result<EventRecord, String> {
        super::parse(text, &Reading { time_window: Some(1.0), ..Reading::default() })
    }

    #[test]
    fn both_formats_give_the_same_event() {
        let (new, old) = (parse(NEW.as_bytes()).unwrap(), parse(OLD.as_bytes()).unwrap());
        assert_eq!(
            (new.hits.event().sensor(), new.hits.event().y()),
            (&[0, 2][..], &[3.0, 4.0][..])
        );
        assert_eq!((&new.hits, &new.extra.particles), (&old.hits, &old.extra.particles));
        assert_eq!((new.hit_id(1), old.hit_id(1)), (1, 80));
        let muon = Particle { pid: -13, has_velo: true, hits: vec![1, 0], ..Particle::default() };
        assert_eq!(new.extra.particles.unwrap(), [muon]);
    }

    #[test]
    fn quoted_numbers_and_keys_in_capitals_read_like_the_clean_file() {
        let typed =
            NEW.to_uppercase().replace("[3, 4]", r#"["3", " 4.0"]"#).replace("-13", r#""-13""#);
        let [clean, typed] = [NEW, &typed].map(|text| parse(text.as_bytes()).unwrap());
        assert_eq!((typed.hits, typed.extra.particles), (clean.hits, clean.extra.particles));
    }

    #[test]
    fn each_fault_is_named() {
        for (text, message) in [
            (NEW[..60].to_owned(), "truncated"),
            (NEW.replace("[0, 1, 1, 2.0]", "[0, 2, 1, 2]"), "module 1 has -1 hits"),
            (NEW.replace("[0, 1, 1, 2.0]", "[0, 1, 1, 9]"), "module 2 has 8 hits"),
            (NEW.replace("[0, 1, 1, 2.0]", "[1, 1, 1, 2]"), "module 0 starts at hit 1"),
            (
                NEW.replace("[0, 1, 1, 2.0]", "[0, 1]"),
                "the modules hold 1 hits, but the event has 2",
            ),
            (NEW.replace("[3, 4]", "[3]"), "have 2, 1 and 2 values"),
            (NEW.replace("[3, 4]", "[3, NaN]"), "NaN or infinite"),
            (NEW.replace("[3, 4]", "[3, -Infinity]"), "NaN or infinite"),
            (NEW.replace("[3, 4]", r#"[3, "4,5"]"#), r#""4,5" is not a number at line 1"#),
            (NEW.replace("[1, 0]", "[1, 2]"), "particle 0: it has hit 2"),
            (OLD.replace("[70, 80]", "[70]"), "`hit_id` counts 1, but `hit_x` has 2"),
            ("{}".into(), "not an event"),
            (NEW.replace(r#""x""#, r#""t": [1], "x""#), "`t` has 1 values, for 2 hits"),
            (NEW.replace(r#""x""#, r#""t": [0, 1e9], "x""#), "too few digits for a window of 1 ns"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }
}
