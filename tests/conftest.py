import gc
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from django.core.cache import cache
from django.core.management.commands import migrate
from django.test import Client
from hypothesis import settings as hypothesis_settings

from mtifl_eval.accounts.actions import create_user
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations import blind
from mtifl_eval.citations.models import Citation
from mtifl_eval.jobs import dispatch, runner
from mtifl_eval.mesh.formats import read_vocabulary
from mtifl_eval.operations.schema import create_schema, list_applied_migrations
from tests.browser import browser, make_page  # noqa: F401
from tests.support.services import MissingProgramError, Postgres

SHARED = Path(__file__).resolve().parents[2] / "shared"

hypothesis_settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None
)
hypothesis_settings.load_profile("quick")
dispatch.disable_dispatch()
# A test process holds millions of long-lived objects, which each full collection traverses.
gc.set_threshold(100_000, 20, 100)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark what each test uses, so that CI can choose which to run again on PostgreSQL."""
    for item in items:
        fixtures = {"db", "transactional_db", "live_server"} & set(item.fixturenames)
        if fixtures or item.get_closest_marker("django_db"):
            item.add_marker("database")
        if "browser" in item.fixturenames:
            item.add_marker("browser")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test that needs a program which is not installed skips. In CI, no test may skip."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(MissingProgramError):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], f"Skipped: {call.excinfo.value}")
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def isolate_user_cache(tmp_path_factory):
    """An entry from an earlier run would hide a change to the MeSH readers."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings):
    """Create the test database as a new site does, without replaying the migrations."""
    run_migrations = migrate.Command.handle

    def create_and_migrate(*arguments, **options):
        if not list_applied_migrations():
            create_schema()
        return run_migrations(*arguments, **options)

    with patch.object(migrate.Command, "handle", create_and_migrate):
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def shared():
    """The directory of real data and reference values beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("../shared/data is absent; it is NLM's data and is not part of the project")
    return SHARED


@pytest.fixture(scope="session")
def mesh(shared):
    return read_vocabulary(shared / "data/mesh/desc.xml.gz")


@pytest.fixture(autouse=True)
def delete_stored_files(settings):
    """Delete files that are named after row ids, because the next test reuses those ids."""
    yield
    cache.clear()
    for directory_name in ["uploads", "models"]:
        shutil.rmtree(settings.DATA_DIR / directory_name, ignore_errors=True)


@pytest.fixture
def make_user(db):
    """make_user("ann", Role.HEAD, Role.INDEXER) creates a user."""

    def create_with_roles(username, *roles):
        return create_user(username=username, roles=roles, email=f"{username}@example.org")

    return create_with_roles


@pytest.fixture
def admin(make_user):
    return make_user("admin", Role.ADMIN)


@pytest.fixture
def head(make_user):
    return make_user("head", Role.HEAD)


@pytest.fixture
def senior(make_user):
    return make_user("senior", Role.SENIOR)


@pytest.fixture
def indexer(make_user):
    return make_user("indexer", Role.INDEXER)


@pytest.fixture
def make_client(db):
    """make_client(user) returns a test client that is signed in as `user`."""

    def create_client(user):
        client = Client()
        client.force_login(user)
        return client

    return create_client


@pytest.fixture
def run_jobs(db):
    """run_jobs() runs all queued jobs, and fails the test if a job fails."""

    def run_and_check(*, may_fail=False):
        jobs = runner.run_queued()
        assert may_fail or [job.error for job in jobs if job.error] == []
        return jobs

    return run_and_check


@pytest.fixture
def assign_blind_work(monkeypatch):
    """assign_blind_work(*pmids) gives every user unfinished blind work on those citations.

    With `is_queued`, the work is only possible, as in the standing audit queue.
    """

    def assign_work(*pmids, is_queued=False):
        citations = Citation.objects.filter(pk__in=pmids).values_list("pk", flat=True)
        work = [blind.BlindWork("Study 1", "/rate/")]
        providers = "POSSIBLE_WORK_PROVIDERS" if is_queued else "WORK_PROVIDERS"
        monkeypatch.setattr(blind, "PMID_PROVIDERS", [lambda user: citations.all()])
        monkeypatch.setattr(blind, providers, [lambda user: work])

    return assign_work
