"""Writes a backup: a zip file of every table as JSON Lines, the uploads and the trained models.

The manifest lists the applied migrations, so a later release can restore the tables and then apply
its own migrations.
"""

import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import msgspec
from django.apps import apps
from django.conf import settings
from django.db import models
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone
from isal import isal_zlib
from more_itertools import chunked

from mtifl_eval import __version__
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.transactions import open_snapshot
from mtifl_eval.operations.files import write_atomically
from mtifl_eval.operations.restore_journal import DIRECTORIES
from mtifl_eval.operations.schema import MigrationKey, list_applied_migrations

FORMAT_VERSION = 1
MANIFEST_NAME = "mtifl-eval.json"
# A session key would let anyone with the backup sign in. `migrate` refills the other two apps.
EXCLUDED_APPS = ("sessions", "contenttypes", "auth")
CHUNK_ROWS = 2000


class StoredTable(msgspec.Struct):
    columns: list[str]
    rows: int


class Manifest(msgspec.Struct):
    format: int
    release: str
    created: str
    migrations: list[MigrationKey]
    tables: dict[str, StoredTable]


def list_stored_models(registry: Any = apps) -> list[type[models.Model]]:
    return [
        model
        for model in registry.get_models(include_auto_created=True)
        if model._meta.app_label not in EXCLUDED_APPS
        and model._meta.managed
        and not model._meta.proxy
    ]


def load_historical_models(migrations: list[MigrationKey]) -> list[type[models.Model]]:
    """Return the stored models as of `migrations`, which may be those of an earlier release."""
    loader = MigrationLoader(None)
    nodes = [migration for migration in migrations if migration in loader.graph.nodes]
    return list_stored_models(loader.project_state(nodes).apps)


def open_deflated(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """Open a new member that ISA-L compresses, which is three times as fast as zlib."""
    member = archive.open(name, "w", force_zip64=True)
    member._compressor = isal_zlib.compressobj(wbits=-isal_zlib.MAX_WBITS)  # type: ignore[attr-defined]
    return member


def write_table(archive: zipfile.ZipFile, model: type[models.Model]) -> StoredTable:
    fields = model._meta.concrete_fields
    values = model._base_manager.order_by().values_list(*(field.attname for field in fields))
    row_count = 0
    with open_deflated(archive, f"tables/{model._meta.db_table}.jsonl") as member:
        for chunk in chunked(values.iterator(CHUNK_ROWS), CHUNK_ROWS):
            member.write(msgspec.json.Encoder().encode_lines(chunk))
            row_count += len(chunk)
    return StoredTable([str(field.column) for field in fields], row_count)


def write_files(archive: zipfile.ZipFile) -> None:
    for directory_name in DIRECTORIES:
        for path in sorted((settings.DATA_DIR / directory_name).rglob("*")):
            name = path.relative_to(settings.DATA_DIR).as_posix()
            with suppress(FileNotFoundError):  # the service may remove a working file meanwhile
                if path.is_file() and path.suffix in (".gz", ".zip", ".npz", ".xlsx"):
                    archive.write(path, name, zipfile.ZIP_STORED)
                elif path.is_file():
                    with path.open("rb") as file, open_deflated(archive, name) as member:
                        shutil.copyfileobj(file, member)


def write_backup(path: Path) -> Manifest:
    """Write a backup to `path` atomically. An existing file is replaced only if it is a backup."""
    if path.exists() and not is_backup(path):
        message = f"{path} exists and is not a backup; choose another name."
        raise UserError(message, code="path_exists")
    if not path.parent.is_dir():
        message = f"{path}: the directory {path.parent} does not exist."
        raise UserError(message, code="missing_directory")
    if any(path.resolve().is_relative_to(settings.DATA_DIR / name) for name in DIRECTORIES):
        message = f"{path} is inside a directory that is backed up; choose another path."
        raise UserError(message, code="backup_inside_data")
    with (
        write_atomically(path) as partial_path,
        zipfile.ZipFile(
            partial_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive,
    ):
        with open_snapshot():
            migrations = sorted(list_applied_migrations())
            tables = {
                model._meta.db_table: write_table(archive, model)
                for model in load_historical_models(migrations)
            }
        # Files are read after the rows, because a file exists before the row that refers to it.
        write_files(archive)
        manifest = Manifest(
            FORMAT_VERSION, __version__, timezone.now().isoformat(), migrations, tables
        )
        archive.writestr(MANIFEST_NAME, msgspec.json.encode(manifest))
    return manifest


def is_backup(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return MANIFEST_NAME in archive.namelist()
