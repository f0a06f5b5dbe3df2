import re

import pytest
from django.test import Client

from mtifl_eval.accounts.models import Role
from mtifl_eval.jobs.models import Job
from surveys.rating.models import Study
from surveys.sampling import deferral
from surveys.sampling.models import Sample
from tests.rating.studies import import_citations

DRAW = {"name": "Deferred", "how": "draw", "size": 7, "seed": 5}


@pytest.fixture
def client(head, make_client, monkeypatch):
    import_citations()  # 36 citations
    monkeypatch.setattr(deferral, "MAX_CITATIONS_IN_REQUEST", 35)
    return make_client(head)


@pytest.mark.parametrize("changes", [{}, {"size": 36}, {"spread": "issue", "per_issue": 2}])
def test_a_job_draws_what_the_request_would(client, run_jobs, monkeypatch, changes):
    progress_url = client.post("/samples/new/", DRAW | changes).url
    assert "Waiting for a worker" in client.get(progress_url).text
    assert not Sample.objects.exists()

    run_jobs()
    deferred = Sample.objects.get()
    assert client.get(progress_url).url == deferred.get_absolute_url()

    monkeypatch.setattr(deferral, "MAX_CITATIONS_IN_REQUEST", 36)
    client.post("/samples/new/", DRAW | changes | {"name": "Immediate"})
    assert set(Sample.objects.get(name="Immediate").citations.all()) == set(
        deferred.citations.all()
    )
    assert deferred.size == (DRAW | changes)["size"]


def test_a_failed_draw_returns_the_form_which_can_be_submitted_again(client, head, run_jobs):
    progress_url = client.post("/samples/new/", DRAW | {"among-year_from": 2050}).url
    run_jobs()
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(head)

    page = browser.get(progress_url).text
    assert "No indexed citation matches" in page
    assert 'value="Deferred"' in page

    token = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', page)[-1]
    next_url = browser.post(progress_url, DRAW | {"csrfmiddlewaretoken": token}).url
    run_jobs()
    assert browser.get(next_url).url == Sample.objects.get().get_absolute_url()


def test_a_draft_is_deferred_and_only_its_author_reads_the_response(
    client, head, run_jobs, make_user, make_client
):
    arms = {"arm0-methods": "Manual", "arm1-methods": "Automated"}
    fields = DRAW | arms | {"design": "separate", "margin": 0.5, "mesh": "Good?"}
    progress_url = client.post("/studies/new/", fields).url
    run_jobs()

    study = Study.objects.get()
    assert (study.created_by, study.items.count()) == (head, 14)
    assert client.get(progress_url).url == study.get_absolute_url()
    assert make_client(make_user("other", Role.HEAD)).get(progress_url).status_code == 404


def test_an_interrupted_submission_is_not_repeated_automatically(client, run_jobs):
    progress_url = client.post("/samples/new/", DRAW).url
    Job.objects.filter(type_name=deferral.JOB_TYPE).update(attempts=1)

    run_jobs(may_fail=True)

    assert not Sample.objects.exists()
    assert "Try again" in client.get(progress_url).text
