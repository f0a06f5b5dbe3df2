"""A restore is atomic at every kill point, and an upgrade first copies the old state."""

import fcntl
import json
import lzma
import os
import shutil
import signal
import sys
import zipfile
from pathlib import Path

import pytest

from tests.citations.test_long_values import generate_text
from tests.operations.test_backup import RELEASES_DIRECTORY, find_lost_data, read_tables
from tests.support.services import Site

FILE_EVENTS = {"os.mkdir", "os.rename", "os.rmdir", "shutil.rmtree"}


def store_state(name):
    """Runs inside the site: replace a row and the files with ones that hold `name`."""
    from django.conf import settings

    from mtifl_eval.citations.models import Source

    Source.objects.update_or_create(pk=1, defaults={"name": name})
    for directory in (settings.DATA_DIR / "uploads", settings.DATA_DIR / "models"):
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        (directory / name).write_text(name)


def describe_state():
    from django.conf import settings

    from mtifl_eval.accounts.models import AuditEvent
    from mtifl_eval.citations.models import Source

    return {
        "row": Source.objects.get().name,
        "files": [
            *os.listdir(settings.DATA_DIR / "uploads"),
            *os.listdir(settings.DATA_DIR / "models"),
        ],
        "restores_logged": AuditEvent.objects.filter(action="backup.restored").count(),
        "temporary_files": [path.name for path in settings.DATA_DIR.rglob("*.partial*")],
    }


def build_expected_state(name):
    restore_count = int(name == "new")
    return {
        "row": name,
        "files": [name] * 2,
        "restores_logged": restore_count,
        "temporary_files": [],
    }


def print_state():
    print(json.dumps(describe_state()))


def restore_over_old_state(backup_path, on_event):
    """Runs inside the site. `on_event` precedes each change to a directory or the journal."""
    from django.core.management import call_command
    from django.db import connection

    from mtifl_eval.operations.restore_journal import JOURNAL_TABLE

    def report_statement(execute, sql, *arguments):
        if JOURNAL_TABLE in sql:
            on_event("sql")
        return execute(sql, *arguments)

    store_state("new")
    call_command("backup", backup_path)
    store_state("old")
    sys.addaudithook(lambda event, _: event in FILE_EVENTS and on_event(event))
    with connection.execute_wrapper(report_statement):
        call_command("restore", backup_path, "--overwrite")


def print_states_after_each_kill_point(directory):
    """Copy the data directory at each point, as a kill would leave it, then recover each copy."""
    from django.conf import settings
    from django.db import connection

    from mtifl_eval.operations.startup import prepare_storage

    copies, is_recording = [], True

    def copy_data_directory(event):
        nonlocal is_recording
        if is_recording:
            is_recording = False
            copies.append(shutil.copytree(settings.DATA_DIR, Path(directory, str(len(copies)))))
            is_recording = True

    restore_over_old_state(Path(directory, "backup.zip"), copy_data_directory)
    is_recording, states = False, []
    for copy in copies:
        connection.close()
        shutil.rmtree(settings.DATA_DIR)
        copy.rename(settings.DATA_DIR)
        prepare_storage()
        states.append(describe_state())
    print(json.dumps(states))


def kill_restore_after_commit(backup_path):
    from mtifl_eval.operations import restore_journal

    restore_journal.resolve_restore = lambda: os.kill(os.getpid(), signal.SIGKILL)
    restore_over_old_state(backup_path, lambda event: None)


def test_a_restore_killed_at_any_point_leaves_the_old_state_or_the_new(tmp_path):
    site = Site(tmp_path / "site")

    states = json.loads(site.call(f"{__name__}:print_states_after_each_kill_point", tmp_path))

    old_count = [state["row"] for state in states].index("new")
    new_count = len(states) - old_count
    assert min(old_count, new_count) >= 6
    assert states == list(map(build_expected_state, ["old"] * old_count + ["new"] * new_count))


def test_a_restore_killed_after_its_commit_on_postgresql_is_finished(tmp_path, postgres):
    site = Site(tmp_path, DATABASE_URL=postgres.create_database())
    with pytest.raises(RuntimeError):
        site.call(f"{__name__}:kill_restore_after_commit", tmp_path / "backup.zip")
    assert os.listdir(tmp_path / "data/uploads") == ["old"]

    assert json.loads(site.call(f"{__name__}:print_state")) == build_expected_state("new")


def load_without_upgrading(backup_path):
    """Runs inside the site: leave the database as the backup's release had it."""
    from django.conf import settings
    from django.db import connection

    from mtifl_eval.operations import restore, restore_journal

    with zipfile.ZipFile(backup_path) as archive:
        restore.replace_tables(archive, restore.read_manifest(archive, backup_path), "")
        archive.extractall(settings.DATA_DIR)
    connection.cursor().execute(f"DROP TABLE {restore_journal.JOURNAL_TABLE}")


def write_backup(path):
    """Runs inside the site, which has been migrated as for any other command."""
    from django.core.management import call_command

    call_command("backup", path)


def read_migrations(backup_path):
    with zipfile.ZipFile(backup_path) as archive:
        return json.loads(archive.read("mtifl-eval.json"))["migrations"]


def test_postgresql_is_copied_before_a_migration_shortens_a_long_method(tmp_path, postgres):
    long_method, released = generate_text(3000), RELEASES_DIRECTORY / "0.1.0/backup.zip"
    with zipfile.ZipFile(released) as source, zipfile.ZipFile(tmp_path / "long.zip", "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name.startswith(("tables/citations_", "tables/checks_")):
                data = data.replace(b'"Manual"', json.dumps(long_method).encode())
            target.writestr(name, data)
    site = Site(tmp_path, DATABASE_URL=postgres.create_database())
    site.call(f"{__name__}:load_without_upgrading", tmp_path / "long.zip", migrate=False)

    site.run("backup", tmp_path / "before.zip")
    assert not (tmp_path / "data/backups").exists()
    site.call(f"{__name__}:write_backup", tmp_path / "after.zip")

    (copy,) = (tmp_path / "data/backups").iterdir()
    for backup_path in (tmp_path / "before.zip", copy):
        assert read_migrations(backup_path) == read_migrations(released)
        # The tallies' methods were shortened as they were loaded.
        changed = {name for name, _ in find_lost_data(tmp_path / "long.zip", backup_path)}
        assert changed == {"checks_tally"}
    tables, released_term_sets = (
        read_tables(tmp_path / "after.zip"),
        read_tables(released)["citations_termset"],
    )
    expected_ids = {row["id"] for row in released_term_sets if row["method"] == "Manual"}
    labels = [row for row in tables["citations_label"] if row["value"] == long_method]
    assert {row["term_set_id"] for row in labels} == expected_ids != set()
    methods = {row["method"] for row in tables["citations_termset"]}
    assert max(map(len, methods)) <= 255
    assert {name for row in tables["citations_batchfile"] for name in row["methods"]} == methods
    assert {row["method"] for row in tables["checks_result"] + tables["checks_tally"]} <= methods


def test_a_running_service_is_not_migrated_or_a_running_command_restored_over(tmp_path):
    site, data_directory = Site(tmp_path), tmp_path / "data"
    data_directory.mkdir()
    released_bytes = lzma.decompress((RELEASES_DIRECTORY / "0.1.0/mtifl.sqlite3.xz").read_bytes())
    (data_directory / "mtifl.sqlite3").write_bytes(released_bytes)

    for lock_name, expected in [("service", "needs an upgrade"), ("data", "Another command")]:
        with open(data_directory / f"{lock_name}.lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            with pytest.raises(RuntimeError, match=expected):
                site.run("restore", RELEASES_DIRECTORY / "0.1.0/backup.zip", "--overwrite")
