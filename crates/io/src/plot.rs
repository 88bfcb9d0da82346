//! Pictures as SVG or PNG.

use std::error::Error as StdError;
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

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
    /// The legend's name for each of the first lines.
    pub names: Vec<String>,
    /// Whether the x values are decimal logarithms, to be labelled with their powers.
    pub logarithmic: bool,
}

impl Panel {
    pub fn labelled(x_label: &str, y_label: &str) -> Self {
        Self { x_label: x_label.into(), y_label: y_label.into(), ..Self::default() }
    }
}

/// A picture that appears at its path only on [`PictureFile::finish_after`].
pub struct PictureFile(Option<(PictureFormat, OutputFile)>);

impl PictureFile {
    /// Starts the picture, if one is asked for.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let start = |path| Ok((PictureFormat::of(path)?, OutputFile::create(path)?));
        path.map(start).transpose().map(Self)
    }

    /// Whether a picture is asked for.
    pub fn is_wanted(&self) -> bool {
        self.0.is_some()
    }

    /// Draws the figure, and puts it in place once `finish_results` has put the run's other
    /// output in place, so that neither appears if either cannot be written.
    pub fn finish_after<T>(
        self,
        figure: impl FnOnce() -> Figure,
        finish_results: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let Some((format, mut file)) = self.0 else { return finish_results() };
        let bytes = figure().render(format).in_file(file.path())?;
        file.write_all(&bytes).and_then(|()| file.flush()).in_file(file.path())?;
        let results = finish_results()?;
        file.finish().map(|()| results)
    }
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
    fn render(&self, format: PictureFormat) -> Drawn<Vec<u8>> {
        // The font is built in, so that pictures need none on the machine.
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| "the built-in font is damaged")?;
        match format {
            PictureFormat::Svg => self.svg(),
            PictureFormat::Png => self.png(),
        }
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
        let all = self.points.iter().chain(self.lines.iter().flatten());
        let (xs, ys) = (all.clone().map(|point| point.0), all.map(|point| point.1));
        let both = extent(xs.clone().chain(ys.clone()));
        let (across, up) =
            if self.square { (both.clone(), both) } else { (extent(xs), extent(ys)) };
        // Steps that add up to 0 may miss it by a rounding error.
        let noise = 1e-6 * (across.end - across.start).min(up.end - up.start);
        let label = |value: &f32| if value.abs() < noise { "0".into() } else { value.to_string() };
        let mut chart = ChartBuilder::on(area)
            .margin(12 * scale)
            .x_label_area_size(50 * scale)
            .y_label_area_size(64 * scale)
            .build_cartesian_2d(across, up)?;
        chart
            .configure_mesh()
            .disable_mesh()
            .x_desc(&self.x_label)
            .y_desc(&self.y_label)
            .x_label_formatter(&label)
            .x_labels(if self.logarithmic { 0 } else { 11 })
            .y_label_formatter(&label)
            .label_style((FONT, 16 * scale))
            .axis_style(BLACK.stroke_width(scale))
            .draw()?;
        let powers = (-6..=6).flat_map(|power| [1, 2, 5].map(|digit| format!("{digit}e{power}")));
        for value in powers.filter_map(|text| text.parse::<f32>().ok()).filter(|_| self.logarithmic)
        {
            if chart.x_range().contains(&value.log10()) {
                let (x, y) = chart.backend_coord(&(value.log10(), chart.y_range().start));
                let (x, y, step) =
                    (x - area.get_base_pixel().0, y - area.get_base_pixel().1, 5 * scale as i32);
                area.draw(&PathElement::new([(x, y), (x, y + step)], BLACK.stroke_width(scale)))?;
                let style =
                    TextStyle::from((FONT, 16 * scale)).pos(Pos::new(HPos::Center, VPos::Top));
                area.draw_text(&label(&value), &style, (x, y + 2 * step))?;
            }
        }
        let colours = self.shades.iter().copied().chain(std::iter::repeat(f32::NAN)).map(shade);
        let dot = |(&point, colour): (&(f32, f32), RGBColor)| {
            Circle::new(point, scale + scale / 2, colour.filled())
        };
        chart.draw_series(self.points.iter().zip(colours).map(dot))?;
        let lines = self.lines.iter().zip(COLOURS.iter().cycle());
        chart.draw_series(
            lines.map(|(line, colour)| PathElement::new(line.clone(), colour.stroke_width(scale))),
        )?;
        for (name, colour) in self.names.iter().zip(COLOURS) {
            let sample = move |(x, y)| {
                PathElement::new(
                    [(x, y), (x + 20 * scale as i32, y)],
                    colour.stroke_width(2 * scale),
                )
            };
            chart.draw_series(std::iter::empty::<Pixel<(f32, f32)>>())?.label(name).legend(sample);
        }
        if !self.names.is_empty() {
            let mut legend = chart.configure_series_labels();
            legend.position(SeriesLabelPosition::UpperRight).legend_area_size(28 * scale);
            legend.background_style(WHITE.mix(0.8)).label_font((FONT, 16 * scale)).draw()?;
        }
        Ok(())
    }
}
