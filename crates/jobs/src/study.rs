//! What every tracking stage does with truth: match columns, the table of particles, and the picture.

use hitcube_io::events::EventName;
use hitcube_io::plot::Figure;
use hitcube_io::table::ResultTable;
use hitcube_io::{Listed, Message, write_particles};
use hitcube_truth::matching::{Kinematics, Match, Matching, ParticleRow};
use hitcube_truth::rates::Rates;

use crate::{Context, Request, Result, Tables};

/// The option that names the table of particles.
pub(crate) const PARTICLES: &str = "particles";

/// The rates and the picture so far, and the matches and particles of the current chunk.
#[derive(Default)]
pub(crate) struct Study {
    /// The stage's own columns in the table of particles.
    columns: &'static [&'static str],
    is_listing: bool,
    is_drawing: bool,
    chosen_event: Option<i64>,
    has_truth: bool,
    rates: Rates,
    /// The picture of an event, and whether no later one will replace it.
    event: Option<(Figure, bool)>,
    /// The chunk's tracks, and their matches up to the last that has truth.
    tracks: usize,
    matches: Option<Vec<Match>>,
    particles: Vec<Listed>,
}

impl Study {
    pub fn new(
        request: &Request,
        columns: &'static [&str],
        is_listing: bool,
        chosen_event: Option<i64>,
    ) -> Self {
        Self {
            columns,
            is_listing,
            is_drawing: request.plot.is_some(),
            chosen_event,
            ..Self::default()
        }
    }

    /// Whether it has any use for particles.
    pub fn wants_particles(&self) -> bool {
        self.is_listing || self.is_drawing
    }

    /// Whether particles are written, and not only drawn.
    pub fn is_listing(&self) -> bool {
        self.is_listing
    }

    /// Calls `draw` if the event `id` is the chosen one, or without a choice the first that has `tracks`.
    pub fn offer_event(&mut self, id: i64, tracks: usize, draw: impl FnOnce() -> Figure) {
        let is_final = self.chosen_event.map_or(tracks > 0, |chosen| chosen == id);
        let is_better = self
            .event
            .as_ref()
            .map_or(is_final || self.chosen_event.is_none(), |(_, done)| is_final && !done);
        if self.is_drawing && is_better {
            self.event = Some((draw(), is_final));
        }
    }

    /// Takes the next `tracks`, which have `matches` if their event has truth, and the occupancy of each.
    pub fn add_tracks(
        &mut self,
        tracks: impl ExactSizeIterator<Item = (Kinematics, f32)>,
        matches: Option<&[Match]>,
    ) {
        let (before, count) = (self.tracks, tracks.len());
        self.tracks += count;
        let Some(matches) = matches else { return };
        self.has_truth = true;
        let all = self.matches.get_or_insert_default();
        all.resize(before, Match::UNKNOWN);
        all.extend(matches);
        for ((kinematics, occupancy), matched) in
            tracks.zip(matches).take(if self.is_drawing { count } else { 0 })
        {
            self.rates.add_track(matched, kinematics, occupancy);
        }
    }

    pub fn add_particle(&mut self, particle: Listed, occupancy: f32) {
        if self.is_drawing {
            self.rates.add_particle(&particle.1, occupancy);
        }
        self.particles.extend(self.is_listing.then_some(particle));
    }

    /// Takes the tracks and the particles of one `event` of so many `hits`.
    pub fn add_event(
        &mut self,
        event: EventName,
        hits: usize,
        tracks: impl ExactSizeIterator<Item = Kinematics>,
        matching: Option<Matching>,
    ) {
        self.add_tracks(
            tracks.map(|it| (it, hits as f32)),
            matching.as_ref().map(|it| &it.tracks[..]),
        );
        let particles: Vec<ParticleRow> =
            matching.filter(|_| self.wants_particles()).map(|it| it.particles).unwrap_or_default();
        particles
            .into_iter()
            .for_each(|particle| self.add_particle((event, particle), hits as f32));
    }

    /// Ends a chunk. It writes the particles, and has `write` write the results with their matches.
    pub fn write(
        &mut self,
        tables: &mut Tables,
        write: impl FnOnce(&mut ResultTable, Option<&[Match]>) -> hitcube_io::Result<()>,
    ) -> Result<()> {
        let (matches, tracks) = (self.matches.take(), std::mem::take(&mut self.tracks));
        tables.main(|table| {
            let mut matches = matches.or_else(|| table.needs("purity").then(Vec::new));
            matches.iter_mut().for_each(|all| all.resize(tracks, Match::UNKNOWN));
            write(table, matches.as_deref())
        })?;
        tables.side(PARTICLES, |table| {
            write_particles(table, self.columns, &std::mem::take(&mut self.particles))
        })
    }

    /// Gives the last warnings, and the picture of the event with the rates below it.
    pub fn finish(mut self, context: &Context) -> Figure {
        let event = self.event.take().map(|(figure, _)| figure);
        self.finish_below(event, context)
    }

    /// The same for a stage that draws the top of its picture by itself, if it can.
    pub fn finish_below(self, top: Option<Figure>, context: &Context) -> Figure {
        let missing = self.chosen_event.filter(|_| top.is_none());
        let warnings = [
            (self.is_listing && !self.has_truth).then(|| {
                Message::new("the input has no truth, so the table of ")
                    .option(PARTICLES)
                    .text(" is empty")
            }),
            missing.map(|id| match self.is_drawing {
                true => {
                    Message::new(format!("the input has no event {id} for ")).option("plot_event")
                }
                false => Message::default()
                    .option("plot_event")
                    .text(" has no effect without ")
                    .option("plot"),
            }),
        ];
        context.warn(warnings.into_iter().flatten());
        let title = missing.map_or("No tracks".into(), |id| format!("No event {id}"));
        top.unwrap_or_else(|| Figure::titled(title)).with_rates(&self.rates)
    }
}
