"""Turns a table of any library into one Arrow batch.

A column that cannot be converted becomes a blank one that carries the reason. That is an error
only if the stage reads the column.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from hitcube._arrays import Unreadable, on_host
from hitcube._inputs import existing, is_from, is_path

Source: TypeAlias = list[str] | pa.RecordBatch
# A name with its values, or with the reason why it has none.
_Column: TypeAlias = tuple[str, Any]

_UNREADABLE = b"hitcube:unreadable"
# Every table of hits or points has one of these.
_LEADING = ("x", "gx", "tube", "detid")


def leading(names: Sequence[str]) -> int:
    """The column that decides how long a table is, and where it lies; or else the first."""
    lower = [name.strip().lower() for name in names]
    return next((lower.index(name) for name in _LEADING if name in lower), 0)


def named_columns(table: Any) -> list[_Column] | None:
    """Those of a table that is not Arrow's, as its library has them."""
    if isinstance(table, Mapping):
        return [(str(name), values) for name, values in table.items()]
    if isinstance(table, np.ndarray) and table.dtype.names:
        return [(name, table[name]) for name in table.dtype.names]
    if is_from(table, "awkward") and table.fields:
        return [(name, table[name]) for name in table.fields]
    if is_from(table, "polars") and hasattr(table, "get_columns"):
        return [(values.name, values) for values in table.get_columns()]
    if is_from(table, "pandas") and hasattr(table, "columns"):
        # A named index, such as `event`, is a column too.
        levels = [it for it in table.index.names if it is not None and it not in table.columns]
        index = [(name, table.index.get_level_values(name)) for name in levels]
        return [(str(name), values) for name, values in [*table.items(), *index]]
    return None


def _arrow(values: Any) -> pa.Array:
    if is_from(values, "awkward"):
        import awkward

        values = awkward.to_arrow(values, extensionarray=False)
    elif is_from(values, "polars"):
        values = values.to_arrow()
    if not isinstance(values, (pa.Array, pa.ChunkedArray)):
        values = values if is_from(values, "pandas") else on_host(values)
        if isinstance(values, np.ndarray) and values.ndim != 1:
            raise Unreadable(f"has the shape {values.shape}, and must have one value in each row")
        if isinstance(values, np.ndarray) and not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder("="))
        values = pa.array(values)
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _or_reason(convert: Callable[..., pa.Array], *arguments: Any) -> Any:
    try:
        return convert(*arguments)
    except Unreadable as reason:
        return str(reason)
    except MemoryError:
        raise
    except (pa.ArrowException, LookupError, OverflowError, TypeError, ValueError) as error:
        return f"cannot be read ({error}); pass an array of numbers"


def _even(columns: list[_Column]) -> tuple[list[_Column], Any]:
    """`columns` with reasons for those of another length than the leading one, and that one."""
    usable = [it for it in columns if not isinstance(it[1], str)] or [("", pa.nulls(0))]
    lengths = [len(values) for _, values in usable]
    usual = max(lengths, key=lengths.count)
    usable.sort(key=lambda it: len(it[1]) != usual)
    first, model = usable[leading([name for name, _ in usable])]

    def checked(values: Any) -> Any:
        if isinstance(values, str) or len(values) == len(model):
            return values
        return f"has {len(values)} rows, and `{first}` has {len(model)}"

    return [(name, checked(values)) for name, values in columns], model


def batch_of(table: Any, argument: str) -> pa.RecordBatch:
    """One batch of the `argument`. Columns of numbers in one piece are not copied."""
    columns = named_columns(table)
    if columns is None:
        if not hasattr(table, "__arrow_c_stream__") and not hasattr(table, "__arrow_c_array__"):
            raise TypeError(
                f"`{argument}` has the type {type(table).__name__}, which is no table with named columns; "
                "pass a path, a dict of arrays, a structured array, "
                "or a table of pyarrow, pandas, polars or awkward"
            )
        whole = table if isinstance(table, pa.Table) else pa.table(table)
        # The usual case, in which the rest would take longer than a small event.
        if (
            all(map(pa.types.is_primitive, whole.schema.types))
            and len(it := whole.to_batches()) == 1
        ):
            return it[0]
        columns = list(zip(whole.column_names, whole.columns, strict=True))
    columns, model = _even([(name, _or_reason(_arrow, values)) for name, values in columns])
    fields = [
        pa.field(name, pa.null(), metadata={_UNREADABLE: values})
        if isinstance(values, str)
        else pa.field(name, values.type)
        for name, values in columns
    ]
    arrays = [pa.nulls(len(model)) if isinstance(it, str) else it for _, it in columns]
    return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))


def values_of(batch: pa.RecordBatch, name: str) -> Any:
    """One column as a NumPy array."""
    if reason := (batch.field(name).metadata or {}).get(_UNREADABLE):
        raise ValueError(f"`{name}` {reason.decode()}")
    values = batch.column(name)
    is_nested = isinstance(values, (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray))
    return (values.flatten() if is_nested else values).to_numpy(zero_copy_only=False)


def source_of(value: Any, argument: str) -> Source:
    """The files that `value` names, or else its table."""
    if is_path(value):
        return [existing(value)]
    if isinstance(value, (list, tuple)) and all(map(is_path, value)):
        return [existing(path) for path in value]
    return batch_of(value, argument)
