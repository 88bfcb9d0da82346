"""Turns what users pass into what the compiled part takes: paths and JSON."""

import errno
import json
import math
import numbers
import os
import sys
from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

from hitcube import _hitcube

Path: TypeAlias = str | os.PathLike[str]
Columns: TypeAlias = str | Mapping[str, str | int | None]
Settings: TypeAlias = Path | Mapping[str, Any]

_TRACKML_KEYS = ("candidates", "modules", "layers", "min_hits", "min_pt", "max_tgl")


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def expanded(path: Path) -> str:
    return os.path.expanduser(os.fspath(path))


def existing(path: Path) -> str:
    name = expanded(path)
    if name != "-" and not os.path.exists(name):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
    return name


def is_from(value: object, package: str) -> bool:
    if package not in sys.modules:
        return False
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def key_of(source: object) -> Hashable | None:
    """What stays equal for as long as a geometry does, or None for a table in memory."""
    if isinstance(source, str):
        return source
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


def settings_of(
    given: Settings | None, keywords: Mapping[str, Any], argument: str = "config"
) -> dict[str, Any]:
    """Keywords over the settings of a file or a mapping. None leaves a key as it is."""
    if isinstance(given, (str, os.PathLike)):
        return _merged(json.loads(_hitcube.read_settings(existing(given))), keywords)
    if not isinstance(given, Mapping | None):
        kind = type(given).__name__
        raise TypeError(
            f"`{argument}` has the type {kind}; pass a dict, or the path of a TOML file"
        )
    return _merged(_merged({}, given or {}), keywords)


def _is_infinite(value: object) -> bool:
    return isinstance(value, numbers.Real) and math.isinf(value)


def trackml_of(trackml: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of `trackml` that have a value."""
    if not isinstance(trackml, Mapping):
        raise TypeError(f"`trackml` has the type {type(trackml).__name__}; pass a dict")
    if unknown := sorted(set(trackml) - set(_TRACKML_KEYS)):
        raise ValueError(f"`trackml` has {unknown}, and may have {', '.join(_TRACKML_KEYS)}")
    given = {key: value for key, value in trackml.items() if value is not None}
    # JSON has no infinity.
    return given | {
        key: math.copysign(sys.float_info.max, it) for key, it in given.items() if _is_infinite(it)
    }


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
