"""Bulk writes of plain tuples, several times as fast per row as the ORM's `bulk_create`."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import chain
from typing import Any, TypeVar

import msgspec
from django.db import connection, models, transaction
from django.db.models.expressions import RawSQL
from more_itertools import sliced

Values = tuple[Any, ...]
ModelT = TypeVar("ModelT", bound=models.Model)

_SQLITE_MAX_VARIABLES = 32_766
_COPY_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def insert_rows(model: type[models.Model], columns: str, rows: Sequence[Values]) -> None:
    """Insert `rows`, whose values are in the order of the comma-separated `columns`."""
    if not rows:
        return
    target = f"{model._meta.db_table} ({columns})"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            fields = zip(*map(_encode_copy_column, zip(*rows, strict=True)), strict=True)
            lines = "\n".join(map("\t".join, fields))
            data = BytesIO(lines.encode())
            with connection.wrap_database_errors:
                cursor.copy_expert(f"COPY {target} FROM STDIN", data, size=1 << 20)
            return
        placeholders = f"({','.join('?' * len(rows[0]))})"
        for chunk in sliced(rows, _SQLITE_MAX_VARIABLES // len(rows[0])):
            with connection.wrap_database_errors:
                connection.connection.execute(
                    f"INSERT INTO {target} VALUES {','.join([placeholders] * len(chunk))}",
                    list(chain.from_iterable(chunk)),
                )


def _encode_copy_column(values: Values) -> list[str]:
    """Return `values` in COPY's text format.

    They are joined with NUL, which PostgreSQL text cannot contain, and escaped in one pass.
    """
    joined = "\0".join(map(str, values))
    for character, escape in _COPY_ESCAPES.items():
        if character in joined:  # faster than a `replace` that finds nothing
            joined = joined.replace(character, escape)
    texts = joined.split("\0")
    if None not in values:
        return texts
    return ["\\N" if value is None else text for value, text in zip(values, texts, strict=True)]


def build_id_list_sql(ids: Iterable[int]) -> RawSQL | list[int]:
    """Return `ids` as the operand of an `__in` filter.

    Literal SQL is used because the ORM takes longer to bind many parameters than the query takes.
    """
    id_list = ",".join(map("{:d}".format, ids))
    return RawSQL(id_list, ()) if id_list else []


def filter_by_ids(
    model: type[ModelT], ids: Iterable[int], field: str = "pk"
) -> models.QuerySet[ModelT]:
    return model._base_manager.filter(**{f"{field}__in": build_id_list_sql(ids)})


def replace_rows(model: type[models.Model], columns: str, rows: Sequence[Values]) -> None:
    """Insert `rows`, replacing rows with the same primary key, which must be the first column.

    Call it inside a transaction, so that foreign keys to `model` are checked only at the commit.
    """
    if rows:
        delete_rows(filter_by_ids(model, (row[0] for row in rows)))
        insert_rows(model, columns, rows)


def update_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[Values]) -> None:
    """Set `columns`, which must be integers or text. Each of `rows` is an id and their values."""
    if not rows:
        return
    table, names = model._meta.db_table, ", ".join(map(connection.ops.quote_name, columns))
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            # The server parses one JSON value much faster than a long VALUES list.
            keys = "id", *columns
            data = msgspec.json.encode([dict(zip(keys, row, strict=True)) for row in rows])
            values = ", ".join(f"new.{connection.ops.quote_name(name)}" for name in columns)
            cursor.execute(
                f"UPDATE {table} AS old SET ({names}) = ROW({values}) "
                f"FROM json_populate_recordset(NULL::{table}, %s) AS new WHERE old.id = new.id",
                [data.decode()],
            )
        else:
            values = ", ".join("?" * len(columns))
            sql = f"UPDATE {table} SET ({names}) = ({values}) WHERE id = ?"
            connection.connection.executemany(sql, [(*row[1:], row[0]) for row in rows])


def delete_rows(rows: models.QuerySet[Any]) -> int:
    """Delete `rows` with one DELETE statement, without cascades or signals. Return their count."""
    return rows._raw_delete(rows.db) or 0


def analyze_tables(*tables: type[models.Model]) -> None:
    """Refresh PostgreSQL's planner statistics for `tables` from a small sample.

    Jobs read a new batch before autovacuum has analyzed it. Without statistics for its source, the
    planner expects one row, and joins thousands in quadratic time.
    """
    if connection.vendor == "postgresql":
        names = ", ".join(table._meta.db_table for table in tables)
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL default_statistics_target = 10")
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {names}")
