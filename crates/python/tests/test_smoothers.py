"""Both smoothers, against global least squares in f64 and against truth."""

import numpy as np
import pandas as pd
import pytest

import hitcube

Z = np.array([0, 150, 300, 375, 450, 600, 750.0])
TESTED, SIGMA, THICKNESS, MOMENTUM = 3, 0.0035, 7.5e-4, 4.5
KINK = 0.0136 / MOMENTUM * THICKNESS**0.5 * (1 + 0.038 * np.log(THICKNESS))
RADII = [2.34, 3.14, 3.92, 19.62, 24.56, 34.39, 39.33]
LAYERS = [0.005] * 3 + [0.01] * 4
BZ, PION = -5.0, 0.13957


def solved(design, values, sigmas):
    """The parameters of a weighted linear fit, and their covariance."""
    inverse = np.linalg.pinv(design / sigmas[:, None], rcond=1e-15)
    return inverse @ (values / sigmas), inverse @ inverse.T


def unbiased(design, values, sigmas, rows):
    """The residuals of some rows against a fit of the others, and their standard deviations."""
    rest = np.delete(np.arange(len(values)), rows)
    found, covariance = solved(design[rest], values[rest], sigmas[rest])
    spread = np.diag(design[rows] @ covariance @ design[rows].T)
    return values[rows] - design[rows] @ found, np.sqrt(spread + sigmas[rows] ** 2)


def assert_close(found, errors, expected, sigmas):
    assert (np.abs(np.asarray(found) - expected) < 0.02 * sigmas).all()
    np.testing.assert_allclose(errors, sigmas, rtol=0.02)


def telescope(**tested):
    planes = [{"module": TESTED, "under_test": True, **tested}]
    shape = {"module_z": Z.tolist(), "modules_per_station": 1}
    return shape | {"resolution": SIGMA, "thickness": THICKNESS, "planes": planes}


def in_beam(hits, detector, **settings):
    settings = {"preset": "parallel", "fit": {"momentum": MOMENTUM}, **settings}
    return hitcube.run("triplets", hits, detector=detector, residuals=True, **settings)


def beam(detector, events):
    return hitcube.simulate("triplets", detector=detector, beam=MOMENTUM, events=events).to_pandas()


def line_at(z):
    """A position and the slope below it, from those at the first plane and a kink in each plane."""
    kinks = Z[1:-1]
    return np.array([[1, z, *np.maximum(z - kinks, 0)], [0, 1, *(z > kinks)]])


def line_fit(z, values, sigmas):
    design = np.r_[[line_at(it)[0] for it in z], np.eye(7)[2:]]
    return design, np.r_[values, [0] * 5], np.r_[sigmas, [KINK] * 5]


def test_the_telescopes_smoother_is_global_least_squares():
    hits = beam(telescope(), 30)
    random = np.random.default_rng(1)
    hits["sigma_x"], hits["sigma_y"] = random.uniform(0.002, 0.01, (2, len(hits)))
    report = in_beam(hits, telescope(), fit={"momentum": MOMENTUM, "end_z": 520})
    rows = report.residuals.to_pandas().groupby(["event", "track"])
    assert len(rows) > 150 and (rows.size() < 7).any()
    for (_, own), track in zip(rows, report.results.to_pylist(), strict=True):
        fitted, chi2 = own[own.under_test == 0], 0
        for axis in "xy":
            used = hits.iloc[fitted.hit]
            problem = line_fit(used.z, used[axis], used[f"sigma_{axis}"])
            found, covariance = solved(*problem)
            chi2 += (((problem[1] - problem[0] @ found) / problem[2]) ** 2).sum()
            names = [axis, f"t{axis}", f"var_{axis}", f"var_t{axis}"]
            states = [(row.z, row[names].to_numpy(float)) for _, row in own.iterrows() if row.z > 0]
            for z, state in [*states, (520, [track[f"end_{name}"] for name in names])]:
                sigmas = np.sqrt(np.diag(line_at(z) @ covariance @ line_at(z).T))
                assert_close(state[:2], np.sqrt(state[2:]), line_at(z) @ found, sigmas)
            for row, (_, hit) in enumerate(fitted.iterrows()):
                found = [hit[f"residual_{axis}"]], [hit[f"sigma_residual_{axis}"]]
                assert_close(*found, *unbiased(*problem, [row]))
        assert track["chi2"] == pytest.approx(chi2, abs=0.02)
        assert (track["n_hits"], track["ndf"]) == (len(fitted), 2 * len(fitted) - 4)


def test_a_telescope_is_optimal_at_the_device_under_test():
    # So sharp a device shows the track's own error.
    detector = telescope(resolution=1e-5, shift=[0.3, -0.2], rotation=0.02)
    rows = in_beam(beam(detector, 4000), detector, outliers=25).residuals.to_pandas()
    _, covariance = solved(*line_fit(np.delete(Z, TESTED), [0] * 6, [SIGMA] * 6))
    optimal = np.sqrt(line_at(375)[0] @ covariance @ line_at(375)[0])
    rows = rows[(rows.outlier == 0) & (rows.chi2 < 50)]
    tested = rows[rows.under_test == 1]
    widths = rows.groupby("module")[["pull_x", "pull_y"]].std()
    print(optimal, tested[["residual_x", "residual_y"]].std(), widths)
    assert len(tested) > 23_000 and optimal == pytest.approx(0.0032, abs=1e-4)
    np.testing.assert_allclose(tested[["residual_x", "residual_y"]].std(), optimal, rtol=0.05)
    assert widths.shape == (7, 2) and (np.abs(widths.to_numpy() - 1) < 0.05).all()


@pytest.mark.parametrize("dead", [0, 1, 2, 4, 5, 6])
def test_a_telescope_with_a_dead_plane_finds_its_tracks(dead):
    hits = beam(telescope(), 1000)
    report = in_beam(hits[hits.module != dead], telescope(), particles=True)
    print(dead, report.particles["found"].to_numpy().mean())
    assert report.particles["found"].to_numpy().mean() > 0.995
    assert report.results["n_hits"].to_numpy().mean() > 4.9


def helix_states(hits, parameters):
    """The state at each hit, from that at the first and two kinks in each layer."""
    alpha, (y, z, snp, tgl, qpt) = hits.alpha[0], parameters[:5]
    place = (hits.x[0] + 1j * y) * np.exp(1j * alpha)
    phi, dip, qop, states = alpha + np.arcsin(snp), np.arctan(tgl), qpt / np.hypot(1, tgl), []
    for hit, (turn, rise) in zip(hits, parameters[5:].reshape(-1, 2), strict=True):
        k = -0.299792458e-3 * BZ * qop / np.cos(dip)
        sine = np.sin(phi - hit.alpha) + k * (hit.x - (place * np.exp(-1j * hit.alpha)).real)
        angle = np.angle(np.exp(1j * (hit.alpha + np.arcsin(sine) - phi)))
        place += (np.exp(1j * (phi + angle)) - np.exp(1j * phi)) / (1j * k)
        phi, z = phi + angle, z + np.tan(dip) * angle / k
        across = (place * np.exp(-1j * hit.alpha)).imag
        states.append([across, z, sine, np.tan(dip), qop / np.cos(dip)])
        phi, dip = phi + turn / np.cos(dip), dip + rise
    return np.array(states)


def helix_fit(hits, start):
    """The linear problem at its minimum, each state there, and the states' derivatives."""
    parameters = np.r_[start, np.zeros(2 * len(hits))]
    for _ in range(5):
        states, steps = helix_states(hits, parameters), 1e-6 * np.eye(len(parameters))
        moved = [[helix_states(hits, parameters + sign * it) for it in steps] for sign in (1, -1)]
        slopes = np.moveaxis(np.subtract(*moved) / 2e-6, 0, -1)
        # A layer's path is that of the particle as it leaves.
        (_, _, snp, tgl, qpt), (turn, rise) = states.T, parameters[5:].reshape(-1, 2).T
        p, phi = np.hypot(1, tgl) / np.abs(qpt), np.arcsin(snp) + turn * np.hypot(1, tgl)
        path = 1 / (np.cos(phi) * np.cos(np.arctan(tgl) + rise))
        kinks = 0.0136 * np.hypot(p, PION) / p**2 * np.sqrt(np.take(LAYERS, hits.layer) * path)
        design = np.r_[slopes[:, :2].reshape(2 * len(hits), -1), np.eye(len(parameters))[5:]]
        values = np.r_[(np.c_[hits.y, hits.z] - states[:, :2]).ravel(), -parameters[5:]]
        sigmas = np.r_[np.sqrt(np.c_[hits.cov_yy, hits.cov_zz]).ravel(), kinks.repeat(2)]
        parameters += solved(design, values, sigmas)[0]
    return (design, values, sigmas), states, slopes


def whole_tracks(hits):
    """Those that have one hit on each layer."""
    layers = hits.groupby("track").layer
    return hits[(layers.transform("size") == 7) & (layers.transform("nunique") == 7)]


def test_the_fits_smoother_is_global_least_squares(tmp_path):
    # The model above loses no energy.
    layers = zip(RADII, LAYERS, strict=True)
    text = "[[layers]]\nradius = {}\nthickness = {}\nareal_density = 0\n"
    (path := tmp_path / "its.toml").write_text("".join(text.format(*it) for it in layers))
    hits = whole_tracks(hitcube.simulate("fit", tracks=300, min_pt=0.25, detector=path).to_pandas())
    rows = hitcube.run("fit", hits, detector=path, residuals=True).residuals.to_pandas()
    local = (hits.x + 1j * hits.y).to_numpy() * np.exp(-1j * hits.alpha.to_numpy(float))
    hits = hits.assign(x=local.real, y=local.imag, alpha=hits.alpha.astype(float))
    assert rows.road.nunique() > 30
    for _, own in rows.groupby("road"):
        found = own[["y", "z", "snp", "tgl", "qpt"]].to_numpy(float)
        problem, states, slopes = helix_fit(hits.iloc[own.hit].to_records(), found[0])
        sigmas = np.sqrt(np.einsum("hsi,ij,hsj->hs", slopes, solved(*problem)[1], slopes))
        assert_close(found, np.sqrt(own[["c0", "c2", "c5", "c9", "c14"]]), states, sigmas)
        names = ["residual_y", "residual_z", "sigma_residual_y", "sigma_residual_z"]
        for hit, row in enumerate(own[names].to_numpy()):
            assert_close(row[:2], row[2:], *unbiased(*problem, [2 * hit, 2 * hit + 1]))


@pytest.mark.parametrize(
    ("correlation", "config"), [(0, {}), (0.7, {"bz": 0}), (0, {"material": False})]
)
def test_unbiased_pulls_have_unit_width_on_every_layer(correlation, config):
    hits = hitcube.simulate("fit", tracks=20_000, correlation=correlation, config=config)
    report = hitcube.run("fit", hits, residuals=True, **config)
    widths = report.residuals.to_pandas().groupby("layer")[["pull_y", "pull_z"]].std()
    assert widths.shape == (7, 2) and (np.abs(widths.to_numpy() - 1) < 0.05).all()
    listed = [[layer[axis]["pull_width"] for axis in "yz"] for layer in report.summary["residuals"]]
    np.testing.assert_allclose(listed, widths, rtol=1e-3)
    plain = hitcube.fit(hits, **config).to_pandas()
    pd.testing.assert_frame_equal(report.results.to_pandas(), plain, check_exact=True)


@pytest.mark.parametrize(("min_pt", "named"), [(0.3, 0.98), (0.1, 0.94)])
@pytest.mark.parametrize("axis", ["y", "z"])
def test_a_hit_that_is_2_mm_off_is_named_and_dropped(axis, min_pt, named):
    hits = whole_tracks(hitcube.simulate("fit", tracks=40_000, min_pt=min_pt).to_pandas())
    hits, random = hits.reset_index(drop=True), np.random.default_rng(1)
    moved = hits.groupby("track").sample(random_state=1).index
    step = np.where(hits.index.isin(moved), random.choice([-0.2, 0.2], len(hits)), 0)
    direction = {"x": -np.sin(hits.alpha), "y": np.cos(hits.alpha)} if axis == "y" else {"z": 1}
    hits = hits.assign(**{name: hits[name] + step * part for name, part in direction.items()})
    fits = hitcube.fit(hits, outliers=16).to_pandas()
    dropped = hits.index.isin(np.concatenate(fits.outliers))
    pulls = (fits.d0 - hits.groupby("track").beam_y.first().to_numpy()) / np.sqrt(fits.var_d0)
    print(len(fits), dropped[moved].mean(), dropped[step == 0].mean(), pulls.std())
    assert dropped[moved].mean() > named and dropped[step == 0].mean() < 0.005
    assert fits.ok.all() and pulls.std() < 1.15
    assert sorted(np.concatenate([*fits.hits, *fits.outliers])) == list(hits.index)
