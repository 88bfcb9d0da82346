//! A folder of clusters, cells and roads, and perhaps their truth.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hitcube_stages::fit::{Detector, Hit};
use hitcube_truth::fit::{Roads, Truth};

use super::truth::{add_truths, truths, with_truth};
use super::{HitNames, Input, MAX_ROWS, Owners, Tracks};
use crate::error::{Error, Result};
use crate::events::{HIT_COLUMNS, owners_in};
use crate::folder::table_called;
use crate::output::OutputFolder;
use crate::table::{Column, Kind, Rows, Table, TableWriter, in_unit};
use crate::{LengthUnit, Lookup};

pub(super) const CLUSTERS: &[Column] = &[
    Column::required("layer", Kind::Integer),
    Column::required("cluster_id", Kind::Integer),
    Column::required("sorted_index", Kind::Integer),
    Column::required("alpha", Kind::RADIANS),
    Column::required("x", Kind::CM),
    Column::required("y", Kind::CM),
    Column::required("z", Kind::CM),
    Column::required("cov_yy", Kind::CM).squared(),
    Column::optional("cov_yz", Kind::CM).squared(),
    Column::required("cov_zz", Kind::CM).squared(),
    HIT_COLUMNS[0],
    HIT_COLUMNS[1],
    HIT_COLUMNS[2],
];
const CELLS: &[Column] = &[
    Column::required("first_layer", Kind::Integer),
    Column::required("cell_index", Kind::Integer),
    Column::required("inner", Kind::Integer),
    Column::required("middle", Kind::Integer),
    Column::required("outer", Kind::Integer),
];
macro_rules! road_columns {
    ($($level:literal)*) => {
        &[
            Column::optional("road", Kind::Integer),
            Column::required("cell0", Kind::IntegerOr(-1)),
            $(Column::optional(concat!("cell", $level), Kind::IntegerOr(-1))),*
        ]
    };
}
const ROADS: &[Column] =
    road_columns!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30);
const TRUTH: &[Column] = &with_truth::<13>(&[Column::required("road", Kind::Integer)]);

/// For each of `groups` values of the column `group`, the rows in the order of the column
/// `position`, which must number them from 0.
fn numbered_rows(
    table: &Table,
    group: &str,
    groups: usize,
    position: &str,
) -> Result<Vec<Vec<usize>>> {
    const UNSEEN: usize = usize::MAX;
    let mut rows = vec![Vec::new(); groups];
    for (row, &value) in table.integers(group).iter().enumerate() {
        let outside = || {
            format!(
                "`{group}` is {value}, and the detector allows 0 to {}; describe yours with ",
                groups - 1
            )
        };
        usize::try_from(value)
            .ok()
            .and_then(|value| rows.get_mut(value))
            .ok_or_else(|| table.fault(row, outside()).option("detector"))?
            .push(UNSEEN);
    }
    for (row, (&value, &number)) in
        table.integers(group).iter().zip(table.integers(position)).enumerate()
    {
        let own = &mut rows[value as usize];
        let count = own.len();
        match usize::try_from(number).ok().and_then(|number| own.get_mut(number)) {
            Some(place) if *place == UNSEEN => *place = row,
            Some(_) => return Err(table.fault(row, format!("another row with this `{group}` has the `{position}` {number}"))),
            None => return Err(table.fault(row, format!("`{position}` is {number}, but there are {count} rows with this `{group}`, to be numbered from 0"))),
        }
    }
    Ok(rows)
}

pub(super) fn read_roads(
    folder: &Path,
    detector: &Detector,
    unit: Option<LengthUnit>,
    lookup: &Lookup,
) -> Result<Input> {
    let find = |stem: &str| {
        table_called(folder, stem).ok_or_else(|| {
            Error::new(folder, format!("the folder has roads, but no table called {stem}"))
        })
    };
    let mut files: Vec<PathBuf> = vec![find("clusters")?, find("cells")?, find("roads")?];
    let layers = detector.layers().len();
    if layers < 3 {
        return Err(Error::new(folder, "cells need a detector of three layers or more"));
    }
    let (clusters, links) = rayon::join(
        || Table::read(&files[0], lookup.wants(in_unit!(CLUSTERS, unit)), MAX_ROWS),
        || Ok((Table::read(&files[1], CELLS, MAX_ROWS)?, Table::read(&files[2], ROADS, MAX_ROWS)?)),
    );
    let (clusters, (cells, table)) = (clusters?, links?);

    let [alpha, x, y, z, yy, yz, zz] =
        ["alpha", "x", "y", "z", "cov_yy", "cov_yz", "cov_zz"].map(|name| clusters.floats(name));
    let [layer, id] = ["layer", "cluster_id"].map(|name| clusters.integers(name));
    let hit = |row: usize| {
        let covariance = [yy.at(row), yz.get(row).unwrap_or(0.0), zz.at(row)];
        Hit::new(
            layer[row] as u32,
            alpha.at(row) as f32,
            [x, y, z].map(|axis| axis.at(row) as f32),
            covariance.map(|it| it as f32),
        )
    };
    // An index that is out of range stays so, and fails the roads that use it.
    let members = ["inner", "middle", "outer"].map(|name| cells.integers(name));
    let cell = |row: usize| members.map(|column| u32::try_from(column[row]).unwrap_or(u32::MAX));
    let slots: Vec<&[i64]> =
        ROADS[1..].iter().map(|column| table.integers(column.name())).collect();
    if let Some(level) = slots
        .iter()
        .rposition(|column| column.iter().any(|&slot| slot != -1))
        .filter(|level| level + 2 >= layers)
    {
        return Err(Error::new(
            &files[2],
            format!(
                "it has cells in `cell{level}`, and the detector has {layers} layers; describe yours with "
            ),
        ).option("detector"));
    }
    if let Some(level) = (0..layers - 2).find(|&level| {
        !table.has(ROADS[1 + level].name())
            && cells.integers("first_layer").contains(&(level as i64))
    }) {
        return Err(Error::new(
            &files[2],
            format!("the header has no column `cell{level}`, though there are cells on that level"),
        ));
    }
    let slot = |column: &&[i64], row: usize| {
        column.get(row).map_or(-1, |&slot| i32::try_from(slot).unwrap_or(i32::MAX))
    };
    let rows = numbered_rows(&clusters, "layer", layers, "cluster_id")?;
    let in_order =
        |value: &dyn Fn(usize) -> i64| rows.iter().flatten().map(|&row| value(row)).collect();
    let given_ids = clusters.integers("hit_id");
    let hit_ids =
        HitNames::Listed(in_order(&|row| given_ids.get(row).copied().unwrap_or(row as i64)));
    let owners = owners_in(&clusters)
        .map(|all| Owners { particles: in_order(&|row| all[row]), ..Owners::default() });
    let roads = Roads {
        hits: rows.into_iter().map(|rows| rows.into_iter().map(hit).collect()).collect(),
        sorted: numbered_rows(&clusters, "layer", layers, "sorted_index")?
            .into_iter()
            .map(|rows| rows.into_iter().map(|row| id[row] as u32).collect())
            .collect(),
        cells: numbered_rows(&cells, "first_layer", layers - 2, "cell_index")?
            .into_iter()
            .map(|rows| rows.into_iter().map(cell).collect())
            .collect(),
        slots: (0..table.len())
            .flat_map(|row| slots[..layers - 2].iter().map(move |column| slot(column, row)))
            .collect(),
    };

    let ids = if table.has("road") {
        table.integers("road").to_vec()
    } else {
        (0..table.len() as i64).collect()
    };
    files.extend(table_called(folder, "truth"));
    let truths = files
        .get(3)
        .map(|path| Table::read(path, in_unit!(TRUTH, unit), MAX_ROWS))
        .transpose()?
        .and_then(|table| {
            let rows: HashMap<i64, usize> =
                table.integers("road").iter().copied().zip(0..).collect();
            truths(&table, ids.iter().map(|id| rows.get(id).copied()))
        });
    Ok(Input {
        tracks: Tracks::Roads(roads),
        ids,
        truths,
        hit_ids,
        owners,
        files,
        notes: clusters.notes().collect(),
    })
}

/// Writes simulated roads with their truth, as a new folder.
pub fn write_roads(path: &Path, roads: &Roads, truths: &[Truth]) -> Result<()> {
    let folder = OutputFolder::create(path)?;
    let write = |name: &str, parts: &mut dyn Iterator<Item = Rows>| {
        let mut table = TableWriter::start(&folder.join(name), &parts.next().unwrap_or_default())?;
        for rows in parts {
            table.add(&rows)?;
        }
        table.finish()
    };
    let clusters = |(layer, (hits, sorted)): (i64, (&Vec<Hit>, &Vec<u32>))| {
        let mut ranks = vec![0; hits.len()];
        (0..).zip(sorted).for_each(|(rank, &hit)| ranks[hit as usize] = rank);
        let mut rows = Rows::default();
        rows.integers("layer", hits.iter().map(|_| layer))
            .integers("cluster_id", 0..hits.len() as i64)
            .integers("sorted_index", ranks);
        rows.floats("alpha", hits.iter().map(|hit| hit.alpha));
        for (index, name) in ["x", "y", "z", "cov_yy", "cov_yz", "cov_zz"].into_iter().enumerate() {
            rows.floats(
                name,
                hits.iter().map(|hit| [hit.position, hit.covariance][index / 3][index % 3]),
            );
        }
        rows
    };
    write("clusters.csv", &mut (0..).zip(roads.hits.iter().zip(&roads.sorted)).map(clusters))?;
    let cells = |(level, cells): (i64, &Vec<[u32; 3]>)| {
        let mut rows = Rows::default();
        rows.integers("first_layer", cells.iter().map(|_| level))
            .integers("cell_index", 0..cells.len() as i64);
        for (member, name) in ["inner", "middle", "outer"].into_iter().enumerate() {
            rows.integers(name, cells.iter().map(|cell| cell[member].into()));
        }
        rows
    };
    write("cells.csv", &mut (0..).zip(&roads.cells).map(cells))?;

    let [mut slots, mut known] = [Rows::default(), Rows::default()];
    slots.integers("road", 0..truths.len() as i64);
    for level in 0..roads.cells.len() {
        slots.integers(
            &format!("cell{level}"),
            roads.slots.chunks(roads.cells.len()).map(|road| road[level].into()),
        );
    }
    add_truths(known.integers("road", 0..truths.len() as i64), truths.iter());
    write("roads.csv", &mut std::iter::once(slots))?;
    write("truth.csv", &mut std::iter::once(known))?;
    folder.finish()
}
