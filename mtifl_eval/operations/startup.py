"""Prepares the data directory and the database before a command uses them."""

import shutil
import sqlite3
import sys
from contextlib import closing, suppress
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import Error, connection

from mtifl_eval.core.data_directory import create_data_directory
from mtifl_eval.core.disk import is_disk_full
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.locks import acquire_lock
from mtifl_eval.jobs import dispatch
from mtifl_eval.operations import files, processes, restore_journal
from mtifl_eval.operations.schema import (
    create_schema,
    list_applied_migrations,
    list_known_migrations,
    reject_later_release,
)

MIGRATION_LOCK = "migrate"


def prepare_storage(
    *, as_service: bool = False, is_backup: bool = False, is_restore: bool = False
) -> None:
    """Recover and migrate the database.

    With `is_backup`, an existing one is not migrated. With `is_restore`, a new one stays empty.
    """
    create_data_directory(settings.DATA_DIR)
    processes.acquire_shared_data_lock()
    if not as_service:
        dispatch.disable_dispatch()
        processes.lower_process_priority()
    if settings.DEMO:
        ensure_demo_database()
    if is_backup:
        open_without_shared_memory()
    resolve_interrupted_writes()
    if is_backup and (applied := list_applied_migrations()):
        reject_later_release(applied, "This database")
    elif not is_restore or list_applied_migrations():
        migrate_database()


def ensure_demo_database() -> None:
    """Create and populate the demo's database, unless an earlier command finished doing so."""
    from filelock import FileLock

    marker_path = settings.DATA_DIR / "populated"
    with FileLock(settings.DATA_DIR / "populate.lock"):
        if marker_path.exists():
            return
        from mtifl_eval.demo import build

        print("Writing the demo's invented citations and simulated ratings…", file=sys.stderr)
        # Delete whatever an interrupted build left.
        connection.close()
        for path in settings.DATA_DIR.glob("mtifl.sqlite3*"):
            path.unlink()
        for name in restore_journal.DIRECTORIES:
            shutil.rmtree(settings.DATA_DIR / name, ignore_errors=True)
        options = connection.settings_dict["OPTIONS"]
        init_command = options["init_command"]
        # An interrupted build starts again anyway.
        options["init_command"] += "; PRAGMA synchronous=OFF"
        migrate_database()
        build.populate_with_worker()
        connection.close()
        options["init_command"] = init_command
        files.sync_paths(*settings.DATA_DIR.glob("mtifl.sqlite3*"))
        marker_path.touch()


def open_without_shared_memory() -> None:
    """On a full disk, SQLite can be read only in exclusive mode, which creates no -shm file."""
    is_sqlite = connection.vendor == "sqlite"
    if is_sqlite and is_disk_full(settings.DATA_DIR) and not processes.is_service_running():
        options = connection.settings_dict["OPTIONS"]
        options["init_command"] = f"PRAGMA locking_mode=EXCLUSIVE; {options['init_command']}"


def resolve_interrupted_writes() -> None:
    """Finish or undo a restore that was killed, and delete half-written safety copies."""
    if restore_journal.is_unfinished() or files.list_partial_safety_copies():
        # No restore is running, since this process shares the data directory.
        with acquire_lock(MIGRATION_LOCK):
            for path in files.list_partial_safety_copies():
                path.unlink()
            if backup_name := restore_journal.resolve_restore():
                print(f"Finished the interrupted restore of {backup_name}.", file=sys.stderr)


def migrate_database() -> None:
    applied = list_applied_migrations()
    reject_later_release(applied, "This database")
    if list_known_migrations() <= applied:
        return
    # The web server, workers and scheduler all start at once, and only one may migrate.
    with acquire_lock(MIGRATION_LOCK):
        applied = list_applied_migrations()
        if list_known_migrations() <= applied:
            return
        copy_path = write_upgrade_copy() if applied else None
        try:
            if not applied:
                create_schema()
            call_command("migrate", verbosity=0, skip_checks=True)
        except Exception:
            # A service that is restarted in a loop must not fill the disk with identical copies.
            with suppress(Error):
                if copy_path and list_applied_migrations() == applied:
                    copy_path.unlink()
            raise


def write_upgrade_copy() -> Path:
    """Copy the database to `backups` before an upgrade, and return the path of the copy."""
    if processes.is_service_running():
        raise UserError(
            f"The database needs an upgrade, and the service is running on {settings.DATA_DIR}; "
            "stop it first.",
            code="service_running",
        )
    if connection.vendor == "sqlite":
        path = files.get_safety_copy_path("upgrade", "sqlite3")
        with (
            files.write_atomically(path) as partial_path,
            connection.wrap_database_errors,
            closing(sqlite3.connect(partial_path)) as copy,
        ):
            connection.connection.backup(copy)
    else:
        from mtifl_eval.operations.backup import write_backup

        write_backup(path := files.get_safety_copy_path("upgrade", "zip"))
    files.sync_paths(path.parent)
    print(f"Upgrading the database; a copy is in {path}.", file=sys.stderr)
    return path
