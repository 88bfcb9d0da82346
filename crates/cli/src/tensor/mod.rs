//! The flags of the tensor stage.

mod simulate;
mod values;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use hitcube::tensor::{
    Centre, Cloud, Config, Convention, Field, Precision, Tensor, Weight, suggest_radius,
};
use hitcube_jobs::tensor::{Options, StageJob, Targets, parse_memory};
use hitcube_truth::Case;

pub use simulate::SimulateArgs;
use values::{Viewpoint, attributes, cloud_or_folder, counts, fields, radius, viewpoint};

use crate::flags::{Columns, Common, ConfigFlags, choice, picture_path};
use crate::stage::{Extras, MAX_HELD, StageFlags};

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct Flags {
    /// A point cloud: LAS, LAZ, PLY, PCD, Parquet, or text with x, y and z; it may be gzipped.
    /// Several, or a folder, are the tiles of one cloud
    #[arg(value_name = "CLOUD", required_unless_present = "print_config")]
    inputs: Vec<PathBuf>,
    /// How far a neighbour may be, in the cloud's unit; several, with commas between, give several
    /// scales [default: without --knn, what gives about 30]
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_negative_numbers = true, value_parser = radius)]
    radius: Vec<f64>,
    /// Take this many nearest neighbours, with the point itself; several, such as 10,20 or
    /// 10..50:5, give several scales
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_negative_numbers = true, value_parser = counts)]
    knn: Vec<Vec<u32>>,
    /// With --knn, also take all points that are this near
    #[arg(long, value_name = "R", allow_negative_numbers = true, value_parser = radius)]
    min_radius: Option<f64>,
    /// Give each point only the value of --knn at which its eigenentropy is least
    #[arg(long)]
    best_k: bool,
    /// Compute at the points of this cloud instead, which are no one's neighbours
    #[arg(long, value_name = "QUERIES")]
    at: Option<PathBuf>,
    /// The point that the tensor is taken about [default: centroid]
    #[arg(long, alias = "center", ignore_case = true, value_parser = choice::<Centre>(&["centroid", "point"]))]
    centre: Option<Centre>,
    /// A neighbour's weight by its distance [default: constant]
    #[arg(long, ignore_case = true, value_parser = choice::<Weight>(&["constant", "linear", "quadratic", "inverse_square", "cubic", "quartic", "quintic"]))]
    weight: Option<Weight>,
    /// What to compute, with commas between: all, or any of tensor, eigenvalues, eigenvectors,
    /// normal, westin, linearity, planarity, sphericity, anisotropy, omnivariance, eigenentropy,
    /// surface_variation, eigenvalue_sum, pca1, pca2, verticality, normalised_eigenentropy, length,
    /// surface, roughness, surface_density, volume_density, height_range, mean_distance,
    /// kth_distance; neighbours is always there
    /// [default: normal,linearity,planarity,sphericity,verticality]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = fields)]
    fields: Vec<Vec<Field>>,
    /// Turn normals towards this point, or with `file` towards a PCD's own viewpoint [default: up]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = viewpoint)]
    viewpoint: Option<Viewpoint>,
    /// Turn each normal towards the position in these three attributes of its point
    #[arg(long, value_name = "NAMES", value_parser = attributes, conflicts_with = "viewpoint")]
    sensor: Option<[String; 3]>,
    /// With --knn, turn normals to agree with their neighbours', as a mesh needs
    #[arg(long)]
    propagate: bool,
    /// Whose formulas the features follow [default: standard]
    #[arg(long, ignore_case = true, value_parser = choice::<Convention>(&["standard", "pdal", "pgeof"]))]
    convention: Option<Convention>,
    /// The results' floats; f16 is computed in f32 [default: f32]
    #[arg(long, ignore_case = true, value_parser = choice::<Precision>(&["f16", "f32", "f64"]))]
    precision: Option<Precision>,
    /// LAS classes that are no one's neighbours, such as 7,18 for noise; their rows are kept
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    exclude_classes: Vec<u8>,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    flags: ConfigFlags,
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub stage: Flags,
    /// The cloud with its new fields: .las, .laz, .ply, .pcd, .xyz, .txt, .csv, .csv.gz or
    /// .parquet. For several clouds it is a folder [default: the summary alone]
    #[arg(short, long, value_name = "OUT", value_parser = cloud_or_folder())]
    output: Option<PathBuf>,
    /// Stay within this much memory, such as 2G, by keeping the rest on disk
    #[arg(long, value_name = "BYTES", value_parser = parse_memory)]
    memory: Option<u64>,
    /// In LAS and LAZ, store ratios and normals as scaled integers with this many decimals
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=4))]
    decimals: Option<u8>,
    /// Convert colours to the range that readers of the output's format expect [default: keep their numbers]
    #[arg(long, alias = "scale-colors")]
    scale_colours: bool,
    /// Draw the cloud, coloured by a feature: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
}

impl RunArgs {
    pub fn extras(&self) -> Extras<Options> {
        let mut options = self.stage.options();
        (options.memory, options.decimals) = (self.memory, self.decimals);
        options.scale_colours = self.scale_colours;
        Extras { output: self.output.clone(), plot: self.plot.clone(), options }
    }
}

impl StageFlags for Flags {
    type Stage = Tensor;
    type Job = StageJob;

    const ABOUT: &str = "Give each point of a cloud its normal and the shape of its neighbourhood";
    const SIMULATES: &str = "An airborne survey of ground, houses, trees and cables";
    const TITLE: &str = "The point-cloud tensors";
    const ITEM: &str = "point";

    fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    fn config_flags(&self) -> &ConfigFlags {
        &self.flags
    }

    fn config(&self) -> Result<Config> {
        let mut config: Config = self.flags.load::<StageJob>(self.inputs())?;
        match self.radius[..] {
            [] => {}
            [radius] => (config.radius, config.radii) = (Some(radius), Vec::new()),
            _ => (config.radius, config.radii) = (None, self.radius.clone()),
        }
        if !self.knn.is_empty() {
            config.knn = self.knn.concat();
        }
        config.min_radius = self.min_radius.or(config.min_radius);
        config.best_k |= self.best_k;
        config.propagate |= self.propagate;
        config.convention = self.convention.unwrap_or(config.convention);
        config.centre = self.centre.unwrap_or(config.centre);
        config.weight = self.weight.unwrap_or(config.weight);
        config.viewpoint = match self.viewpoint {
            Some(Viewpoint::Point(point)) => Some(point),
            None if self.sensor.is_none() => config.viewpoint,
            _ => None,
        };
        config.precision = self.precision.unwrap_or(config.precision);
        if !self.fields.is_empty() {
            config.fields = self.fields.concat();
        }
        config.validate()?;
        Ok(config)
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.exclude_classes, options.columns) =
            (self.exclude_classes.clone(), self.columns.map());
        (options.at, options.sensor) = (self.at.clone(), self.sensor.clone());
        options.file_viewpoint = self.viewpoint == Some(Viewpoint::OfFile);
        options
    }

    /// The input `repeat` times over, in copies that stand side by side without touching.
    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Tensor>>> {
        let (mut config, mut tile, mut targets) =
            (self.config()?, Cloud::new(), Targets::default());
        self.read_chunks(common, |read| {
            ensure!(read.is_whole(), "verify and bench take one cloud, not tiles");
            (tile, targets) = (read.points, read.targets);
            Ok(())
        })?;
        ensure!(!tile.is_empty(), "the cloud has no points");
        ensure!(
            tile.len().saturating_mul(repeat) <= MAX_HELD,
            "verify and bench take at most {MAX_HELD} points"
        );
        let typical = || suggest_radius(&tile, hitcube::tensor::TYPICAL_NEIGHBOURS);
        if config.chooses_radius() {
            config.radius = Some(typical());
        }
        let radius = config
            .radii
            .iter()
            .copied()
            .chain(config.radius)
            .reduce(f64::max)
            .unwrap_or_else(typical);
        let pitch = hitcube_io::cloud::extents(&tile)
            .map(|extent| extent.end - extent.start + 2.0 * radius);
        let across = (repeat as f64).sqrt().ceil() as usize;
        let copies = |points: &[[f64; 3]]| -> Cloud {
            let shift = |axis: usize, tiles: usize| {
                if tiles == 0 { 0.0 } else { tiles as f64 * pitch[axis] }
            };
            let shifts =
                (0..repeat).map(|number| (shift(0, number % across), shift(1, number / across)));
            shifts
                .flat_map(|(dx, dy)| points.iter().map(move |&[x, y, z]| [x + dx, y + dy, z]))
                .collect()
        };
        let [queries, sensors] =
            [targets.queries, targets.sensors].map(|it| it.map(|it| Arc::new(copies(&it))));
        let case = hitcube_truth::tensor::case("tensor", copies(&tile), config.clone());
        let targets = Targets { queries, sensors };
        Ok(vec![Case { build: Box::new(move |engine| targets.stage(engine, &config)), ..case }])
    }

    fn items(input: &[[f64; 3]]) -> usize {
        input.len()
    }
}
