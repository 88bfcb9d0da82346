//! Pictures as SVG or PNG.

mod event;
mod panel;
mod studies;

use std::error::Error as StdError;
use std::io::Write;
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

pub(crate) use event::Scene;
pub(crate) use panel::{Panel, Point, Series};
pub(crate) use studies::histogram;

use crate::error::{Error, InFile, Result};
use crate::input::extension;
use crate::output::OutputFile;

const WIDTH: u32 = 1500;
/// The heights of the title, of a row with a square panel, and of any other row.
const HEIGHTS: [u32; 3] = [44, 516, 340];
/// A PNG is drawn this many times too large and then shrunk, which smooths its lines.
const OVERSAMPLING: u32 = 2;
const FONT: &str = "sans-serif";

/// Rows of panels under a title.
#[derive(Debug, Clone, Default)]
pub struct Figure {
    pub(crate) title: String,
    pub(crate) rows: Vec<Vec<Panel>>,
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

fn height_of(row: &[Panel]) -> u32 {
    HEIGHTS[if row.iter().any(|panel| panel.square) { 1 } else { 2 }]
}

impl Figure {
    /// One that only says why there is nothing to draw.
    pub fn titled(title: impl Into<String>) -> Self {
        Self { title: title.into(), rows: Vec::new() }
    }

    fn with_row(mut self, panels: impl IntoIterator<Item = Panel>) -> Self {
        self.rows.extend(Some(Vec::from_iter(panels)).filter(|row| !row.is_empty()));
        self
    }

    fn size(&self) -> (u32, u32) {
        (WIDTH, HEIGHTS[0] + self.rows.iter().map(|row| height_of(row)).sum::<u32>())
    }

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
        self.draw(&SVGBackend::with_string(&mut text, self.size()).into_drawing_area(), 1)
            .map_err(|cause| cause.to_string())?;
        Ok(text.into_bytes())
    }

    fn png(&self) -> Drawn<Vec<u8>> {
        let size = self.size();
        let (width, height) = (size.0 * OVERSAMPLING, size.1 * OVERSAMPLING);
        let mut large = vec![0; (3 * width * height) as usize];
        let area = BitMapBackend::with_buffer(&mut large, (width, height)).into_drawing_area();
        self.draw(&area, OVERSAMPLING).map_err(|cause| cause.to_string())?;
        drop(area);

        let block = OVERSAMPLING * OVERSAMPLING;
        let shrunk = |at: u32| {
            let (x, y, colour) =
                (at / 3 % size.0 * OVERSAMPLING, at / 3 / size.0 * OVERSAMPLING, at % 3);
            let sample = |part| {
                large[(3 * ((y + part / OVERSAMPLING) * width + x + part % OVERSAMPLING) + colour)
                    as usize]
            };
            ((0..block).map(|part| u32::from(sample(part))).sum::<u32>() / block) as u8
        };
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, size.0, size.1);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::High);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&(0..3 * size.0 * size.1).map(shrunk).collect::<Vec<_>>())?;
        writer.finish()?;
        Ok(bytes)
    }

    fn draw<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, Shift>,
        scale: u32,
    ) -> DrawResult<(), B> {
        area.fill(&WHITE)?;
        let (title, mut rest) = area.split_vertically(HEIGHTS[0] * scale);
        title.margin(10 * scale, 0, 0, 0).titled(&self.title, (FONT, 24 * scale))?;
        for row in &self.rows {
            let (height, squares) =
                (height_of(row), row.iter().filter(|it| it.square).count() as u32);
            // A lone curve is not stretched across the page.
            let shared = (WIDTH - squares * height)
                / (row.len() as u32 - squares).max(if squares == 0 { 2 } else { 1 });
            let mut strip;
            (strip, rest) = rest.split_vertically(height * scale);
            for panel in row {
                let own;
                (own, strip) =
                    strip.split_horizontally(if panel.square { height } else { shared } * scale);
                panel.draw(&own, scale)?;
            }
        }
        area.present()
    }
}
