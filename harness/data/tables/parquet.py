"""Parquet. A change keeps the schema, its metadata and the codec."""

import io
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.data.tables import Changes, column_names
from harness.data.tables.source import NewColumns, Source, TableFile, require_room
from harness.errors import ReadError
from harness.text import one_line
from harness.workspace.digests import of_bytes


class Parquet(Source):
    def __init__(self, file: TableFile, expected: Sequence[str]) -> None:
        self.file = file
        try:
            stored = pq.ParquetFile(pa.BufferReader(file.content))
            groups = map(stored.metadata.row_group, range(stored.num_row_groups))
            require_room(file.name, sum(group.total_byte_size for group in groups))
            self.table = stored.read()
        except (pa.ArrowException, OSError) as error:
            raise ReadError(f"{file.name} cannot be read as Parquet: {one_line(str(error), 200)}") from None
        self.names = column_names(self.table.column_names, expected, file.name)
        codec = stored.metadata.row_group(0).column(0).compression if self.table.num_rows and self.names else "NONE"
        self.codec = codec if codec in ("SNAPPY", "GZIP", "BROTLI", "LZ4", "ZSTD") else "NONE"

    @cached_property
    def frame(self) -> pd.DataFrame:
        columns = dict(zip(self.names, map(_as_text, self.table.columns), strict=True))
        # pandas saves an index of evenly spaced integers, which ids often are, as three numbers in the metadata.
        for index in (self.table.schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict) and index.get("name") and index["name"] not in columns:
                numbers = range(index["start"], index["stop"], index["step"])
                if len(numbers) == self.table.num_rows:
                    columns[str(index["name"])] = _as_text(pa.chunked_array([numbers], pa.int64()))
        frame: pd.DataFrame = pa.table(columns).to_pandas()
        return frame

    def with_cells(self, columns: NewColumns) -> Changes:
        table = self.table
        for column, cells in columns.items():
            table = table.set_column(self.names.index(column), *self._changed(column, cells))
        return self._holding(table)

    def _changed(self, column: str, cells: "pd.Series[Any]") -> tuple[pa.Field, pa.Array]:
        index = self.names.index(column)
        field, values = self.table.field(index), self.table.column(index).to_pylist()
        known = dict(zip(self.frame[column].tolist(), values, strict=True))
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        fresh = list(set(cells.dropna()) - known.keys())
        try:
            known.update(zip(fresh, pa.array(fresh, pa.string()).cast(kind).to_pylist() if fresh else [], strict=True))
        except pa.ArrowException as error:
            raise ReadError(f"{self.file.name}: `{column}` holds {kind}: {one_line(str(error))}") from None
        for position, value in zip(cells.index, cells, strict=True):
            values[position] = None if value is None else known[value]
        new = pa.array(values, kind)
        if pa.types.is_dictionary(field.type):
            # Readers turn categories into codes, so their order stays. Hidden ones go: the order may be the rows'.
            had = [] if cells.hasnans else self.table.column(index).combine_chunks().dictionary.to_pylist()
            names = pc.unique(pa.concat_arrays([pa.array(had, kind), new.drop_null()]))
            codes = pc.index_in(new, names).cast(field.type.index_type)
            new = pa.DictionaryArray.from_arrays(codes, names, ordered=field.type.ordered)
        return field.with_nullable(field.nullable or new.null_count > 0), new

    def with_rows(self, rows: Sequence[tuple[Self, Sequence[int]]]) -> Changes:
        own = self._with_index_stored()
        tables = [own.schema.empty_table()]
        for source, positions in rows:
            theirs = source._with_index_stored()
            shared = [name for name in own.column_names if name in theirs.column_names]
            tables.append(theirs.select(shared).take(pa.array(positions, pa.int64())))
        try:
            table = pa.concat_tables(tables, promote_options="permissive")
        except pa.ArrowException:
            names = dict.fromkeys([self.file.name, *(source.file.name for source, _ in rows)])
            raise ReadError(f"{' and '.join(names)} have columns of different types") from None
        for index, field in enumerate(table.schema):
            if pa.types.is_dictionary(field.type):
                table = table.set_column(index, field, _without_unused_categories(table.column(index)))
        return self._holding(table)

    def _with_index_stored(self) -> pa.Table:
        """Return the table with a named range index as a column, so that each row takes its id along."""
        if len(self.frame.columns) == len(self.names):
            return self.table
        return pa.Table.from_pandas(self.table.to_pandas(types_mapper=pd.ArrowDtype), preserve_index=True)

    def _holding(self, table: pa.Table) -> Changes:
        written = io.BytesIO()
        pq.write_table(table, written, compression=self.codec)
        return self.file.holding(written.getvalue())


def _without_unused_categories(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """A category that no row has would tell of the rows that were taken out. The others keep their order."""
    old = column.combine_chunks()
    used = pc.unique(old.indices.drop_null()).sort()
    codes = pc.index_in(old.indices, used).cast(old.type.index_type)
    return pa.DictionaryArray.from_arrays(codes, old.dictionary.take(used), ordered=old.type.ordered)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell values as Python would print it, since that is what a script writes into its predictions."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    kind = column.type
    if pa.types.is_boolean(kind):
        text = pc.if_else(column, "True", "False")
    elif pa.types.is_floating(kind):
        text = column.cast(pa.large_string())
        text = pc.if_else(pc.equal(text, "nan"), None, text)
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        point, nothing = pa.scalar(".0", text.type), pa.scalar("", text.type)
        text = pc.binary_join_element_wise(text, pc.if_else(whole, point, nothing), nothing)
    elif pa.types.is_primitive(kind) or kind in (pa.string(), pa.large_string()):
        text = column
    else:
        text = pa.chunked_array([[_describe(v) for v in chunk.to_pylist()] for chunk in column.chunks], "large_string")
    return text.cast(pa.large_string()).fill_null("")


def _describe(value: Any) -> str | None:
    """An image or a sound stands as its digest, which is all that a comparison needs."""
    if isinstance(value, dict) and value.keys() == {"bytes", "path"} and value["bytes"]:
        value = value["bytes"]  # Hugging Face's media: the same picture under another name is the same picture
    if isinstance(value, bytes):
        return of_bytes(value)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, sort_keys=True, default=_describe)
    return None if value is None else str(value)
