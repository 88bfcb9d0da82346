//! The flags of the tensor stage.

mod simulate;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};
use hitcube::tensor::{Centre, Cloud, Config, Field, Precision, Tensor, Weight, suggest_radius};
use hitcube_io::cloud::CloudFormat;
use hitcube_jobs::tensor::{Options, StageJob};
use hitcube_truth::Case;

pub use simulate::SimulateArgs;

use crate::flags::{Common, ConfigFlags, choice, picture_path};
use crate::stage::{Extras, MAX_HELD, StageFlags};

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct Flags {
    /// A point cloud: LAS, LAZ, PLY, PCD, Parquet, or text with x, y and z; it may be gzipped
    #[arg(value_name = "CLOUD", required_unless_present = "print_config")]
    input: Option<PathBuf>,
    /// How far a neighbour may be, in the cloud's unit [default: what gives about 30]
    #[arg(long, value_name = "R", allow_negative_numbers = true, value_parser = radius)]
    radius: Option<f64>,
    /// The point that the tensor is taken about [default: centroid]
    #[arg(long, alias = "center", ignore_case = true, value_parser = choice::<Centre>(&["centroid", "point"]))]
    centre: Option<Centre>,
    /// A neighbour's weight by its distance [default: constant]
    #[arg(long, ignore_case = true, value_parser = choice::<Weight>(&["constant", "linear", "quadratic", "inverse_square", "cubic", "quartic", "quintic"]))]
    weight: Option<Weight>,
    /// What to compute, with commas between: all, or any of tensor, eigenvalues, eigenvectors,
    /// normal, westin, linearity, planarity, sphericity, anisotropy, omnivariance, eigenentropy,
    /// surface_variation, eigenvalue_sum, pca1, pca2, verticality; neighbours is always there
    /// [default: normal,linearity,planarity,sphericity,verticality]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = fields)]
    fields: Vec<Vec<Field>>,
    /// Turn normals towards this point [default: up]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true, value_parser = viewpoint)]
    viewpoint: Option<[f64; 3]>,
    /// The results' floats; f16 is computed in f32 [default: f32]
    #[arg(long, ignore_case = true, value_parser = choice::<Precision>(&["f16", "f32", "f64"]))]
    precision: Option<Precision>,
    /// LAS classes that are no one's neighbours, such as 7,18 for noise; their rows are kept
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    exclude_classes: Vec<u8>,
    #[command(flatten)]
    flags: ConfigFlags,
}

fn radius(text: &str) -> Result<f64> {
    let mut config = Config::default();
    let radius = config
        .radius
        .insert(text.parse().map_err(|_| anyhow::anyhow!("it must be a positive number"))?)
        .to_owned();
    config.validate()?;
    Ok(radius)
}

fn fields(name: &str) -> hitcube::Result<Vec<Field>> {
    if name.eq_ignore_ascii_case("all") { Ok(Field::ALL.to_vec()) } else { Ok(vec![name.parse()?]) }
}

fn viewpoint(text: &str) -> Result<[f64; 3], &'static str> {
    let numbers: Option<Vec<f64>> = text
        .split(',')
        .map(|number| number.trim().parse().ok().filter(|it: &f64| it.is_finite()))
        .collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or("it must be three numbers with commas between")
}

/// Takes the path of a cloud, so that a wrong extension is a usage error.
fn cloud_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| CloudFormat::of(&path).map(|_| path))
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub stage: Flags,
    /// The cloud with its new fields: .las, .laz, .ply, .pcd, .xyz, .txt, .csv, .csv.gz or
    /// .parquet [default: the summary alone]
    #[arg(short, long, value_name = "OUT", value_parser = cloud_path())]
    output: Option<PathBuf>,
    /// Draw the cloud, coloured by a feature: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
}

impl RunArgs {
    pub fn extras(&self) -> Extras<Options> {
        Extras {
            output: self.output.clone(),
            plot: self.plot.clone(),
            options: self.stage.options(),
        }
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
        self.input.as_slice()
    }

    fn config_flags(&self) -> &ConfigFlags {
        &self.flags
    }

    fn config(&self) -> Result<Config> {
        let mut config: Config = self.flags.load::<StageJob>(self.inputs())?;
        config.radius = self.radius.or(config.radius);
        config.centre = self.centre.unwrap_or(config.centre);
        config.weight = self.weight.unwrap_or(config.weight);
        config.viewpoint = self.viewpoint.or(config.viewpoint);
        config.precision = self.precision.unwrap_or(config.precision);
        if !self.fields.is_empty() {
            config.fields = self.fields.concat();
        }
        config.validate()?;
        Ok(config)
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.exclude_classes = self.exclude_classes.clone();
        options
    }

    /// The input `repeat` times over, in copies that stand side by side without touching.
    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Tensor>>> {
        let (mut config, mut tile) = (self.config()?, Cloud::new());
        self.read_chunks(common, |read| {
            tile = read.points;
            Ok(())
        })?;
        ensure!(!tile.is_empty(), "the cloud has no points");
        ensure!(
            tile.len().saturating_mul(repeat) <= MAX_HELD,
            "verify and bench take at most {MAX_HELD} points"
        );
        let radius = *config
            .radius
            .get_or_insert_with(|| suggest_radius(&tile, hitcube::tensor::TYPICAL_NEIGHBOURS));
        let pitch = hitcube_io::cloud::extents(&tile)
            .map(|extent| extent.end - extent.start + 2.0 * radius);
        let across = (repeat as f64).sqrt().ceil() as usize;
        let copy = |number: usize| {
            let shift = |axis: usize, tiles: usize| {
                if tiles == 0 { 0.0 } else { tiles as f64 * pitch[axis] }
            };
            let (dx, dy) = (shift(0, number % across), shift(1, number / across));
            tile.iter().map(move |&[x, y, z]| [x + dx, y + dy, z])
        };
        Ok(vec![hitcube_truth::tensor::case(
            "tensor",
            (0..repeat).flat_map(copy).collect::<Cloud>(),
            config,
        )])
    }

    fn items(input: &[[f64; 3]]) -> usize {
        input.len()
    }
}
