"""Backup, restore and upgrade, through the command line."""

import hashlib
import inspect
import json
import lzma
import shutil
import sqlite3
import zipfile
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from tests.operations.sites import format_medline
from tests.support.crawl import crawl_site
from tests.support.services import Site

# A small site as each release stored it. Never make these again: add new ones beside them.
RELEASES_DIRECTORY = Path(__file__).parent / "releases"
QUEUED_JOB_COUNTS = {"0.1.0": 2, "0.2.0": 4}
# Columns of 0.1.0 that a migration converts. The tests of the migrations check the new values.
CONVERTED_COLUMNS = {
    "monitoring_board": {"marker"},
    "comparisons_comparison": {"stale"},
    "comparisons_workings": {"marker"},
    "profiles_profile": {"marker"},
    "results_studyresult": {"marker", "wanted"},
    "checks_state": {"import_marker", "batches_removed", "release_id", "rules_version"},
    "jobs_job": {"handler"},
}
# Tables of derived data that a migration deletes.
DELETED_TABLES = {"citations_searchkey"}


def read_backup_contents(backup):
    """Return the rows and file digests in `backup`, without audit entries about backups."""
    found = {}
    with zipfile.ZipFile(backup) as archive:
        for name in set(archive.namelist()) - {"mtifl-eval.json"}:
            data = archive.read(name)
            if name.startswith("tables/"):
                rows = [json.loads(line) for line in data.splitlines() if b'"backup.' not in line]
                found[name] = sorted(rows, key=lambda row: json.dumps(row[0], sort_keys=True))
            else:
                found[name] = hashlib.sha256(data).hexdigest()
    return found


def read_tables(backup):
    """Map each table's name to its rows as dictionaries, without audit lines about backups."""
    with zipfile.ZipFile(backup) as archive:
        return {
            name: [
                dict(zip(table["columns"], json.loads(line), strict=True))
                for line in archive.read(f"tables/{name}.jsonl").splitlines()
                if b'"backup.' not in line
            ]
            for name, table in json.loads(archive.read("mtifl-eval.json"))["tables"].items()
        }


def find_lost_data(released_backup, backup):
    """List the rows and files of `released_backup` that are missing or changed in `backup`.

    Tables, columns, rows and files that later migrations add are ignored.
    """
    lost, tables, files = [], read_tables(backup), read_backup_contents(backup)
    encode_key = partial(json.dumps, sort_keys=True)  # PostgreSQL reorders the keys of an object
    for name, released_rows in read_tables(released_backup).items():
        if name in DELETED_TABLES:
            continue
        columns = list(released_rows[0]) if released_rows else []
        columns = [each for each in columns if each not in CONVERTED_COLUMNS.get(name, ())]
        released_rows = [{key: row[key] for key in columns} for row in released_rows]
        rows = [{key: row[key] for key in columns if key in row} for row in tables.get(name, [])]
        rows_by_key = defaultdict(list)  # by the first column, to avoid a quadratic search
        for row in rows if columns else []:
            rows_by_key[encode_key(row.get(columns[0]))].append(row)
        lost += [
            (name, row)
            for row in released_rows
            if row not in rows_by_key[encode_key(row[columns[0]])]
        ]
    for name, digest in read_backup_contents(released_backup).items():
        if not name.startswith("tables/") and files.get(name) != digest:
            lost.append((name, digest))
    return lost


def print_findings():
    """Runs inside the site: open every page and model, and print a summary of the stored data."""
    from django.test import Client

    from metrics.rating_results.models import StudyResult
    from metrics.suggestions import queries
    from mtifl_eval.accounts.models import User
    from mtifl_eval.search.index.updating import update_index
    from surveys.rating.models import Rating

    client = Client(HTTP_HOST="localhost")
    client.force_login(User.objects.get(username="head"))
    for url, response in crawl_site(
        client.get, should_follow=lambda url: "?" not in url and "report" not in url
    ):
        assert response.status_code in (200, 302), url
    for model in queries.list_trained_models():
        queries.get_recommender(model)
    update_index()
    search = client.get("/citations/", {"q": "metformin[ti] AND obesity[ti]"})
    findings = {
        "ratings": Rating.objects.count(),
        "verdicts": [cell.verdict for cell in StudyResult.objects.get(study=2).analysis.pooled],
        "found": search.text.count('href="/citations/9'),
    }
    print(json.dumps(findings))


def print_job_results():
    """Runs inside the site: run the queued jobs, and print the state of every stored job."""
    from mtifl_eval.jobs import registry, runner
    from mtifl_eval.jobs.models import Job

    queued_ids = list(Job.objects.filter(state="queued").values_list("pk", flat=True))
    for job in Job.objects.all():  # a finished job can be retried, so its arguments must fit too
        inspect.signature(registry.find_job_type(job.type_name).handler).bind(None, **job.arguments)
    runner.run_queued()
    print(json.dumps(list(Job.objects.filter(pk__in=queued_ids).values_list("state", "error"))))


@pytest.fixture(scope="module")
def one_citation(tmp_path_factory):
    directory = tmp_path_factory.mktemp("one-citation")
    (directory / "one.nbib").write_text(format_medline([1]))
    Site(directory).run("import", directory / "one.nbib")
    return directory


@pytest.fixture
def small_site(one_citation, tmp_path):
    return Site(shutil.copytree(one_citation, tmp_path / "site"))


def test_restore_overwrites_only_when_asked_and_keeps_what_was_there(small_site, tmp_path):
    backup, more = tmp_path / "backup.zip", tmp_path / "two.nbib"
    small_site.run("backup", backup)
    more.write_text(format_medline([2]))
    small_site.run("import", more)

    with pytest.raises(RuntimeError, match="add --overwrite"):
        small_site.run("restore", backup)
    with pytest.raises(RuntimeError, match="exists and is not a backup"):
        small_site.run("backup", more)
    small_site.run("restore", backup, "--overwrite")

    assert len(small_site.run("export", "citations").splitlines()) == 1
    (kept,) = (tmp_path / "site/data/backups").iterdir()
    assert len(read_backup_contents(kept)["tables/citations_citation.jsonl"]) == 2


def test_a_damaged_backup_changes_nothing(small_site, tmp_path):
    good, bad = tmp_path / "good.zip", tmp_path / "bad.zip"
    small_site.run("backup", good)
    with zipfile.ZipFile(good) as source, zipfile.ZipFile(bad, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name)[: -9 if "termset" in name else None])

    with pytest.raises(RuntimeError, match=r"bad\.zip is damaged"):
        small_site.run("restore", bad, "--overwrite")

    small_site.run("backup", tmp_path / "after.zip")
    assert read_backup_contents(tmp_path / "after.zip") == read_backup_contents(good)


def test_the_embedded_database_is_copied_before_it_is_migrated(small_site, tmp_path):
    database = tmp_path / "site/data/mtifl.sqlite3"
    with closing(sqlite3.connect(database)) as old:
        old.executescript("DROP TABLE api_token; DELETE FROM django_migrations WHERE app = 'api'")

    small_site.run("export", "citations")

    (copy,) = (tmp_path / "site/data/backups").glob("*.sqlite3")
    question = "SELECT count(*) FROM sqlite_master WHERE name = 'api_token'"
    with closing(sqlite3.connect(copy)) as before, closing(sqlite3.connect(database)) as after:
        assert [each.execute(question).fetchone()[0] for each in (before, after)] == [0, 1]
        assert before.execute("SELECT pmid FROM citations_citation").fetchall() == [(1,)]
        after.executescript("UPDATE django_migrations SET name = '9999_next' WHERE app = 'api'")
    with pytest.raises(RuntimeError, match="later release"):
        small_site.run("export", "citations")


@pytest.mark.parametrize("version", QUEUED_JOB_COUNTS)
def test_a_release_s_database_opens_and_its_queued_jobs_run(tmp_path, version):
    site, release = Site(tmp_path), RELEASES_DIRECTORY / version
    (tmp_path / "data").mkdir()
    stored = lzma.decompress((release / "mtifl.sqlite3.xz").read_bytes())
    (tmp_path / "data/mtifl.sqlite3").write_bytes(stored)
    with zipfile.ZipFile(release / "backup.zip") as files:
        files.extractall(tmp_path / "data")

    job_results = json.loads(site.call(f"{__name__}:print_job_results"))
    findings = json.loads(site.call(f"{__name__}:print_findings"))

    assert job_results == [["done", ""]] * QUEUED_JOB_COUNTS[version]
    assert findings == json.loads((release / "findings.json").read_text())


@pytest.mark.parametrize("version", QUEUED_JOB_COUNTS)
def test_a_release_s_backup_goes_to_postgresql_and_back_whole(tmp_path, postgres, version):
    release = RELEASES_DIRECTORY / version
    team = Site(tmp_path / "team", DATABASE_URL=postgres.create_database())
    backup = release / "backup.zip"
    released = read_backup_contents(backup)
    for site in (team, Site(tmp_path / "back")):
        site.run("restore", backup)
        backup = site.directory / "backup.zip"
        site.run("backup", backup)
        assert find_lost_data(release / "backup.zip", backup) == []

    assert read_backup_contents(backup) == read_backup_contents(team.directory / "backup.zip")
    assert {"uploads", "models"} <= {name.split("/")[0] for name in released}
    expected = json.loads((release / "findings.json").read_text())
    assert json.loads(team.call(f"{__name__}:print_findings")) == expected
    # New rows must not collide with restored ids.
    (tmp_path / "new.nbib").write_text(format_medline([1]))
    team.run("import", tmp_path / "new.nbib")


@pytest.mark.parametrize(
    ("columns", "rows", "upload", "lost_names"),
    [
        (["extra", "id", "name"], [[0, 1, "a"], [0, 2, "b"]], "text", []),
        (["id", "name"], [[1, "changed"]], "text", ["sample"]),
        (["id", "name"], [], "text", ["sample"]),
        (["id"], [[1]], "text", ["sample"]),
        (["id", "name"], [[1, "a"]], "changed", ["uploads/1"]),
    ],
)
def test_find_lost_data_ignores_only_additions(tmp_path, columns, rows, upload, lost_names):
    def write_archive(name, columns, rows, upload):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            manifest = {"tables": {"sample": {"columns": columns}}}
            archive.writestr("mtifl-eval.json", json.dumps(manifest))
            archive.writestr("tables/sample.jsonl", "\n".join(map(json.dumps, rows)))
            archive.writestr("uploads/1", upload)
        return tmp_path / name

    released = write_archive("released.zip", ["id", "name"], [[1, "a"]], "text")
    lost = find_lost_data(released, write_archive("later.zip", columns, rows, upload))

    assert [name for name, _ in lost] == lost_names
