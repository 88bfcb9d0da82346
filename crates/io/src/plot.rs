//! Pictures as SVG or PNG.

use std::error::Error as StdError;
use std::ops::Range;
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::error::{Error, InFile, Result};
use crate::input::extension;
use crate::output::OutputFile;

const SIZE: (u32, u32) = (1500, 560);
/// A PNG is drawn this many times too large and then shrunk, which smooths its lines.
const OVERSAMPLING: u32 = 2;
const FONT: &str = "sans-serif";
/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(204, 121, 167),
];

/// A wide panel and a narrow one, under a title.
#[derive(Debug, Clone, Default)]
pub struct Figure {
    pub(crate) title: String,
    pub(crate) panels: [Panel; 2],
}

/// Points under coloured lines.
#[derive(Debug, Clone, Default)]
pub(crate) struct Panel {
    pub x_label: String,
    pub y_label: String,
    /// Whether both axes get the same range.
    pub square: bool,
    pub points: Vec<(f32, f32)>,
    /// A value from 0 to 1 for each point, or none. A point without one is grey.
    pub shades: Vec<f32>,
    pub lines: Vec<Vec<(f32, f32)>>,
}

/// A format that pictures are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PictureFormat {
    /// `.svg`.
    Svg,
    /// `.png`.
    Png,
}

impl PictureFormat {
    /// The format that the extension of `path` asks for.
    pub fn of(path: &Path) -> Result<Self> {
        let (extension, gzipped) = extension(path);
        match (&*extension, gzipped) {
            ("svg", false) => Ok(Self::Svg),
            ("png", false) => Ok(Self::Png),
            _ => Err(Error::new(path, "a picture's name must end in .svg or .png")),
        }
    }
}

type Drawn<T> = std::result::Result<T, Box<dyn StdError>>;

impl Figure {
    /// Draws the figure into `file`, and puts that in place.
    pub fn save(&self, format: PictureFormat, file: OutputFile) -> Result<()> {
        // The font is built in, so that pictures need none on the machine.
        let font = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
        font.map_err(|_| "the built-in font is damaged").in_file(file.path())?;
        let bytes = match format {
            PictureFormat::Svg => self.svg(),
            PictureFormat::Png => self.png(),
        };
        let bytes = bytes.in_file(file.path())?;
        file.finish_with(&bytes)
    }

    fn svg(&self) -> Drawn<Vec<u8>> {
        let mut text = String::new();
        self.draw(&SVGBackend::with_string(&mut text, SIZE).into_drawing_area(), 1)
            .map_err(|cause| cause.to_string())?;
        Ok(text.into_bytes())
    }

    fn png(&self) -> Drawn<Vec<u8>> {
        let (width, height) = (SIZE.0 * OVERSAMPLING, SIZE.1 * OVERSAMPLING);
        let mut large = vec![0; (3 * width * height) as usize];
        let area = BitMapBackend::with_buffer(&mut large, (width, height)).into_drawing_area();
        self.draw(&area, OVERSAMPLING).map_err(|cause| cause.to_string())?;
        drop(area);

        let block = OVERSAMPLING * OVERSAMPLING;
        let shrunk = |at: u32| {
            let (x, y, colour) =
                (at / 3 % SIZE.0 * OVERSAMPLING, at / 3 / SIZE.0 * OVERSAMPLING, at % 3);
            let sample = |part| {
                large[(3 * ((y + part / OVERSAMPLING) * width + x + part % OVERSAMPLING) + colour)
                    as usize]
            };
            ((0..block).map(|part| u32::from(sample(part))).sum::<u32>() / block) as u8
        };
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, SIZE.0, SIZE.1);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::High);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&(0..3 * SIZE.0 * SIZE.1).map(shrunk).collect::<Vec<_>>())?;
        writer.finish()?;
        Ok(bytes)
    }

    fn draw<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, Shift>,
        scale: u32,
    ) -> DrawResult<(), B> {
        area.fill(&WHITE)?;
        let body = area.margin(10 * scale, 0, 0, 0).titled(&self.title, (FONT, 24 * scale))?;
        let (width, height) = body.dim_in_pixel();
        let (wide, narrow) = body.split_horizontally(width - height);
        self.panels[0].draw(&wide, scale)?;
        self.panels[1].draw(&narrow, scale)?;
        area.present()
    }
}

/// A colour from dark blue through green to yellow, or grey for NaN.
fn shade(value: f32) -> RGBColor {
    const STOPS: [[f32; 3]; 3] = [[60.0, 20.0, 100.0], [35.0, 145.0, 140.0], [245.0, 220.0, 40.0]];
    let along = 2.0 * value.clamp(0.0, 1.0);
    let stop = usize::from(along > 1.0);
    let mix = |part: usize| {
        STOPS[stop][part] + (along - stop as f32) * (STOPS[stop + 1][part] - STOPS[stop][part])
    };
    let [red, green, blue] =
        [0, 1, 2].map(|part| if value.is_nan() { 110 } else { mix(part) as u8 });
    RGBColor(red, green, blue)
}

/// The range of `values`, with a margin.
fn extent(values: impl Iterator<Item = f32>) -> Range<f32> {
    let (least, most) = values
        .map(|value| (value, value))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        .unwrap_or_default();
    let margin = if most > least { 0.03 * (most - least) } else { least.abs().max(1.0) };
    least - margin..most + margin
}

impl Panel {
    fn draw<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, Shift>,
        scale: u32,
    ) -> DrawResult<(), B> {
        let (xs, ys) =
            (self.points.iter().map(|point| point.0), self.points.iter().map(|point| point.1));
        let both = extent(xs.clone().chain(ys.clone()));
        let (across, up) =
            if self.square { (both.clone(), both) } else { (extent(xs), extent(ys)) };
        let mut chart = ChartBuilder::on(area)
            .margin(12 * scale)
            .x_label_area_size(50 * scale)
            .y_label_area_size(50 * scale)
            .build_cartesian_2d(across, up)?;
        let label = |value: &f32| value.to_string();
        chart
            .configure_mesh()
            .disable_mesh()
            .x_desc(&self.x_label)
            .y_desc(&self.y_label)
            .x_label_formatter(&label)
            .y_label_formatter(&label)
            .label_style((FONT, 16 * scale))
            .axis_style(BLACK.stroke_width(scale))
            .draw()?;
        let colours = self.shades.iter().copied().chain(std::iter::repeat(f32::NAN)).map(shade);
        let dot = |(&point, colour): (&(f32, f32), RGBColor)| {
            Circle::new(point, scale + scale / 2, colour.filled())
        };
        chart.draw_series(self.points.iter().zip(colours).map(dot))?;
        let lines = self.lines.iter().zip(COLOURS.iter().cycle());
        chart.draw_series(
            lines.map(|(line, colour)| PathElement::new(line.clone(), colour.stroke_width(scale))),
        )?;
        Ok(())
    }
}
