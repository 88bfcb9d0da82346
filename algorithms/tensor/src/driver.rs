//! The stage: cuts the cloud into fragments, uploads them, and chooses their search.

use std::sync::Arc;

use hitcube_core::{Buffer, Engine, EngineInternals, Error, Result, Stage};
use tracing::debug_span;

use crate::data::device::{DevicePoints, DeviceScale, Targets, checked_columns};
use crate::data::features::Layout;
use crate::data::gridded::GridCloud;
use crate::data::narrowed;
use crate::data::treed::{TreeCloud, expect_near};
use crate::fragment::{Destination, Part, most_rows};
use crate::grid::Grid;
use crate::kernels::Viewpoints;
use crate::kernels::tree::locate_points;
use crate::steps::Steps;
use crate::{
    Cloud, Config, DeviceCloud, DeviceFeatures, Features, Fragment, Precision, TYPICAL_NEIGHBOURS,
    reference, suggest_radius,
};

/// The neighbourhood tensors of a point cloud, made ready for one engine and config.
#[derive(Debug, Clone)]
pub struct Tensor {
    engine: Engine,
    config: Config,
    queries: Option<Arc<Cloud>>,
    sensors: Option<Arc<Cloud>>,
}

impl Tensor {
    /// Checks `config`, also against the device. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config) -> Result<Self> {
        config.validate()?;
        if config.precision == Precision::F64 {
            engine.expect_f64()?;
        }
        Ok(Self { engine: engine.clone(), config: config.clone(), queries: None, sensors: None })
    }

    /// The same stage, whose results have a row for each of `queries` instead of each point. Queries
    /// take their neighbours from the cloud, and are no one's neighbours.
    pub fn at(&self, queries: impl Into<Arc<Cloud>>) -> Result<Self> {
        if self.config.propagate {
            return Err(Error::config(
                "propagate",
                "needs the cloud's own normals, and so no queries",
            ));
        }
        Ok(Self { queries: Some(queries.into()), ..self.clone() })
    }

    /// The same stage, which turns the normal of each row towards that row's position in `sensors`.
    /// Where that is not finite, the normal is turned up.
    pub fn facing(&self, sensors: impl Into<Arc<Cloud>>) -> Result<Self> {
        let conflict = |key| Err(Error::config(key, "cannot go with a sensor for each point"));
        match self.config {
            Config { propagate: true, .. } => conflict("propagate"),
            Config { viewpoint: Some(_), .. } => conflict("viewpoint"),
            _ => Ok(Self { sensors: Some(sensors.into()), ..self.clone() }),
        }
    }

    /// The stage's config.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Makes one fragment of a whole cloud whose x, y and z are already on the device. They must
    /// be finite. The config must have a radius or `knn`, have no `min_radius`, and compute in `f32`.
    pub fn adopt(&self, position: [&Buffer<f32>; 3]) -> Result<DeviceCloud> {
        let config = &self.config;
        if config.chooses_radius() {
            return Err(Error::config("radius", "or `knn` must be given for a cloud on a device"));
        } else if config.precision == Precision::F64 {
            return Err(Error::config("precision", "is f64, and a cloud on a device is in f32"));
        } else if config.min_radius.is_some() {
            return Err(Error::config("min_radius", "is not for a cloud on a device"));
        } else if self.queries.is_some() || self.sensors.is_some() {
            return Err(Error::input("the cloud", "on a device, it takes no queries or sensors"));
        }
        let (position, bounds) = checked_columns(&self.engine, position)?;
        let (len, position) = (position[0].len(), position.each_ref());
        let (points, viewpoints) = match config.grid_radii().last() {
            Some(&radius) => {
                (DevicePoints::Grid(GridCloud::adopt(position, bounds, radius)?), None)
            }
            None if len > most_rows(&self.engine, len, 0, config)? => {
                return Err(Error::out_of_memory("the cloud's results do not fit one buffer"));
            }
            None => {
                let (points, viewpoints) = locate_points(position, config.viewpoint)?;
                (DevicePoints::Tree(TreeCloud::adopt(points, bounds)?), viewpoints)
            }
        };
        let targets = Targets { positions: 0..len, are_queries: false };
        Ok(DeviceCloud { points, targets, destination: Destination::in_order(0, len), viewpoints })
    }

    fn queries(&self) -> Option<&[[f64; 3]]> {
        self.queries.as_deref().map(Vec::as_slice)
    }

    /// The grid of the largest radius, if there is a search by radius.
    fn grid(&self, cloud: &[[f64; 3]]) -> Option<Grid> {
        let chosen =
            self.config.chooses_radius().then(|| suggest_radius(cloud, TYPICAL_NEIGHBOURS));
        Some(Grid::new(cloud, chosen.or(self.config.grid_radii().pop())?))
    }

    /// The radii that are searched on `grid`.
    fn radii(&self, grid: Grid) -> Vec<f64> {
        if self.config.chooses_radius() { vec![grid.radius] } else { self.config.grid_radii() }
    }

    /// The points that get results, once it is sure that each has a sensor if any has.
    fn targets<'a>(&'a self, cloud: &'a [[f64; 3]]) -> Result<&'a [[f64; 3]]> {
        let targets = self.queries().unwrap_or(cloud);
        match self.sensors.as_ref().map(|it| it.len()).filter(|&len| len != targets.len()) {
            Some(len) => Err(Error::input(
                "the sensors",
                format!("there are {len} for {} points", targets.len()),
            )),
            None => Ok(targets),
        }
    }

    /// The way from where each of `targets` is seen to that target, by its row.
    fn lines_of_sight<'a>(
        &'a self,
        targets: &'a [[f64; 3]],
        is_on_grid: bool,
    ) -> Option<impl Fn(usize) -> [f32; 3] + 'a> {
        let viewpoint = self.config.viewpoint.filter(|_| !is_on_grid);
        (self.sensors.is_some() || viewpoint.is_some()).then_some(move |row: usize| {
            let from = self.sensors.as_ref().map_or(viewpoint.unwrap_or_default(), |it| it[row]);
            narrowed([0, 1, 2].map(|axis| targets[row][axis] - from[axis]))
        })
    }

    fn upload_fragment(&self, cloud: &[[f64; 3]], fragment: &Fragment) -> Result<DeviceCloud> {
        let (engine, queries, total) = (&self.engine, self.queries(), fragment.total());
        if (fragment.cloud_len, fragment.queries) != (cloud.len(), queries.map(<[_]>::len)) {
            return Err(Error::input("the fragment", "it was cut from another cloud"));
        }
        let (exact, shift) =
            (self.config.precision == Precision::F64, queries.map_or(0, |_| cloud.len()));
        let (points, positions, destination) = match &fragment.part {
            Part::Region(region, joined) => {
                let [first, halo_end] =
                    queries.map_or([0, region.len()], |_| region.positions_from(shift));
                let all = joined.as_deref().map_or(cloud, |it| it);
                let (rows, has_gaps) = (region.rows.clone(), region.cloud_has_gaps);
                (
                    DevicePoints::Grid(GridCloud::upload(engine, all, region, halo_end, exact)?),
                    first..region.owned,
                    Destination { rows, first, shift, total, has_gaps },
                )
            }
            Part::Rows(rows) => {
                let own = queries.map_or(&[][..], |queries| &queries[rows.clone()]);
                (
                    DevicePoints::Tree(TreeCloud::upload(engine, cloud, own, rows.start, exact)?),
                    queries.map_or(rows.clone(), |_| shift..shift + rows.len()),
                    Destination::in_order(rows.start, total),
                )
            }
        };
        let sight =
            self.lines_of_sight(self.targets(cloud)?, matches!(points, DevicePoints::Grid(_)));
        let offsets =
            sight.map(|it| (0..positions.len()).flat_map(|at| it(destination.row(at))).collect());
        let offsets = offsets.map(|offsets| Buffer::from_vec(engine, offsets)).transpose()?;
        Ok(DeviceCloud {
            points,
            targets: Targets { positions, are_queries: queries.is_some() },
            destination,
            viewpoints: offsets.map(|offsets| Viewpoints { origin: [0.0; 3], offsets }),
        })
    }

    fn process_fragment(&self, input: &DeviceCloud) -> Result<DeviceFeatures> {
        let (engine, config, rows) = (&self.engine, &self.config, input.targets.positions.len());
        let (radii, is_exact, suits) = match &input.points {
            DevicePoints::Grid(cloud) => {
                engine.expect_own(&cloud.steps, "the fragment")?;
                let radii = self.radii(cloud.region.grid);
                let suits = radii.last() == Some(&cloud.region.grid.radius);
                (radii, cloud.exact.is_some(), suits)
            }
            DevicePoints::Tree(cloud) => {
                engine.expect_own(&cloud.points, "the fragment")?;
                let len = cloud.points.len();
                let suits = !config.knn.is_empty()
                    && rows <= most_rows(engine, len, 0, config)?
                    && (rows == len && !input.targets.are_queries || !config.propagate);
                (Vec::new(), cloud.exact.is_some(), suits)
            }
        };
        if !suits || is_exact != (config.precision == Precision::F64) {
            return Err(Error::input(
                "the fragment",
                "it was uploaded for another radius or precision",
            ));
        }
        let (layouts, is_floor) =
            (Layout::all(config, &radii), !radii.is_empty() && !config.knn.is_empty());
        let scales = layouts[..if is_floor { 1 } else { layouts.len() }].iter();
        let scales: Vec<_> =
            scales.map(|it| DeviceScale::new(engine, it, rows)).collect::<Result<_>>()?;
        let steps = Steps { engine, config, input, scales: &scales };
        let lists = match &input.points {
            DevicePoints::Grid(cloud) => match &cloud.exact {
                Some(exact) => steps.search_grid::<f64>(cloud, exact, &radii).map(|()| None)?,
                None => steps.search_grid::<f32>(cloud, &cloud.steps, &radii).map(|()| None)?,
            },
            DevicePoints::Tree(cloud) if is_exact => steps.search_tree::<f64>(cloud)?,
            DevicePoints::Tree(cloud) => steps.search_tree::<f32>(cloud)?,
        };
        Ok(DeviceFeatures {
            destination: input.destination.clone(),
            layouts,
            scales,
            lists,
            is_floor,
        })
    }
}

impl Stage for Tensor {
    const NAME: &'static str = "tensor";

    type Input = [[f64; 3]];
    type Output = Features;
    type Batch = Fragment;
    type DeviceInput = DeviceCloud;
    type DeviceOutput = DeviceFeatures;

    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn batches(&self, cloud: &[[f64; 3]]) -> Result<Vec<Fragment>> {
        let _span = debug_span!("cut_fragments").entered();
        let (engine, queries, mut fragments) = (&self.engine, self.queries(), Vec::new());
        if !self.config.knn.is_empty() {
            fragments = Fragment::rows(engine, cloud.len(), queries.map(<[_]>::len), &self.config)?;
        }
        // With `min_radius` there are both searches, and this one's results come second.
        if let Some(grid) = self.grid(cloud) {
            fragments.extend(Fragment::regions(engine, cloud, queries, grid)?);
        }
        Ok(fragments)
    }

    fn split(&self, cloud: &[[f64; 3]], fragment: &Fragment) -> Option<[Fragment; 2]> {
        let is_divisible = fragment.cloud_len == cloud.len() && !self.config.propagate;
        is_divisible.then(|| fragment.split(&self.engine, cloud))?
    }

    fn share(&self, _cloud: &[[f64; 3]], batch: &Fragment) -> f64 {
        match &batch.part {
            Part::Region(region, _) => {
                region.owned as f64 / self.engine.tuning().tensor_batch as f64
            }
            // Its launches are short, whatever its size.
            Part::Rows(_) => 0.0,
        }
    }

    fn upload(&self, cloud: &[[f64; 3]], fragment: &Fragment) -> Result<DeviceCloud> {
        self.engine.directly(|| self.upload_fragment(cloud, fragment))
    }

    fn process(&self, input: &DeviceCloud) -> Result<DeviceFeatures> {
        self.engine.directly(|| self.process_fragment(input))
    }

    fn download(&self, results: &DeviceFeatures, output: &mut Features) -> Result<()> {
        results.store_in(output)
    }

    fn reference(&self, cloud: &[[f64; 3]]) -> Result<Features> {
        let (queries, targets, grid) = (self.queries(), self.targets(cloud)?, self.grid(cloud));
        if !self.config.knn.is_empty() {
            expect_near(cloud, "point", 0)?;
            expect_near(queries.unwrap_or_default(), "query", 0)?;
        }
        let radii = grid.map(|grid| self.radii(grid)).unwrap_or_default();
        let sight = [false, true].map(|is_on_grid| self.lines_of_sight(targets, is_on_grid));
        let [sight_in_tree, sight_on_grid] =
            sight.each_ref().map(|it| it.as_ref().map(|it| it as _));
        let config = &self.config;
        Ok(reference::Task {
            cloud,
            queries,
            config,
            grid,
            radii: &radii,
            sight_in_tree,
            sight_on_grid,
        }
        .run())
    }
}
