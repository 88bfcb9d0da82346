"""Turns what users pass into what the compiled part takes: paths, Arrow batches and JSON."""

import errno
import json
import math
import numbers
import os
import sys
from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from hitcube import _hitcube

Path: TypeAlias = str | os.PathLike[str]
Settings: TypeAlias = Path | Mapping[str, Any]
Source: TypeAlias = list[str] | pa.RecordBatch

_TRACKML_KEYS = ("candidates", "modules", "layers", "min_hits", "min_pt", "max_tgl")


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def expanded(path: Path) -> str:
    return os.path.expanduser(os.fspath(path))


def existing(path: Path) -> str:
    name = expanded(path)
    if not os.path.exists(name):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    return name


def is_from(value: object, package: str) -> bool:
    if package not in sys.modules:
        return False
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def _column(values: Any) -> Any:
    if is_from(values, "awkward"):
        import awkward

        return awkward.to_arrow(values, extensionarray=False)
    if isinstance(values, np.ndarray) and not values.dtype.isnative:
        return values.astype(values.dtype.newbyteorder("="))
    return values


def _arrow(table: Any) -> pa.Table:
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    elif is_from(table, "awkward") and table.fields:
        table = {name: table[name] for name in table.fields}
    elif is_from(table, "pandas") and hasattr(table, "columns"):
        # A named index, such as `event`, is a column too.
        return pa.Table.from_pandas(table, preserve_index=any(table.index.names), nthreads=1)
    if isinstance(table, Mapping):
        return pa.table({str(name): _column(values) for name, values in table.items()})
    if hasattr(table, "__arrow_c_stream__") or hasattr(table, "__arrow_c_array__"):
        return pa.table(table)
    raise TypeError(
        f"{type(table).__name__} is no table with named columns; pass a path, a dict of arrays, "
        "a structured array, or a table of pyarrow, pandas, polars or awkward"
    )


def _is_list(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def _unnested(columns: dict[str, pa.Array], row_name: str, needed: str) -> dict[str, pa.Array]:
    """A row for each hit, from a row of lists for each event or track, as ROOT files have it."""
    model = next(values for name, values in columns.items() if name.lower() == needed)
    lengths, rows = model.value_lengths(), model.value_parent_indices()
    flat = {}
    for name, values in columns.items():
        if not _is_list(values.type):
            flat[name] = values.take(rows)
        elif values.value_lengths().cast(lengths.type).equals(lengths):
            flat[name] = values.flatten()
    if row_name not in map(str.lower, flat):
        flat[row_name] = rows
    return flat


def batch_of(table: Any, row_name: str = "event") -> pa.RecordBatch:
    """One flat batch. A table in one piece is not copied."""
    whole = table if isinstance(table, pa.Table) else _arrow(table)
    # The usual case, in which the rest would take longer than a small event.
    if all(map(pa.types.is_primitive, whole.schema.types)):
        batches = whole.to_batches()
        if len(batches) == 1:
            return batches[0]
    names = whole.column_names
    arrays = [it.chunk(0) if it.num_chunks == 1 else it.combine_chunks() for it in whole.columns]
    nested = [name.lower() for name, it in zip(names, arrays, strict=True) if _is_list(it.type)]
    if needed := next((name for name in ("x", "gx", "tube", "detid") if name in nested), None):
        flat = _unnested(dict(zip(names, arrays, strict=True)), row_name, needed)
        names, arrays = list(flat), list(flat.values())
    arrays = [it.dictionary_decode() if pa.types.is_dictionary(it.type) else it for it in arrays]
    return pa.RecordBatch.from_arrays(arrays, names=names)


def source_of(value: Any, row_name: str = "event") -> Source:
    if is_path(value):
        return [existing(value)]
    if isinstance(value, (list, tuple)) and all(map(is_path, value)):
        return [existing(path) for path in value]
    return batch_of(value, row_name)


def key_of(source: object) -> Hashable | None:
    """What stays equal for as long as a geometry does, or None for a table in memory."""
    if source is None:
        return ()
    if not isinstance(source, list):
        return None
    files = [os.path.abspath(path) for path in source]
    files += [entry.path for path in source if os.path.isdir(path) for entry in os.scandir(path)]
    stats = [(path, os.stat(path)) for path in sorted(files) if os.path.exists(path)]
    # A built-in detector has a name, and no file.
    return (*source, *((path, stat.st_mtime_ns, stat.st_size) for path, stat in stats))


def _merged(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(below)
    for key, value in above.items():
        if isinstance(value, Mapping):
            under = merged.get(key)
            merged[key] = _merged(under if isinstance(under, Mapping) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def settings_of(given: Settings | None, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords over the settings of a file or a mapping. None leaves a key as it is."""
    if isinstance(given, (str, os.PathLike)):
        return _merged(json.loads(_hitcube.read_settings(existing(given))), keywords)
    return _merged(_merged({}, given or {}), keywords)


def _is_infinite(value: object) -> bool:
    return isinstance(value, numbers.Real) and math.isinf(value)


def trackml_of(trackml: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of `trackml` that have a value, with its files checked."""
    if unknown := sorted(set(trackml) - set(_TRACKML_KEYS)):
        raise ValueError(f"`trackml` has {unknown}, and may have {', '.join(_TRACKML_KEYS)}")
    given = {key: value for key, value in trackml.items() if value is not None}
    # JSON has no infinity.
    given |= {
        key: math.copysign(sys.float_info.max, it) for key, it in given.items() if _is_infinite(it)
    }
    return given | {key: existing(given[key]) for key in _TRACKML_KEYS[:2] if key in given}


def as_json(settings: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if hasattr(value, "tolist"):
            return value.tolist()
        if isinstance(value, range):
            return list(value)
        if isinstance(value, os.PathLike):
            return expanded(value)
        raise TypeError(f"{type(value).__name__} is no number, text, list or dict")

    if not settings:
        return "{}"
    for key, value in settings.items():
        try:
            json.dumps(value, default=plain, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise type(error)(f"`{key}`: {error}") from None
    return json.dumps(settings, default=plain, sort_keys=True)
