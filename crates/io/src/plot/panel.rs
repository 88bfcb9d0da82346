//! One pair of axes, and what is drawn between them.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::FONT;

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(86, 180, 233),
    RGBColor(204, 121, 167),
];

/// More dots than this in a series are drawn small.
const MANY_DOTS: usize = 300;

pub(crate) type Point = (f32, f32);

/// Lines and dots of one colour.
#[derive(Debug, Clone, Default)]
pub(crate) struct Series {
    /// For the legend, unless it is empty.
    pub name: String,
    /// Any number. The colours repeat.
    pub colour: usize,
    pub lines: Vec<Vec<Point>>,
    pub dots: Vec<Point>,
}

impl Series {
    pub fn line(colour: usize, line: Vec<Point>) -> Self {
        Self { colour, lines: vec![line], ..Self::default() }
    }

    /// Adds a dot, with a bar to each side of it and one above and below.
    pub fn add_cross(&mut self, (x, y): Point, across: [f32; 2], up: [f32; 2]) {
        self.dots.push((x, y));
        self.lines.extend([across.map(|x| (x, y)).to_vec(), up.map(|y| (x, y)).to_vec()]);
    }
}

/// Small points under coloured series.
#[derive(Debug, Clone, Default)]
pub(crate) struct Panel {
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    /// Whether both axes get the same range.
    pub square: bool,
    pub points: Vec<Point>,
    /// A value from 0 to 1 for each point, or none. A point without one is grey.
    pub shades: Vec<f32>,
    pub series: Vec<Series>,
    /// Points that the axes reach, and that are not drawn.
    pub reach: Vec<Point>,
    /// Whether the x values are decimal logarithms, to be labelled with their powers.
    pub logarithmic: bool,
    /// If they are positions in a list, what each is called.
    pub ids: Vec<u32>,
}

impl Panel {
    pub fn labelled(x_label: &str, y_label: &str) -> Self {
        Self { x_label: x_label.into(), y_label: y_label.into(), ..Self::default() }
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
    pub(super) fn draw<B: DrawingBackend>(
        &self,
        area: &DrawingArea<B, Shift>,
        scale: u32,
    ) -> DrawResult<(), B> {
        let drawn = self.series.iter().flat_map(|it| it.lines.iter().flatten().chain(&it.dots));
        let all = self
            .points
            .iter()
            .chain(&self.reach)
            .chain(drawn)
            .filter(|(x, y)| x.is_finite() && y.is_finite());
        let (xs, ys) = (all.clone().map(|point| point.0), all.map(|point| point.1));
        let both = extent(xs.clone().chain(ys.clone()));
        let (across, up) =
            if self.square { (both.clone(), both) } else { (extent(xs), extent(ys)) };
        // Steps that add up to a round number may miss it by a rounding error.
        let label = |value: &f32, range: &Range<f32>| {
            let step = 10f64.powf(f64::from(range.end - range.start).log10().floor() - 3.0);
            (((f64::from(*value) / step).round() * step) as f32 + 0.0).to_string()
        };
        let x_label = |value: &f32| match self.ids.get(*value as usize) {
            _ if self.ids.is_empty() => label(value, &across),
            Some(id) if *value >= 0.0 && value.fract() == 0.0 => id.to_string(),
            _ => String::new(),
        };
        let (is_narrow, decades) = (area.dim_in_pixel().0 < 480 * scale, across.end - across.start);
        let mut builder = ChartBuilder::on(area);
        if !self.title.is_empty() {
            builder.caption(&self.title, (FONT, 17 * scale));
        }
        let mut chart = builder
            .margin(12 * scale)
            .x_label_area_size(50 * scale)
            .y_label_area_size(64 * scale)
            .build_cartesian_2d(across.clone(), up.clone())?;
        chart
            .configure_mesh()
            .disable_mesh()
            .x_desc(&self.x_label)
            .y_desc(&self.y_label)
            .x_label_formatter(&x_label)
            .x_labels(if self.logarithmic {
                0
            } else if is_narrow {
                7
            } else {
                11
            })
            .y_labels(8)
            .y_label_formatter(&|value| label(value, &up))
            .label_style((FONT, 16 * scale))
            .axis_style(BLACK.stroke_width(scale))
            .draw()?;
        let digits: &[u32] = match decades {
            ..0.7 => &[10, 15, 20, 30, 40, 50, 70],
            _ if decades > if is_narrow { 1.6 } else { 3.0 } => &[10],
            _ => &[10, 20, 50],
        };
        let powers =
            (-7..=8).flat_map(|power| digits.iter().map(move |digit| format!("{digit}e{power}")));
        for value in powers.filter_map(|text| text.parse::<f32>().ok()).filter(|_| self.logarithmic)
        {
            if chart.x_range().contains(&value.log10()) {
                let (x, y) = chart.backend_coord(&(value.log10(), chart.y_range().start));
                let (x, y, step) =
                    (x - area.get_base_pixel().0, y - area.get_base_pixel().1, 5 * scale as i32);
                area.draw(&PathElement::new([(x, y), (x, y + step)], BLACK.stroke_width(scale)))?;
                let style =
                    TextStyle::from((FONT, 16 * scale)).pos(Pos::new(HPos::Center, VPos::Top));
                area.draw_text(&value.to_string(), &style, (x, y + 2 * step))?;
            }
        }
        let colours = self.shades.iter().copied().chain(std::iter::repeat(f32::NAN)).map(shade);
        let dot = |(&point, colour): (&(f32, f32), RGBColor)| {
            Circle::new(point, scale + scale / 2, colour.filled())
        };
        chart.draw_series(self.points.iter().zip(colours).map(dot))?;
        for series in &self.series {
            let colour = COLOURS[series.colour % COLOURS.len()];
            // In pixels, a thick line has long spikes at sharp corners, so it is drawn in pieces.
            let pieces = series
                .lines
                .iter()
                .flat_map(|line| line.windows(if scale > 1 { 2 } else { line.len().max(2) }));
            chart.draw_series(
                pieces.map(|line| PathElement::new(line, colour.stroke_width(scale))),
            )?;
            let radius = if series.dots.len() > MANY_DOTS {
                scale + scale / 2
            } else {
                2 * scale + scale / 2
            };
            let dots = chart.draw_series(
                series.dots.iter().map(|&dot| Circle::new(dot, radius, colour.filled())),
            )?;
            if !series.name.is_empty() {
                dots.label(&series.name).legend(move |(x, y)| {
                    PathElement::new(
                        [(x, y), (x + 20 * scale as i32, y)],
                        colour.stroke_width(3 * scale),
                    )
                });
            }
        }
        if self.series.iter().any(|series| !series.name.is_empty()) {
            let mut legend = chart.configure_series_labels();
            legend.position(SeriesLabelPosition::UpperRight).legend_area_size(28 * scale);
            legend.background_style(WHITE.mix(0.8)).label_font((FONT, 16 * scale)).draw()?;
        }
        Ok(())
    }
}
