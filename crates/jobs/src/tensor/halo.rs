//! The halo of a part: the points of other parts that may be neighbours of its targets.
//!
//! No target's neighbours are farther than the farthest of those that its own part offers. So a first
//! search in the part alone gives each target a *reach*, and the halo is what lies within those.

use std::collections::HashMap;
use std::sync::Arc;

use hitcube_io::Message;
use hitcube_stages::tensor::{Bounds, Cloud, Config, Field, is_finite};

use super::parts::{Parts, bounds_of};
use super::search::{Search, Targets};
use crate::Result;

/// A point a hair past a distance may still round to it.
const MARGIN: f64 = 1.0001;
/// Two files overlap if at least one in this many positions is in both, where both have points.
/// Fewer are chance.
const OVERLAP_ONE_IN: usize = 20;

#[derive(Default)]
pub struct Halo {
    pub points: Cloud,
    /// The other files that have some of the part's own points.
    pub overlapping: Vec<usize>,
}

fn largest_k(config: &Config) -> Option<u32> {
    config.knn.iter().copied().max()
}

/// A search for the `k` nearest within the radius of `config`, without any fields.
fn bare(config: &Config, k: u32) -> Config {
    let mut bare = Config::default();
    (bare.knn, bare.radius, bare.fields) = (vec![k], config.radius, Vec::new());
    bare
}

/// How far each target's neighbours may be.
fn reaches(search: &Search, own: &mut Cloud, queries: Option<&Arc<Cloud>>) -> Result<Vec<f64>> {
    let config = search.config;
    let limit =
        config.radii.iter().copied().chain(config.radius).reduce(f64::max).unwrap_or(f64::MAX);
    let Some(k) = largest_k(config) else {
        return Ok(vec![limit; queries.map_or(own.len(), |it| it.len())]);
    };
    let mut bare = bare(config, k);
    bare.fields.push(Field::KthDistance);
    let found = Search { config: &bare, ..*search }.run(
        own,
        &[],
        &Targets { queries: queries.cloned(), sensors: None },
    )?;
    let farthest =
        found.column(Field::KthDistance.name()).into_iter().flatten().zip(found.neighbours());
    let reach = |(farthest, &count): (f64, &u32)| if count == k { farthest } else { limit };
    Ok(farthest.map(|it| reach(it).max(config.min_radius.unwrap_or(0.0))).collect())
}

fn widened(point: &[f64; 3], reach: f64) -> f64 {
    (reach * MARGIN + 1e-13 * point.iter().map(|it| it.abs()).sum::<f64>()).min(1e150)
}

/// Removes the points of `band` that `known` has too, if the two overlap. Says whether they do.
fn remove_copies(band: &mut Cloud, known: &[[f64; 3]]) -> bool {
    let key = |point: &[f64; 3]| point.map(|it| (it + 0.0).to_bits());
    let within = bounds_of(&*band);
    let known: Cloud = known.iter().filter(|point| within.holds(point)).copied().collect();
    let (shared_box, mut counts) = (bounds_of(&known), HashMap::<_, [usize; 2]>::new());
    known.iter().for_each(|point| counts.entry(key(point)).or_default()[0] += 1);
    band.iter()
        .filter(|it| shared_box.holds(it))
        .for_each(|it| counts.entry(key(it)).or_default()[1] += 1);
    let positions = |has: fn(&[usize; 2]) -> bool| counts.values().filter(|it| has(it)).count();
    let (shared, fewer) = (
        positions(|it| it[0] * it[1] > 0),
        positions(|it| it[0] > 0).min(positions(|it| it[1] > 0)),
    );
    let overlaps = shared > 0 && shared * OVERLAP_ONE_IN >= fewer;
    if overlaps {
        band.retain(|point| {
            let left = counts.get_mut(&key(point)).map(|it| &mut it[0]).filter(|left| **left > 0);
            left.map(|left| *left -= 1).is_none()
        });
    }
    overlaps
}

/// The points of `band` that are among the `k` nearest of any of `near`, and within its reach.
fn nearest_of(
    search: &Search,
    k: u32,
    band: &mut Cloud,
    near: &[([f64; 3], f64)],
) -> Result<Cloud> {
    let mut bare = bare(search.config, k);
    bare.lists = true;
    let floor = |radius| {
        near.iter()
            .map(|(point, _)| Bounds::around(point, widened(point, radius)))
            .fold(Bounds::default(), Bounds::joined)
    };
    let floor = search.config.min_radius.map(floor).unwrap_or_default();
    let mut is_kept: Vec<bool> = band.iter().map(|point| floor.holds(point)).collect();
    // The lists take no more memory than the band's search does.
    for near in near.chunks((8 * band.len() / k as usize).max(1024)) {
        let queries = Some(Arc::new(near.iter().map(|it| it.0).collect()));
        let found = Search { config: &bare, ..*search }.run(
            band,
            &[],
            &Targets { queries, sensors: None },
        )?;
        for (entry, (&row, &distance)) in found.indices().iter().zip(found.distances()).enumerate()
        {
            if f64::from(distance) <= near[entry / k as usize].1 {
                is_kept[row as usize] = true;
            }
        }
    }
    Ok(band.iter().zip(is_kept).filter_map(|(point, is_kept)| is_kept.then_some(*point)).collect())
}

/// The halo of the part `index`, whose points are `own`. Its targets are those, or else `queries`.
pub fn gather(
    search: &Search,
    parts: &Parts,
    index: usize,
    own: &mut Cloud,
    queries: Option<&Arc<Cloud>>,
) -> Result<Halo> {
    let file = parts.parts[index].file;
    let mut others: Vec<_> =
        parts.parts.iter().enumerate().filter(|&(at, it)| at != index && it.len > 0).collect();
    if others.is_empty() {
        return Ok(Halo::default());
    }
    // The own file's points come first, so that they count as the originals.
    others.sort_by_key(|(_, part)| part.file != file);
    let reaches = reaches(search, own, queries)?;
    let targets = queries.map_or(&*own, |it| it).iter().zip(&reaches).filter(|it| is_finite(it.0));
    let balls = targets.map(|(point, &reach)| (*point, widened(point, reach)));
    let cover =
        |all: Bounds, (point, reach): ([f64; 3], f64)| all.joined(Bounds::around(&point, reach));
    let all = balls.clone().fold(Bounds::default(), cover);

    let (mut bands, mut overlapping, mut len) = (Vec::<(usize, Cloud)>::new(), Vec::new(), 0);
    for (_, other) in others.into_iter().filter(|(_, other)| other.bounds.squared_gap(&all) == 0.0)
    {
        let touches = |(point, reach): &([f64; 3], f64)| {
            other.bounds.squared_gap(&Bounds::around(point, 0.0)) <= reach * reach
        };
        let near: Vec<_> = balls.clone().filter(touches).collect();
        if near.is_empty() {
            continue;
        }
        let (within, mut band) =
            (near.iter().copied().fold(Bounds::default(), cover), parts.points(other)?);
        band.retain(|point| within.holds(point));
        let known = bands.iter().map(|(file, band)| (*file, &band[..]));
        for (known_file, known) in
            [(file, &own[..])].into_iter().chain(known).filter(|it| it.0 != other.file)
        {
            if remove_copies(&mut band, known) && known_file == file {
                overlapping.push(other.file);
            }
        }
        // A stray point reaches far, and would take in all of a part for the sake of a few neighbours.
        if let Some(k) =
            largest_k(search.config).filter(|&k| band.len() > own.len() / 16 + k as usize)
        {
            band = nearest_of(search, k, &mut band, &near)?;
        }
        band.shrink_to_fit();
        len += band.len();
        bands.push((other.file, band));
        if parts.budget.is_some_and(|budget| len > budget.part) {
            let fact = format!(
                "{}: the neighbours of a part of it do not fit; raise ",
                parts.files[file].path.display()
            );
            return Err(Message::new(fact)
                .option("memory")
                .text(", or choose a smaller neighbourhood")
                .into());
        }
    }
    Ok(Halo { points: bands.into_iter().flat_map(|it| it.1).collect(), overlapping })
}
