//! The built-in cases of the straws stage, and its snapshot text.

use hitcube_stages::straws::{
    Config, Hits, Selection, SkewletSearch, Straws, Tracks, TubeSearch, Tubes,
};

use super::Simulator;
use crate::case::digest;
use crate::{AnyCase, Case, Snapshot};

/// The tracks that a snapshot spells out. A digest stands for all.
const SHOWN_TRACKS: usize = 10;

/// A case of the straws stage.
pub fn case(name: &str, input: Hits, config: Config, tubes: Tubes) -> Case<Straws> {
    Case {
        name: name.into(),
        input: input.into(),
        needs_f64: false,
        build: Box::new(move |engine| Straws::new(engine, &config, &tubes)),
    }
}

pub(crate) fn cases() -> Vec<Box<dyn AnyCase>> {
    let tubes = Tubes::panda_like();
    let simulated = |name, config, event_gap, events| -> Box<dyn AnyCase> {
        let stream = Simulator { event_gap, ..Simulator::default() }.stream(&tubes, events);
        Box::new(case(
            name,
            Hits::new(&stream.tubes, &stream.times).expect("the columns are sound"),
            config,
            tubes.clone(),
        ))
    };
    let mut plain = Config::default();
    (plain.selection, plain.tube_search, plain.skewlet_search, plain.min_bunch_hits) =
        (Selection::plain(), TubeSearch::All, SkewletSearch::All, 0);
    vec![
        simulated("straws", Config::default(), 50.0, 300),
        simulated("straws_plain", plain, 500.0, 40),
    ]
}

impl Snapshot for Tracks {
    fn snapshot(&self) -> String {
        let rows = self.iter().flat_map(|track| {
            track
                .pivots
                .iter()
                .chain(&track.hits)
                .chain(track.skewlets.iter().flat_map(|it| &it.hits))
        });
        let mut lines = vec![
            format!("{} tracks, digest {:08x}", self.len(), digest(rows.map(|&row| row as u32))),
            format!("{:?}", self.counts()),
        ];
        for (index, track) in
            self.iter().enumerate().step_by(self.len().div_ceil(SHOWN_TRACKS).max(1))
        {
            let z: Vec<f32> = track.skewlets.iter().map(|it| it.position[2]).collect();
            lines.push(format!(
                "  track {index}: pair {}, pivots {:?}, span {:?}, {} hits | phi {:.4} k {:.5} +- {:.5} dip {:.3} chi2 {:.1} z {z:.1?}",
                track.pair, track.pivots, track.span, track.hits.len(), track.phi, track.k, track.fit.sigma_k, track.fit.dip, track.fit.chi2
            ));
        }
        lines.join("\n")
    }
}
