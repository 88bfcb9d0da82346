//! The selection in plain Rust and `f64`, by angles, as the original defines it.

mod baseline;
mod selection;

pub use baseline::Baseline;
use hitcube_core::Result;
use selection::{Hit, Verdict};

use crate::data::columns::{KEY_COLUMNS, Keys, MODULE, UPPER_IS_THE_ANCHOR};
use crate::data::terms::Terms;
use crate::{Config, Event, Events, Geometry, Pairs, Side};

/// The positions of an event's hits, sorted by sensor, and where each sensor's start.
struct BySensor {
    starts: Vec<usize>,
    positions: Vec<u32>,
}

impl BySensor {
    fn new(event: Event<'_>, index: usize, geometry: &Geometry) -> Result<Self> {
        geometry
            .check(event, |hit| format!("event {index}, hit {hit}"))
            .map_err(|error| error.in_event(index))?;
        let sensors: Vec<usize> =
            event.sensor().iter().filter_map(|&id| geometry.lookup.sensor(id)).collect();
        let mut starts = vec![0; 2 * geometry.modules().len() + 1];
        sensors.iter().for_each(|&sensor| starts[sensor + 1] += 1);
        for sensor in 1..starts.len() {
            starts[sensor] += starts[sensor - 1];
        }
        let (mut next, mut positions) = (starts.clone(), vec![0; event.len()]);
        for (position, &sensor) in (0..).zip(&sensors) {
            positions[next[sensor]] = position;
            next[sensor] += 1;
        }
        Ok(Self { starts, positions })
    }

    /// The rows of a module's lower hits, and of its upper hits.
    fn of_module(&self, module: usize) -> [std::ops::Range<usize>; 2] {
        [2 * module, 2 * module + 1].map(|sensor| self.starts[sensor]..self.starts[sensor + 1])
    }
}

pub(crate) fn find_pairs(
    input: &Events,
    config: &Config,
    geometry: &Geometry,
    terms: &[Terms],
) -> Result<Pairs> {
    let (mut pairs, groups) = (Pairs::default(), config.groups());
    let (mut values, mut key_columns) = (Vec::new(), <[Vec<u32>; KEY_COLUMNS]>::default());
    let mut floats = vec![Vec::new(); config.column_names().count()];
    for (index, event) in input.iter().enumerate() {
        pairs.expect_groups(&groups)?;
        let sorted = BySensor::new(event, index, geometry)?;
        let hits: Vec<Hit> =
            sorted.positions.iter().map(|&position| Hit::new(event, position)).collect();
        for (module, terms) in terms.iter().enumerate() {
            let [lowers, uppers] = sorted.of_module(module).map(|rows| &hits[rows]);
            for (lower, upper) in
                lowers.iter().flat_map(|lower| uppers.iter().map(move |upper| (lower, upper)))
            {
                let Some(Verdict { is_selected, is_marginal, shape }) =
                    selection::judge(lower, upper, terms, config)
                else {
                    continue;
                };
                if is_marginal {
                    pairs.marginal.insert((index, lower.position, upper.position));
                }
                if is_selected {
                    let upper_is_anchor = terms.module.anchor() == Side::Upper;
                    let keys: [u32; KEY_COLUMNS] = bytemuck::cast(Keys {
                        module: MODULE.pack(module as u32)
                            | UPPER_IS_THE_ANCHOR.pack(upper_is_anchor.into()),
                        lower: lower.position,
                        upper: upper.position,
                        detid: terms.module.lower,
                    });
                    key_columns.iter_mut().zip(keys).for_each(|(column, key)| column.push(key));
                    groups.iter().for_each(|&group| {
                        shape.describe(group, lower, upper, terms, config, &mut values)
                    });
                    for (column, value) in floats.iter_mut().zip(values.drain(..)) {
                        column.push(value as f32);
                    }
                }
            }
        }
        pairs.event_starts.push(key_columns[0].len());
    }
    pairs.keys = key_columns.map(Into::into);
    pairs.floats.iter_mut().zip(floats).for_each(|((_, column), values)| *column = values.into());
    Ok(pairs)
}
