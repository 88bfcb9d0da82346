"""All that the command does with a stage: reports, streams and simulations."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from hitcube import _hitcube
from hitcube._engine import Device, Engine
from hitcube._inputs import Path, Settings, as_json, expanded, settings_of
from hitcube._jobs import Job, converted, finish


class Report:
    """What a run gives. `str(report)` is the command's summary."""

    results: Any
    """A table, `Features`, or a list of those for tiles. It is None for a table or tiles that went
    to files or through a stream."""
    residuals: pa.Table | None
    """A row for each hit of each track, after `residuals=True`."""
    vertices: pa.Table | None
    """The primary vertices, after `vertices=True`."""
    particles: pa.Table | None
    """The input's true particles, after `particles=True`."""
    summary: dict[str, Any]
    """The stage's figures, with the keys of the command's `--json`."""
    warnings: list[str]
    """The warnings, which were also raised."""

    _text: str

    @property
    def score(self) -> dict[str, Any] | None:
        """The comparison with the input's truth, if it has any."""
        return self.summary.get("score")

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"<Report: {self._text.splitlines()[0]}>"


def _report(engine: Engine, started: _hitcube.Run) -> Report:
    report = Report()
    report.results, tables, report.warnings, report._text, figures = finish(engine, started)
    report.residuals, report.vertices = tables.get("residuals"), tables.get("vertices")
    report.particles = tables.get("particles")
    report.summary = json.loads(figures)
    return report


def _name(stage: str | Callable[..., Any]) -> str:
    return stage if isinstance(stage, str) else stage.__name__


def run(
    stage: str | Callable[..., Any],
    data: Any,
    *,
    output: Path | None = None,
    plot: Path | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **keywords: Any,
) -> Report:
    """Run a stage as the command does, with its summary and its score.

    Args:
        stage: Its name, such as "triplets", or its function.
        data: Its input, as its function takes it.
        output: The file for the results. Tables then go to it chunk by chunk, and are not kept.
        plot: The file for a picture, `.svg` or `.png`.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **keywords: The other arguments of the stage's function, and keys of its config. With
            `residuals`, `vertices` or `particles` set to True, the report has that table.
            `plot_event` is the number of the event to draw.
    """
    job = Job(_name(stage), engine, config, keywords, reports=True, cloud=data)
    return _report(job.engine, job.start(data, output, plot))


class Stream(Iterator[Any]):
    """The results of a run, a chunk at a time. `hitcube.stream` makes it."""

    report: Report | None
    """The run's report, once the last chunk has been taken."""

    _engine: Engine
    _run: _hitcube.Run | None

    def __next__(self) -> Any:
        # After an error the run stays taken, so the stream ends.
        started, self._run = self._run, None
        while started is not None:
            has_chunk, kept = started.step()
            if has_chunk:
                results = converted(kept)
            else:
                self.report, started = _report(self._engine, started), None
                results, self.report.results = self.report.results, None
            if results is not None and len(results):
                self._run = started
                return results
        raise StopIteration

    def close(self) -> None:
        """Stop early, and release the input. No picture is written."""
        self._run = None


def _stream(job: Job, data: Any, plot: Path | None) -> Stream:
    chunks = Stream()
    chunks._engine, chunks._run, chunks.report = job.engine, job.start(data, None, plot), None
    return chunks


def stream(
    stage: str | Callable[..., Any],
    data: Any,
    *,
    plot: Path | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **keywords: Any,
) -> Stream:
    """Run a stage a chunk at a time, so that memory does not grow with the input.

    The arguments are those of `run`. The chunks, joined, are the results of `run`.
    No chunk is empty. `fit` gives one chunk, and `tensor` one for each file. Warnings are
    raised after the last chunk.
    """
    return _stream(
        Job(_name(stage), engine, config, keywords, reports=True, cloud=data), data, plot
    )


class Stage:
    """A stage that is built once and called many times. Threads may share it.

    Its settings are checked and its geometry is read here, and not again.

    Args:
        stage: Its name, such as "triplets", or its function.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **keywords: As for `run`.
    """

    def __init__(
        self,
        stage: str | Callable[..., Any],
        *,
        engine: Engine | str | Device = "auto",
        config: Settings | None = None,
        **keywords: Any,
    ) -> None:
        self._name = _name(stage)
        self._job = Job(self._name, engine, config, keywords, reports=True)
        self._job.compiled()

    def __call__(self, data: Any) -> Any:
        """The results alone, as the stage's function gives them."""
        return self._job.results(data)

    def run(self, data: Any, *, output: Path | None = None, plot: Path | None = None) -> Report:
        """As `hitcube.run`."""
        return _report(self._job.engine, self._job.start(data, output, plot))

    def stream(self, data: Any, *, plot: Path | None = None) -> Stream:
        """As `hitcube.stream`."""
        return _stream(self._job, data, plot)

    def __repr__(self) -> str:
        return f"<Stage {self._name} on {self._job.engine}>"


def simulate(
    stage: str | Callable[..., Any], *, output: Path | None = None, **options: Any
) -> pa.Table | None:
    """Make seeded input with truth for a stage, as `hitcube simulate` does.

    Args:
        stage: Its name, such as "triplets", or its function.
        output: The file or folder to write, in any format that the command writes.
        **options: The command's flags, such as `events=10` or `seed=2`. For "fit", `config` has the
            field, the mass and the material, as a dict or a TOML file. The `detector` of
            "triplets" may be a dict too.

    Returns:
        The table, or None if it went to `output`.
    """
    chosen = {key: value for key, value in options.items() if value is not None}
    if "config" in chosen:
        chosen["config"] = settings_of(chosen["config"], {})
    if output is not None:
        _hitcube.simulate(_name(stage), as_json(chosen), expanded(output))
        return None

    import pyarrow.parquet

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "simulated.parquet")
        _hitcube.simulate(_name(stage), as_json(chosen), path)
        with pyarrow.parquet.ParquetFile(path) as file:
            return file.read()
