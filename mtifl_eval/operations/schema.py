"""Creates a new database's schema, and compares applied migrations with this release's."""

from collections.abc import Callable
from pathlib import Path

from django.apps import apps
from django.db import connection

from mtifl_eval.core.errors import UserError

MigrationKey = tuple[str, str]
LIBRARY_APPS = ("django.", "allauth")


def list_known_migrations() -> set[MigrationKey]:
    """List this release's migrations by file name. Importing them would slow every command."""
    return {
        (app.label, file.stem)
        for app in apps.get_app_configs()
        for file in Path(app.path).glob("migrations/[0-9]*.py")
    }


def list_applied_migrations() -> set[MigrationKey]:
    if not has_table("django_migrations"):
        return set()
    with connection.cursor() as cursor:
        cursor.execute("SELECT app, name FROM django_migrations")
        return set(cursor.fetchall())


def create_schema(load_rows: Callable[[], None] = lambda: None) -> None:
    """Create today's tables in an empty database, and record every migration as applied.

    Replaying the migrations gives the same schema, and takes ten times as long. `load_rows` runs
    before the indexes and PostgreSQL's foreign keys exist, which are faster to build afterwards.
    """
    from django.db.migrations.loader import MigrationLoader
    from django.db.migrations.recorder import MigrationRecorder

    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    with connection.schema_editor() as editor:  # one transaction
        for model in apps.get_models():
            editor.create_model(model)
        load_rows()
        for app_label, name in MigrationLoader(None).disk_migrations:
            recorder.record_applied(app_label, name)


def reject_later_release(
    migrations: set[MigrationKey], source_name: str, *, has_later_format: bool = False
) -> None:
    """Raise UserError if `migrations` has one of this project's that this release lacks."""
    labels = {app.label for app in apps.get_app_configs() if not app.name.startswith(LIBRARY_APPS)}
    if has_later_format or any(app in labels for app, _ in migrations - list_known_migrations()):
        message = f"{source_name} was written by a later release of mtifl-eval; upgrade first."
        raise UserError(message, code="later_release")


def has_table(name: str) -> bool:
    # Two processes that switch a new file to WAL mode can fail without waiting for the lock.
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return False
    return name in connection.introspection.table_names()
