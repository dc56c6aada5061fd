"""Parquet and Arrow files."""

import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow
from pyarrow import ipc, parquet

from tokgraft.corpus.archives import seekable
from tokgraft.corpus.records import Picker, Record
from tokgraft.errors import TokgraftError
from tokgraft.util.text import File, other_kind

_ROWS = 256
_BYTES = 4_000_000
"""The most rows, and roughly the most bytes, that become Python objects at a time."""


def read_columnar(path: File, picker: Picker, format: str) -> Iterator[Record]:
    with seekable(path) as file:
        try:
            batches = (_parquet if format == "parquet" else _arrow)(file, picker, str(path))
            for number, row in enumerate(_rows(batches), 1):
                yield picker.pick(row, f"{path}, row {number}")
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise other_kind(path) or TokgraftError(
                f"{path} is not a whole {format.title()} file ({error}). If it is truncated, fetch it again."
            ) from None


def _parquet(file: IO[bytes], picker: Picker, place: str) -> Iterator[Any]:
    table = parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    names = picker.needs(table.schema_arrow.names, place)
    for number in range(table.num_row_groups):
        group = table.metadata.row_group(number)
        rows = _at_a_time(group.num_rows, group.total_byte_size)
        yield from table.iter_batches(rows, [number], names, use_threads=False)


def _arrow(file: IO[bytes], picker: Picker, place: str) -> Iterator[Any]:
    """`datasets` writes Arrow's streaming form, and Feather is the other."""
    indexed = file.read(6) == b"ARROW1"
    file.seek(0)
    reader = ipc.open_file(file) if indexed else ipc.open_stream(file)
    names = picker.needs(reader.schema.names, place)
    for whole in map(reader.get_batch, range(reader.num_record_batches)) if indexed else reader:
        batch = whole.select(names)
        rows = _at_a_time(len(batch), batch.nbytes)
        yield from (batch.slice(start, rows) for start in range(0, len(batch), rows))


def _at_a_time(rows: int, size: int) -> int:
    return max(1, min(_ROWS, rows * _BYTES // max(size, 1)))


def _rows(batches: Iterable[Any]) -> Iterator[dict[str, Any]]:
    for batch in batches:
        rows, whole = batch.to_pylist(), pyarrow.struct(batch.schema)
        yield from (_decoded(row, whole) for row in rows) if "arrow.json" in str(whole) else rows


def _decoded(value: Any, kind: Any) -> Any:
    """Where types are mixed, as with string and typed-part content, `datasets` stores each value as JSON."""
    if value is None:
        return None
    if getattr(kind, "extension_name", None) == "arrow.json":
        return json.loads(value)
    if pyarrow.types.is_struct(kind):
        return {field.name: _decoded(value[field.name], field.type) for field in kind}
    if isinstance(value, list) and hasattr(kind, "value_type"):
        return [_decoded(each, kind.value_type) for each in value]
    return value
