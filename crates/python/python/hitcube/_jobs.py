"""Starts any stage by its name. The compiled part says which keyword is what."""

import functools
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hitcube import _hitcube
from hitcube._cloud import clouds_of, features_of
from hitcube._engine import Device, Engine, engine_of
from hitcube._inputs import (
    Path,
    Settings,
    as_json,
    existing,
    expanded,
    is_path,
    key_of,
    settings_of,
    source_of,
    trackml_of,
)
from hitcube._warnings import warn

# The detectors that are built in, and the options that name files to read and to write.
_TRACKERS = ("trackml", "acts", "its2", "cms")
_READ = ("geometry", "field_map", "at")
_TABLES = ("residuals", "vertices", "particles")
WRITTEN = (*_TABLES, "submission", "write_detector")


@dataclass(frozen=True)
class _Description:
    options: list[str]
    auxiliary: list[str]
    is_worth_keeping: bool
    group: str | None


@functools.cache
def _describe(stage: str) -> _Description:
    return _Description(**json.loads(_hitcube.describe(stage)))


def _auxiliary(value: Any, form: str) -> Any:
    """A geometry, as the compiled part takes it."""
    if value is None:
        return None
    if form == "settings" and isinstance(value, str) and value.lower() in _TRACKERS:
        return [value]
    if form == "settings" and not is_path(value):
        return as_json(settings_of(value, {}))
    return source_of(value)


def start(
    stage: str,
    given: Any,
    engine: Engine | str | Device,
    config: Settings | None,
    keywords: Mapping[str, Any],
    output: Path | None,
    plot: Path | None,
    *,
    reports: bool,
) -> tuple[Engine, _hitcube.Run]:
    """Opens the input and the outputs. `keywords` are the stage's options and keys of its config."""
    described = _describe(stage)
    (name, form), rest = described.auxiliary, dict(keywords)
    summarises = bool(rest.pop("truth", False) or rest.get("particles")) or reports
    if described.group is None:
        source, auxiliary = clouds_of(given, rest)
    else:
        source, auxiliary = (
            source_of(given, described.group),
            _auxiliary(rest.pop(name, None), form),
        )
    chosen = {key: value for key in described.options if (value := rest.pop(key, None)) is not None}
    chosen = {
        key: value for key, value in chosen.items() if key not in _TABLES or value is not False
    }
    if "trackml" in chosen:
        chosen["trackml"] = trackml_of(chosen["trackml"])
    for option in chosen.keys() & {*_READ, *WRITTEN}:
        if option in _TABLES and chosen[option] is True:
            if not reports:
                raise TypeError(f"`{option}=True` needs hitcube.run, whose report has that table")
            # The compiled part keeps a table without a path in memory.
            chosen[option] = ""
            continue
        if not is_path(chosen[option]) or not os.fspath(chosen[option]):
            raise TypeError(f"`{option}` must be a path")
        chosen[option] = (existing if option in _READ else expanded)(chosen[option])
    read = key_of([chosen[option] for option in _READ if option in chosen])
    options, settings = as_json(chosen), as_json(settings_of(config, rest))
    opened, paths = engine_of(engine), source if isinstance(source, list) else []
    key = key_of(auxiliary) if described.is_worth_keeping else None
    job = opened._stage(
        None if key is None else (stage, settings, options, key, read),
        lambda: _hitcube.Job(opened._pool, stage, settings, options, auxiliary, paths),
    )
    output, plot = (None if path is None else expanded(path) for path in (output, plot))
    return opened, job.start(source, output, plot, summarises)


def converted(kept: Any) -> Any:
    """Results as a table, as `Features` or a list of those, or None if there are none in memory."""
    if isinstance(kept, dict):
        return [features_of(*tile) for tile in kept["tiles"]]
    if isinstance(kept, list):
        return pa.Table.from_batches(kept)
    return None if kept is None else features_of(*kept)


def finish(engine: Engine, run: _hitcube.Run) -> tuple[Any, dict[str, Any], list[str], str, str]:
    """Ends a run and raises its warnings.

    It gives the results, the further tables, the warnings, and the summary as text and as JSON.
    """
    kept, others, warnings, text, figures = run.finish()
    for warning in warnings:
        warn(warning)
    engine._warn_of_failures()
    tables = {name: converted(table) for name, table in others.items()}
    return converted(kept), tables, warnings, text, figures


def results_of(
    stage: str,
    given: Any,
    engine: Engine | str | Device,
    config: Settings | None,
    keywords: Mapping[str, Any],
    output: Path | None = None,
) -> Any:
    """The results alone, which is quickest."""
    return finish(*start(stage, given, engine, config, keywords, output, None, reports=False))[0]
