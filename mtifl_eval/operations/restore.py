"""Restores a backup into SQLite or PostgreSQL, atomically."""

import base64
import io
import json
import zipfile
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
from django.apps import apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor
from more_itertools import chunked

from mtifl_eval.accounts.models import Link
from mtifl_eval.core import bulk_sql
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.limits import MB, truncate_method, truncate_term_key
from mtifl_eval.jobs.models import Job
from mtifl_eval.operations import backup, restore_journal
from mtifl_eval.operations.backup import Manifest, StoredTable
from mtifl_eval.operations.files import get_safety_copy_path, sync_paths
from mtifl_eval.operations.schema import (
    MigrationKey,
    create_schema,
    list_applied_migrations,
    list_known_migrations,
    reject_later_release,
)
from mtifl_eval.reporting.tables import sanitize_text

# PostgreSQL would reject a long value from SQLite before the migration that shortens it has run.
SHORTENED_COLUMNS: dict[tuple[str, str], Callable[[str], str]] = {
    ("checks_tally", "method"): truncate_method,
    ("review_judgement", "term"): truncate_term_key,
    ("review_settlement", "term"): truncate_term_key,
}


def has_user_data() -> bool:
    """Return whether any table has rows, except links and jobs, which start-up itself creates."""
    data_models = set(backup.list_stored_models()) - {Link, Job}
    return any(model._base_manager.exists() for model in data_models)


def restore_backup(path: Path, *, overwrite: bool) -> Path | None:
    """Restore the backup at `path`. Return the path of the overwritten data's copy, if any."""
    path.stat()  # raises FileNotFoundError, which is clearer than "not a backup"
    if not backup.is_backup(path):
        raise UserError(
            f"{path} is not a backup of mtifl-eval, or is truncated.", code="not_backup"
        )
    copy_path = None
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = read_manifest(archive, path)
            if list_applied_migrations() and has_user_data():
                if not overwrite:
                    message = "The database already has data; add --overwrite to replace it."
                    raise UserError(message, code="data_exists")
                backup.write_backup(copy_path := get_safety_copy_path("restore", "zip"))
            staging_directory = create_staging_directory()
            with ThreadPoolExecutor(1) as executor:
                extraction = executor.submit(extract_files, path, staging_directory)
                replace_tables(archive, manifest, sanitize_text(path.name), extraction.result)
    except (zipfile.BadZipFile, zlib.error, msgspec.DecodeError, KeyError) as error:
        message = f"{path} is damaged ({error}); nothing was changed."
        raise UserError(message, code="damaged_backup") from None
    finally:
        restore_journal.resolve_restore()
    return copy_path


def read_manifest(archive: zipfile.ZipFile, path: Path) -> Manifest:
    manifest = msgspec.json.decode(archive.read(backup.MANIFEST_NAME), type=Manifest)
    has_later_format = manifest.format > backup.FORMAT_VERSION
    reject_later_release(set(manifest.migrations), str(path), has_later_format=has_later_format)
    return manifest


def create_staging_directory() -> Path:
    staging_directory = restore_journal.get_staging_directory()
    for name in restore_journal.DIRECTORIES:
        if (target := settings.DATA_DIR / name).is_mount():
            message = f"{target} is a mount point, which a restore cannot replace."
            raise UserError(message, code="mount_point")
        (staging_directory / name).mkdir(parents=True)
    return staging_directory


def extract_files(path: Path, staging_directory: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if n.split("/")[0] in restore_journal.DIRECTORIES]
        archive.extractall(staging_directory, names)
    sync_paths(*staging_directory.rglob("*"), staging_directory, settings.DATA_DIR)


def replace_tables(
    archive: zipfile.ZipFile,
    manifest: Manifest,
    backup_name: str,
    wait_for_files: Callable[[], None] = lambda: None,
) -> None:
    """Recreate and fill all tables in one transaction, which commits after `wait_for_files`.

    Both databases have transactional DDL.
    """
    with connection.constraint_checks_disabled(), transaction.atomic():
        drop_tables()
        if set(manifest.migrations) == list_known_migrations():
            stored_models = backup.list_stored_models()
            create_schema(lambda: load_tables(archive, manifest, stored_models))
        else:
            stored_models = apply_migrations(set(manifest.migrations))
            load_tables(archive, manifest, stored_models)
            connection.check_constraints()
        wait_for_files()
        restore_journal.write_journal(backup_name)
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), stored_models):
                cursor.execute(statement)
            cursor.execute("ANALYZE" if connection.vendor == "postgresql" else "PRAGMA optimize")


def apply_migrations(migrations: set[MigrationKey]) -> list[type[models.Model]]:
    """Create the schema that an earlier release's `migrations` define, and return its models."""
    executor = MigrationExecutor(connection)
    full_plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [step for step in full_plan if (step[0].app_label, step[0].name) in migrations]
    return backup.list_stored_models(executor.migrate([], plan).apps)


def drop_tables() -> None:
    table_prefixes = ("django_", *(f"{app.label}_" for app in apps.get_app_configs()))
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            # Some builds overwrite every freed page, which is pointless beside the safety copy.
            cursor.execute("PRAGMA secure_delete=FAST")
        for table in connection.introspection.table_names():
            if table.startswith(table_prefixes):
                # IF EXISTS: dropping SQLite's FTS table also drops its shadow tables.
                cursor.execute(f"DROP TABLE IF EXISTS {connection.ops.quote_name(table)}{cascade}")


def get_value_converter(field: Any) -> Callable[[Any], Any] | None:
    """Return a function from the JSON value of `field` to its database value, or None if equal."""
    if shorten := SHORTENED_COLUMNS.get((field.model._meta.db_table, field.column)):
        return shorten
    if isinstance(field, models.JSONField):
        return json.dumps
    if isinstance(field, models.BinaryField):
        if connection.vendor == "postgresql":
            return lambda text: "\\x" + base64.b64decode(text).hex()
        return base64.b64decode
    if isinstance(field, models.DateTimeField | models.UUIDField | models.DurationField):
        return lambda value: field.get_db_prep_save(field.to_python(value), connection)
    return None


def load_tables(
    archive: zipfile.ZipFile, manifest: Manifest, stored_models: list[type[models.Model]]
) -> None:
    by_table = {model._meta.db_table: model for model in stored_models}
    for name, table in manifest.tables.items():
        load_table(archive, by_table[name], table)


def load_table(archive: zipfile.ZipFile, model: type[models.Model], table: StoredTable) -> None:
    fields = {field.column: field for field in model._meta.concrete_fields}
    converters = [get_value_converter(fields[column]) for column in table.columns]
    indexed_converters = [(index, convert) for index, convert in enumerate(converters) if convert]
    columns = ", ".join(map(connection.ops.quote_name, table.columns))
    bulk_sql.delete_rows(model._base_manager.all())  # rows that a data migration has just inserted
    with archive.open(f"tables/{model._meta.db_table}.jsonl") as member:
        reader = io.BufferedReader(member, MB)  # type: ignore[type-var]
        for lines in chunked(reader, backup.CHUNK_ROWS):
            rows = list(map(msgspec.json.decode, lines))
            for row in rows:
                for index, convert in indexed_converters:
                    if row[index] is not None:
                        row[index] = convert(row[index])
            bulk_sql.insert_rows(model, columns, rows)
