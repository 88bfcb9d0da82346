"""Match columns, particles, plots and units, in every tracking stage."""

import numpy as np
import pandas as pd
import pytest
from conftest import TABLE_STAGES

import hitcube

#: The columns of simulated input that are lengths, and their squares.
LENGTHS = r"(true_|in_|out_|beam_|particle_v)?[xyz]"
SQUARES = r"cov_.."
#: Each stage's results that are in its unit of length, in the square of that, and in one over it.
RESULTS = {
    "triplets": ("x end_z cov_x_tx", "var_x end_var_x", ""),
    "straws": ("", "", "k sigma_k cov_phi_k"),
    "doublets": ("dz", "", ""),
    "fit": ("in_y out_x beam_c3 d0 cov_z0_theta", "in_c0 out_c1 var_d0", ""),
    "tracks": ("z0 vertex_z", "cov_d0_z0", ""),
}


def hits_of(samples, stage):
    hits = samples.table(stage).to_pandas()
    if stage == "fit":
        # Each particle has two roads, and every tenth road is of three particles.
        mixed = np.where(hits.track % 10 == 9, hits.index % 3, 0)
        hits["particle"] = hits.track // 2 + 100_000 * mixed
    return hits


def counts_in(summary, stage):
    """The ghosts, the clones, and the particles that count and that were found."""
    score = summary["matching" if stage == "fit" else "score"]
    if stage == "triplets":
        score = score | score["categories"]["velo"]
    elif stage == "tracks":
        score = score | {"ghosts": score["fakes"], "clones": score["duplicates"]}
    return [score[name] for name in ["ghosts", "clones", "particles", "found"]]


@pytest.mark.parametrize("stage", TABLE_STAGES)
def test_the_match_columns_and_the_particles_give_the_summarys_counts(samples, stage, tmp_path):
    report = hitcube.run(stage, hits_of(samples, stage), particles=True, plot=tmp_path / "a.svg")
    tracks, particles = report.results.to_pandas(), report.particles.to_pandas()
    selected = particles[particles.selected == 1]
    if stage == "doublets":
        assert tracks.ghost.sum() == report.score["fakes"] > 0
        assert selected.crossings.sum() == report.score["crossings"]
        assert selected.found_crossings.sum() == report.score["found"] > 0
    else:
        found = [tracks.ghost.sum(), tracks.clone.sum(), len(selected), selected.found.sum()]
        assert found == counts_in(report.summary, stage) and found[3] > 0
    assert ((tracks.particle < 0) == (tracks.ghost == 1)).all()
    assert tracks.purity[tracks.ghost == 0].min() >= 0.5
    keys = ["particle"] if stage == "fit" else ["event", "particle"]
    matched = tracks[(tracks.ghost == 0) & (tracks.get("ok", 1) == 1)].groupby(keys).size()
    assert matched.to_dict() == particles[particles.found == 1].set_index(keys).tracks.to_dict()
    assert selected[["pt", "phi"]].notna().all(axis=None)
    picture = (tmp_path / "a.svg").read_text()
    assert all(words in picture for words in ["efficiency (%)", "ghost rate (%)", "pT (GeV)"])


@pytest.mark.parametrize("stage", TABLE_STAGES)
def test_the_other_unit_of_length_gives_the_same_results_in_that_unit(samples, stage):
    hits = samples.table(stage).to_pandas()
    unit, factor = ("cm", 0.1) if stage == "triplets" else ("mm", 10.0)
    scaled = hits.copy()
    for pattern, power in [(LENGTHS, 1), (SQUARES, 2)]:
        for name in hits.columns[hits.columns.str.fullmatch(pattern)]:
            scaled[name] = hits[name].astype(float) * factor**power
    usual, other = hitcube.run(stage, hits), hitcube.run(stage, scaled, length_unit=unit)
    assert str(usual) == str(other) and not other.warnings
    lent = getattr(hitcube, stage)(scaled, length_unit=unit).to_pandas()
    usual, other = usual.results.to_pandas(), other.results.to_pandas()
    pd.testing.assert_frame_equal(lent, other[lent.columns])
    for names, power in zip(RESULTS[stage], [1, 2, -1], strict=True):
        for name in names.split():
            np.testing.assert_allclose(other[name], usual[name] * factor**power, rtol=1e-6)
    plain = [name for name in usual if name in ["hits", "lower", "chi2", "phi", "pt", "tx", "dphi"]]
    pd.testing.assert_frame_equal(other[plain], usual[plain])


@pytest.mark.parametrize("stage", ["triplets", "straws", "doublets", "tracks"])
def test_the_chosen_event_is_drawn_by_its_truth(samples, stage, tmp_path):
    hits, path = samples.table(stage).to_pandas(), tmp_path / "a.svg"
    hits["event"] += 500
    hitcube.run(stage, hits, plot=path, plot_event=501)
    assert "vent 501:" in path.read_text() and "matched" in path.read_text()
    with pytest.warns(UserWarning, match="no event 7 for `plot_event`"):
        hitcube.run(stage, hits, plot=path, plot_event=7)


def test_tables_that_cannot_be_given_are_refused_or_warned_of(samples, tmp_path):
    hits = samples.table("triplets").drop_columns("particle")
    with pytest.raises(TypeError, match=r"needs hitcube\.run"):
        hitcube.triplets(hits, residuals=True)
    with pytest.raises(ValueError, match="already reads or writes"):
        hitcube.triplets(hits, residuals=tmp_path / "a.csv", vertices=tmp_path / "a.csv")
    with pytest.warns(UserWarning, match="has no truth"):
        assert len(hitcube.run("triplets", hits, particles=True).particles) == 0
    with pytest.warns(UserWarning, match="have no `time`"):
        hitcube.triplets(hits, time_window=1)
    assert not list(tmp_path.iterdir())
