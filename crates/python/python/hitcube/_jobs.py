"""Builds and starts any stage by its name. The compiled part says which keyword is what."""

import functools
import json
import os
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from hitcube import _hitcube
from hitcube._cloud import cloud_of, further_clouds
from hitcube._device import DeviceTable, device_table
from hitcube._engine import Device, Engine, engine_of
from hitcube._features import device_features, features_of
from hitcube._inputs import (
    Path,
    Settings,
    as_json,
    existing,
    expanded,
    is_path,
    key_of,
    settings_of,
    trackml_of,
)
from hitcube._tables import source_of
from hitcube._warnings import warn

# The detectors that are built in, and the options that name files to write.
_TRACKERS = ("trackml", "acts", "its2", "cms")
_TABLES = ("residuals", "vertices", "particles")
WRITTEN = (*_TABLES, "submission", "write_detector")
# What the functions call their input, by what a row of lists holds.
_INPUTS = {"event": "hits", "track": "tracks", None: "cloud"}


@dataclass(frozen=True)
class _Description:
    options: list[str]
    auxiliary: list[tuple[str, str]]
    is_worth_keeping: bool
    group: str | None


@functools.cache
def _describe(stage: str) -> _Description:
    return _Description(**json.loads(_hitcube.describe(stage)))


def _geometry(name: str, value: Any, form: str) -> Any:
    """A detector or a table, as the compiled part takes it."""
    if form == "settings" and isinstance(value, str) and value.lower() in _TRACKERS:
        return [value]
    if form == "settings" and not is_path(value):
        return as_json(settings_of(value, {}, name))
    return source_of(value, name)


def _geometries(described: _Description, keywords: dict[str, Any]) -> dict[str, Any]:
    """Takes those out of `keywords`, and out of their `trackml`."""
    trackml = keywords.get("trackml")
    if "trackml" in described.options and trackml is not None:
        trackml = keywords["trackml"] = trackml_of(trackml)
    given = {}
    for name, form in described.auxiliary:
        value = (keywords if name in described.options else trackml or {}).pop(name, None)
        if value is not None:
            given[name] = _geometry(name, value, form)
    return given


def _options(described: _Description, keywords: dict[str, Any], *, reports: bool) -> dict[str, Any]:
    """Takes the stage's options out of `keywords`, which leaves the keys of its config."""
    # `vertices` names a table of results, and also a part of the config.
    own = [
        it
        for it in described.options
        if not (it in _TABLES and isinstance(keywords.get(it), Mapping))
    ]
    given = {key: keywords.pop(key, None) for key in own}
    chosen = {
        key: value
        for key, value in given.items()
        if value is not None and (key not in _TABLES or value is not False)
    }
    for option in chosen.keys() & {"at", *WRITTEN}:
        if option in _TABLES and chosen[option] is True:
            if not reports:
                raise TypeError(f"`{option}=True` needs hitcube.run, whose report has that table")
            # The compiled part keeps a table without a path in memory.
            chosen[option] = ""
        elif not is_path(chosen[option]) or not os.fspath(chosen[option]):
            raise TypeError(f"`{option}` must be a path")
        else:
            chosen[option] = (existing if option == "at" else expanded)(chosen[option])
    return chosen


class Job:
    """A stage with its settings and geometry, for one engine.

    `keywords` are the stage's options and keys of its config. Some options of a cloud name its
    attributes, so a job for one `cloud` in memory is given that.
    """

    def __init__(
        self,
        stage: str,
        engine: Engine | str | Device,
        config: Settings | None,
        keywords: Mapping[str, Any],
        *,
        reports: bool,
        cloud: Any = None,
    ) -> None:
        self._stage, self._described, rest = stage, _describe(stage), dict(keywords)
        self._has_truth = bool(rest.pop("truth", False) or rest.get("particles"))
        self._is_cloud, self._is_mapped = self._described.group is None, bool(rest.get("columns"))
        if self._is_cloud:
            self._auxiliary, self._classes = further_clouds(cloud, rest)
        else:
            self._auxiliary = _geometries(self._described, rest)
        self._options = as_json(_options(self._described, rest, reports=reports))
        self._settings = as_json(settings_of(config, rest))
        self.engine = engine_of(engine)
        self._built: _hitcube.Job | None = None

    def _build(self, paths: list[str]) -> _hitcube.Job:
        pool = self.engine._pool
        return _hitcube.Job(
            pool, self._stage, self._settings, self._options, self._auxiliary, paths
        )

    def _key(self) -> Hashable | None:
        """What the engine keeps it under, unless it is quick to build or has a table in memory."""
        keys = {name: key_of(value) for name, value in self._auxiliary.items()}
        if not self._described.is_worth_keeping or None in keys.values():
            return None
        return (self._stage, self._settings, self._options, *keys.items())

    def compiled(self, source: Any = None) -> _hitcube.Job:
        """The compiled part's job. One that is quick to build may take defaults from its files."""
        if isinstance(source, list) and not self._described.is_worth_keeping:
            return self._build(source)
        if self._built is None:
            self._built = self.engine._stage(self._key(), lambda: self._build([]))
        return self._built

    def _on_device(self, given: Any, argument: str) -> DeviceTable | None:
        return device_table(given, argument, is_cloud=self._is_cloud)

    def _start(
        self, given: Any, argument: str, output: Path | None, plot: Path | None, *, summarises: bool
    ) -> _hitcube.Run:
        if self._is_cloud:
            source = cloud_of(given, argument, self._classes, is_mapped=self._is_mapped)
        else:
            source = source_of(given, argument)
        output, plot = (None if path is None else expanded(path) for path in (output, plot))
        return self.compiled(source).start(source, output, plot, summarises)

    def start(self, data: Any, output: Path | None, plot: Path | None) -> _hitcube.Run:
        """Opens the input and the outputs of a run with a report."""
        if self._on_device(data, "data"):
            raise ValueError(
                "a report needs `data` in host memory; copy it there, or call the stage"
            )
        return self._start(data, "data", output, plot, summarises=True)

    def results(self, given: Any, output: Path | None = None) -> Any:
        """The results alone, which is quickest. They lie where the input does."""
        argument = _INPUTS[self._described.group]
        if (table := self._on_device(given, argument)) is None:
            run = self._start(given, argument, output, None, summarises=self._has_truth)
            return finish(self.engine, run)[0]
        if self._has_truth or output is not None:
            raise ValueError(f"truth and files need `{argument}` in host memory; copy it there")
        columns, scales = table.run(self.compiled())
        return device_features(columns, scales) if self._is_cloud else columns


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
    """What a stage's function returns."""
    return Job(stage, engine, config, keywords, reports=False, cloud=given).results(given, output)
