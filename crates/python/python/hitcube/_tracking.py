"""The stages that take hits, and give tables."""

import warnings
from collections.abc import Mapping
from typing import Any, Literal

import pyarrow as pa

from hitcube import _hitcube
from hitcube._engine import Device, Engine, running_on
from hitcube._inputs import Settings, as_json, existing, key_of, settings_of, source_of

_TRACKML_KEYS = ("candidates", "modules", "layers", "min_hits", "min_pt", "max_tgl")


def _table(batches: list[pa.RecordBatch], warning: str | None = None) -> pa.Table:
    if warning is not None:
        warnings.warn(warning, stacklevel=3)
    return pa.Table.from_batches([batch for batch in batches if len(batch)], batches[0].schema)


def _detector(detector: Settings | None) -> str | None:
    return None if detector is None else as_json(settings_of(detector, {}))


def triplets(
    hits: Any,
    *,
    detector: Settings | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> pa.Table:
    """Find straight tracks in a pixel telescope, such as the LHCb VELO.

    Args:
        hits: A table of `event`, `module`, and `x`, `y`, `z` in mm; or the path of a file or a
            folder that the command reads, or a list of such.
        detector: `module_z` and `modules_per_station`, as a dict or a TOML file. The default is
            the one that the files describe, or else the VELO.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `method="original"` or
            `azimuth={"window": 0.05}`. They win over `config`.

    Returns:
        A row for each track: `event`, `track`, `hits`, `x`, `y`, `z`, `tx`, `ty`, `chi2` and more.
        A hit is its `hit_id`, or without that column its row.
    """
    source, chosen = source_of(hits), as_json(settings_of(config, settings))
    with running_on(engine) as opened:
        return _table(_hitcube.triplets(opened._pool, source, chosen, _detector(detector)))


def straws(
    hits: Any,
    *,
    tubes: Any = None,
    event_gap: int | None = None,
    preset: Literal["tuned", "plain"] | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> pa.Table:
    """Find circles in a stream of straw-tube hits, such as that of PANDA.

    Args:
        hits: A table of `tube` and `time` in ns, in any order, or its path.
        tubes: A table of tubes, or its path. The default is a tracker like PANDA's, but with ids
            of its own, so real hits need their own table.
        event_gap: For a table of `detID`, `EvtNum` and `isochrone`: the ns between events.
        preset: The selection of tracks. It replaces the config's.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `selection={"road_width": 0.6}`.

    Returns:
        A row for each track: `track`, `pair`, `phi`, `k`, `t0`, `t1`, `hits`, `z` and more.
        A hit is its row.
    """
    if preset not in (None, "tuned", "plain"):
        raise ValueError(f"`preset` is {preset!r}, and must be 'tuned' or 'plain'")
    if event_gap is not None and (tubes is None or event_gap < 0):
        raise ValueError(
            "`event_gap` must be 0 or more, and its hits need their detector's `tubes`"
        )
    source, chosen = source_of(hits), as_json(settings_of(config, settings))
    table = None if tubes is None else source_of(tubes)
    is_plain, key = None if preset is None else preset == "plain", key_of(table)
    with running_on(engine) as opened:
        stage = opened._stage(
            None if key is None else ("straws", chosen, preset, key),
            lambda: _hitcube.Straws(opened._pool, chosen, table, is_plain),
        )
        return _table(stage.run(source, event_gap))


def doublets(
    hits: Any,
    *,
    geometry: Any = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> pa.Table:
    """Pair the hits of stacked sensors, such as those of the CMS outer tracker.

    Args:
        hits: A table of `detid`, and `x`, `y`, `z` in cm, which is one event unless it has a column
            `event`; or the path of such a table or of a folder, or a list of such.
        geometry: The folder of the three CMS geometry files, or a table of modules or its path.
            The default is the tracker of `hitcube simulate doublets`.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `pt_cut=1.0` or `fields="all"`.

    Returns:
        A row for each pair: `event`, `lower`, `upper`, `detid`, `dz`, `dphi`, `dphichange` and
        more. A hit is its `hit_id`, or without that column its row.
    """
    source, chosen = source_of(hits), as_json(settings_of(config, settings))
    modules = None if geometry is None else source_of(geometry)
    key = key_of(modules)
    with running_on(engine) as opened:
        stage = opened._stage(
            None if key is None else ("doublets", chosen, key),
            lambda: _hitcube.Doublets(opened._pool, chosen, modules),
        )
        return _table(*stage.run(source))


def fit(
    tracks: Any,
    *,
    detector: Settings | None = None,
    trackml: Mapping[str, Any] | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> pa.Table:
    """Fit track candidates in a solenoid, with a Kalman filter.

    Args:
        tracks: A table with a row for each hit: `track`, `layer`, and `x`, `y`, `z`, `sigma_y`,
            `sigma_z` in cm. Or the path of such a table, of a folder of clusters, cells and roads,
            or of a TrackML event.
        detector: `layers` and perhaps `pipe`, as a dict or a TOML file. The default is the ITS2 of
            ALICE, or TrackML's barrel.
        trackml: For a TrackML event, any of `candidates`, `modules`, `layers`, `min_hits`,
            `min_pt` and `max_tgl`, as the command's flags.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `bz=-5` in kilogauss or `precision="f64"`.

    Returns:
        A row for each candidate: `road`, `status`, `ndf`, `chi2`, and the states `in_*`, `out_*`
        and `beam_*`. One that cannot be fitted has NaN, and a `status` that says why.
    """
    source, merged = source_of(tracks, row_name="track"), settings_of(config, settings)
    selection = None
    if trackml is not None:
        if unknown := sorted(set(trackml) - set(_TRACKML_KEYS)):
            raise ValueError(f"`trackml` has {unknown}, and may have {', '.join(_TRACKML_KEYS)}")
        selection = {key: trackml.get(key) for key in _TRACKML_KEYS}
        selection |= {key: existing(trackml[key]) for key in _TRACKML_KEYS[:2] if trackml.get(key)}
    with running_on(engine) as opened:
        return _table(
            *_hitcube.fit(
                opened._pool,
                source,
                as_json(merged),
                "bz" in map(str.lower, merged),
                _detector(detector),
                selection,
            )
        )
