//! A cloud that is not held in memory: its coordinates are on disk, in parts that each fit.
//!
//! Each file is a part, or under a bound on memory is cut into several. A file is read twice: here,
//! and again when it is written with its results.

use std::ops::Range;
use std::path::{Path, PathBuf};

use hitcube_io::cloud::{Bound, Brightest, CloudFormat, Pieces};
use hitcube_io::{Block, Spill};
use hitcube_stages::tensor::{Bounds, Cloud, Config, Sample, is_finite};

use super::coordinates::{Checks, Systems};
use super::options::Options;
use crate::{Context, Lookup, Result};

/// What the program itself takes of a bound on memory, which is at most half of it.
const PROGRAM_BYTES: u64 = 250_000_000;
/// What a point takes in a part, with its share of the halo, the index and the buffers kept for reuse.
const POINT_BYTES: u64 = 320;
/// The copies of a point's results that exist at once.
const RESULT_COPIES: u64 = 4;
/// Larger parts would be no quicker.
const PART_POINTS: Range<u64> = 1000..2_000_000;
const PIECE_POINTS: Range<u64> = 1000..800_000;
const CUT_SAMPLE: usize = 1 << 16;

/// How a bound on memory is spent.
#[derive(Clone, Copy)]
pub struct Budget {
    pub pieces: Bound,
    /// The most points in a part.
    pub part: usize,
}

impl Budget {
    pub fn new(memory: u64, config: &Config) -> Self {
        let bytes = memory - PROGRAM_BYTES.min(memory / 2);
        let scales =
            if config.best_k { 1 } else { config.knn.len().max(config.radii.len()).max(1) };
        let floats: usize = config.fields.iter().map(|field| field.column_names().len()).sum();
        let each = POINT_BYTES + RESULT_COPIES * (scales * 8 * (1 + floats)) as u64;
        let points = |share: u64, range: Range<u64>| {
            (bytes / each / share).clamp(range.start, range.end) as usize
        };
        Self {
            pieces: Bound { rows: points(4, PIECE_POINTS), bytes },
            part: points(1, PART_POINTS),
        }
    }
}

/// The points that a part has of one piece of its file.
pub struct Slice {
    pub piece: usize,
    pub len: usize,
    /// Their rows in the piece.
    pub rows: Block<u32>,
    points: Block<[f64; 3]>,
    sensors: Option<Block<[f64; 3]>>,
}

pub struct Part {
    pub file: usize,
    pub len: usize,
    /// Those of its finite points.
    pub bounds: Bounds,
    pub slices: Vec<Slice>,
}

pub struct PartedFile {
    pub path: PathBuf,
    /// The points of each of its pieces.
    pub pieces: Vec<usize>,
    pub parts: Range<usize>,
}

pub struct Parts {
    pub spill: Spill,
    pub budget: Option<Budget>,
    pub lookup: Lookup,
    pub brightest: Brightest,
    pub files: Vec<PartedFile>,
    pub parts: Vec<Part>,
}

/// Planes that divide space into numbered cells.
enum Cuts {
    Cell(usize),
    Plane { axis: usize, at: f64, sides: Box<[Cuts; 2]> },
}

impl Cuts {
    /// Gives each of `cells` as many points of `sample`.
    fn new(sample: &mut [[f64; 3]], cells: Range<usize>) -> Self {
        if cells.len() < 2 || sample.len() < 2 {
            return Self::Cell(cells.start);
        }
        // The spread of the middle half, which outliers do not change.
        let len = sample.len();
        let mut nth = |axis: usize, at| {
            sample.select_nth_unstable_by(at, |a, b| a[axis].total_cmp(&b[axis])).1[axis]
        };
        let spreads = [0, 1, 2].map(|axis| nth(axis, len * 3 / 4) - nth(axis, len / 4));
        let axis = (0..3).max_by(|&a, &b| spreads[a].total_cmp(&spreads[b])).unwrap_or(0);
        let (middle, below) =
            (cells.start + cells.len() / 2, len * (cells.len() / 2) / cells.len());
        let at = nth(axis, below);
        let (lower, upper) = sample.split_at_mut(below);
        let sides = [Self::new(lower, cells.start..middle), Self::new(upper, middle..cells.end)];
        Self::Plane { axis, at, sides: Box::new(sides) }
    }

    fn cell_of(&self, point: &[f64; 3]) -> usize {
        match self {
            Self::Cell(cell) => *cell,
            Self::Plane { axis, at, sides } => {
                sides[usize::from(point[*axis] >= *at)].cell_of(point)
            }
        }
    }
}

pub fn bounds_of<'a>(points: impl IntoIterator<Item = &'a [f64; 3]>) -> Bounds {
    points.into_iter().filter(|point| is_finite(point)).fold(Bounds::default(), Bounds::with)
}

impl Parts {
    /// Reads all `files`, each with the format that it will be written in, if any. Temporary files
    /// go to `folder`. `systems` has that of any queries.
    pub(super) fn read(
        files: &[(PathBuf, Option<CloudFormat>)],
        options: &Options,
        budget: Option<Budget>,
        folder: &Path,
        (mut systems, checks): (Systems, &Checks),
        context: &Context,
    ) -> Result<Self> {
        let mut parts = Self {
            spill: Spill::new(folder)?,
            budget,
            lookup: checks.lookup.clone(),
            brightest: Brightest::default(),
            files: Vec::new(),
            parts: Vec::new(),
        };
        for (path, format) in files {
            context.progress(parts.files.len(), files.len(), "files")?;
            // A file's cuts depend on all its points, so its pieces first wait in a file of their own.
            let waiting = budget.map(|_| Spill::new(folder)).transpose()?;
            let spill = waiting.as_ref().unwrap_or(&parts.spill);
            let mut sample = Sample::new(budget.map_or(0, |it| it.part.min(CUT_SAMPLE)));
            let mut whole = Part {
                file: parts.files.len(),
                len: 0,
                bounds: Bounds::default(),
                slices: Vec::new(),
            };
            let mut check = None;
            for piece in Pieces::open(path, budget.map(|it| it.pieces), &checks.lookup)? {
                context.go_on()?;
                let piece = piece?;
                let points = piece.points(&options.exclude_classes)?;
                if whole.slices.is_empty() {
                    context.warn(systems.add(&piece)?);
                    checks.cloud(Some(&piece), &points);
                    check = format.map(|format| format.expect_pieces(&piece));
                } else if let Some(check) = &check {
                    check(&piece)?;
                }
                if let Some(format) = *format {
                    parts.brightest.add(&piece, format, options.scale_colours);
                }
                sample.add(&points, |_| ());
                let sensors = if options.at.is_none() { options.sensors_of(&piece)? } else { None };
                if let Some(sensors) = sensors.as_ref().filter(|_| whole.slices.is_empty()) {
                    checks.viewpoints(path, &points, sensors);
                }
                let rows: Vec<u32> = (0..points.len() as u32).collect();
                whole.add(spill, whole.slices.len(), &rows, &points, sensors.as_deref())?;
            }
            let (first, pieces) =
                (parts.parts.len(), whole.slices.iter().map(|it| it.len).collect());
            match waiting.zip(budget) {
                Some((waiting, budget)) => {
                    parts.cut(&whole, &waiting, &sample, budget.part, context)?
                }
                None => parts.parts.push(whole),
            }
            parts.files.push(PartedFile {
                path: path.clone(),
                pieces,
                parts: first..parts.parts.len(),
            });
        }
        Ok(parts)
    }

    /// Adds the points of `whole` as parts of at most `most` each.
    fn cut(
        &mut self,
        whole: &Part,
        from: &Spill,
        sample: &Sample<()>,
        most: usize,
        context: &Context,
    ) -> Result<()> {
        // Cuts come from a sample, so cells are aimed short of the limit.
        let cells = if whole.len <= most { 1 } else { (whole.len + whole.len / 5).div_ceil(most) };
        let cuts = Cuts::new(&mut sample.iter().map(|it| it.0).collect::<Vec<_>>(), 0..cells);
        let new =
            || Part { file: whole.file, len: 0, bounds: Bounds::default(), slices: Vec::new() };
        let mut open: Vec<Part> = (0..cells).map(|_| new()).collect();
        for slice in &whole.slices {
            context.go_on()?;
            let (points, sensors) =
                (from.get([slice.points])?, slice.sensors.map(|it| from.get([it])).transpose()?);
            let mut rows = vec![Vec::new(); cells];
            points.iter().zip(0u32..).for_each(|(point, row)| rows[cuts.cell_of(point)].push(row));
            for (part, rows) in open.iter_mut().zip(&rows) {
                for rows in rows.chunks(most) {
                    // No plane divides a pile, so a full cell starts another part.
                    if part.len + rows.len() > most {
                        self.parts.push(std::mem::replace(part, new()));
                    }
                    let own = |all: &Cloud| -> Cloud {
                        rows.iter().map(|&row| all[row as usize]).collect()
                    };
                    part.add(
                        &self.spill,
                        slice.piece,
                        rows,
                        &own(&points),
                        sensors.as_ref().map(own).as_deref(),
                    )?;
                }
            }
        }
        self.parts.extend(open);
        Ok(())
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.parts.iter().map(|part| part.len).sum()
    }

    pub fn points(&self, part: &Part) -> Result<Cloud> {
        Ok(self.spill.get(part.slices.iter().map(|slice| slice.points))?)
    }

    pub fn sensors(&self, part: &Part) -> Result<Option<Cloud>> {
        let blocks: Option<Vec<_>> = part.slices.iter().map(|slice| slice.sensors).collect();
        Ok(blocks.filter(|it| !it.is_empty()).map(|blocks| self.spill.get(blocks)).transpose()?)
    }
}

impl Part {
    fn add(
        &mut self,
        spill: &Spill,
        piece: usize,
        rows: &[u32],
        points: &[[f64; 3]],
        sensors: Option<&[[f64; 3]]>,
    ) -> Result<()> {
        (self.len, self.bounds) = (self.len + rows.len(), self.bounds.joined(bounds_of(points)));
        let sensors = sensors.map(|sensors| spill.put(sensors)).transpose()?;
        self.slices.push(Slice {
            piece,
            len: rows.len(),
            rows: spill.put(rows)?,
            points: spill.put(points)?,
            sensors,
        });
        Ok(())
    }
}
