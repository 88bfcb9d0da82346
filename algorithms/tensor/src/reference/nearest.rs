//! The search for nearest neighbours.

use super::fields::{Neighbourhood, Recipe};
use super::sums::{Sums, positive_or_one};
use super::tree::{Neighbour, Tree, offset};
use super::{Arithmetic, Number, Task, eigen, number, propagate};
use crate::data::treed::located;
use crate::grid::is_finite;
use crate::kernels::tree::Located;
use crate::{Centre, Config, Features, Field};

/// `Number::ln_of_fraction` in `f32`, to the bit, since the best k is a decision.
fn ln_of_fraction(mut value: f32) -> f32 {
    let mut doublings = 0.0;
    for count in (0..7).map(|step| 64 >> step) {
        if value < 1.4 * 0.5f32.powi(count) {
            (value, doublings) = (value * 2f32.powi(count), doublings + count as f32);
        }
    }
    let ratio = (value - 1.0) / (value + 1.0);
    let term =
        |series: f32, term: u32| ratio * ratio * series + (1.0 / f64::from(2 * term - 1)) as f32;
    (ratio + ratio) * (1..=8).rev().fold(0.0, term) - doublings * std::f32::consts::LN_2
}

/// The least of `ks` at which the eigenvalues have the least entropy.
fn best_k(found: &[Neighbour], ks: &[u32], config: &Config) -> usize {
    let (mut sums, arithmetic) = (Sums::<f32>::new(config), Arithmetic::of::<f32>(&[]));
    let (mut least, mut best) = (f32::INFINITY, found.len());
    for &k in ks {
        for (_, site) in found.iter().take(k as usize).skip(sums.count as usize) {
            sums.add(offset(&found[0].1, site), 1.0, 1);
        }
        let values = eigen::solve(sums.tensor(Centre::Centroid), &arithmetic).map(|pair| pair.0);
        let trace = values[0] + values[1] + values[2];
        let shares = values.map(|value| value * positive_or_one(trace).recip());
        let entropy = shares.iter().fold(0.0, |sum, &share| sum - share * ln_of_fraction(share));
        if entropy < least && trace > 0.0 && sums.count >= 3 {
            (least, best) = (entropy, k as usize);
        }
    }
    best
}

pub fn search<F: Number>(task: &Task, arithmetic: &Arithmetic, features: &mut Features) {
    let (config, targets, ks) = (task.config, task.targets(), task.config.ks());
    let scales = &ks[ks.len() - features.scales().count()..];
    let (k, fields) = (ks[ks.len() - 1] as usize, config.field_set());
    let (tree, recipe) = (Tree::new(task.cloud, k), Recipe::new(task, arithmetic, None));
    let (width, listed) = (fields.width(), features.layout.listed);
    let least_area: F = number(config.radius.filter(|_| !config.best_k).map_or(0.0, |it| it * it));
    let mut values = vec![vec![F::nan(); targets.len() * width]; scales.len()];
    let mut edges = vec![Vec::new(); if config.propagate { scales.len() } else { 0 }];
    let is_about_nearest = task.queries.is_some() && config.centre == Centre::Centroid;
    let (empty, mut found, mut row) = (Sums::<F>::new(config), Vec::new(), Vec::new());
    for (own, point) in targets.iter().enumerate().filter(|(_, point)| is_finite(point)) {
        let target = located(point, own);
        tree.nearest(target, k, config.radius, &mut found);
        if config.best_k {
            found.truncate(best_k(&found, &ks, config));
        }
        for (entry, (squared, site)) in (own * listed..).zip(&found).take(listed) {
            (features.indices[entry], features.distances[entry]) = (site.position, squared.sqrt());
        }
        let offset_of = |site: &Located, (origin, exactly): (&Located, &[f64; 3])| -> [F; 3] {
            let exact =
                |axis: usize| number(task.cloud[site.position as usize][axis] - exactly[axis]);
            if arithmetic.is_exact {
                [0, 1, 2].map(exact)
            } else {
                offset(origin, site).map(number)
            }
        };
        let nearest = found.first().map(|it| &it.1).filter(|_| is_about_nearest);
        let origin = nearest.map_or((&target, point), |it| (it, &task.cloud[it.position as usize]));
        let mut sums = empty.clone();
        sums.origin = nearest.map_or(sums.origin, |it| offset_of(it, (&target, point)));
        for (scale, &k) in scales.iter().enumerate() {
            let sites = found.iter().take(k as usize).map(|(_, site)| site);
            for site in sites.clone().skip(sums.count as usize) {
                let offset = offset_of(site, (&target, point));
                let from_origin = if is_about_nearest { offset_of(site, origin) } else { offset };
                sums.add_about_origin(offset, from_origin, F::one(), 1);
            }
            if let Some(edges) = edges.get_mut(scale) {
                edges.extend(sites.map(|site| [own, site.position as usize]));
            }
            let area = sums.largest_square.max(if sums.count < k { least_area } else { F::zero() });
            let inv_area = positive_or_one(area).recip();
            row.clear();
            recipe.push_row(
                &mut row,
                own,
                &Neighbourhood { sums: &sums, inv_area, area, unit: F::one() },
            );
            features.scale_mut(scale).neighbours[own] = sums.count;
            values[scale][own * width..][..width].copy_from_slice(&row);
        }
    }
    for (scale, mut values) in values.into_iter().enumerate() {
        if let Some((edges, column)) = edges.get(scale).zip(fields.column_of(Field::Normal)) {
            let mut normals: Vec<_> =
                values.chunks_mut(width).map(|row| &mut row[column..][..3]).collect();
            propagate::orient(task.cloud, edges, &mut normals);
        }
        features.scale_mut(scale).values.store(0, &values);
    }
}
