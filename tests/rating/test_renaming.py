import json

import pytest
from django.urls import reverse

from metrics.rating_results.models import StudyResult
from mtifl_eval.accounts.models import Role
from surveys.rating.design import save_draft
from surveys.rating.lifecycle import close_study
from surveys.rating.models import Study
from surveys.rating.simulation import simulate_answers
from tests.rating.studies import build_design, create_open_study

pytestmark = pytest.mark.usefixtures("citations")
NAMES = {"name": "Okapi", "arm0": "Robotic", "arm1": "Quagga"}


def test_a_closed_study_keeps_its_results_under_the_new_names(raters, head, make_client, run_jobs):
    study, client = create_open_study(raters, size=6), make_client(head)
    simulate_answers(study, lambda a, _: 1 + a.pmid % 2 + a.rater.number % 2 + a.item.arm.position)
    close_study(study, head)
    run_jobs()
    before = StudyResult.objects.get().data

    page = client.post(f"{study.get_absolute_url()}rename/", NAMES, follow=True).text
    assert "Okapi" in page
    assert "Handmade" not in client.get(f"{study.get_absolute_url()}results/").text
    run_jobs()

    expected = before.replace("Robotic", "Quagga").replace("Handmade", "Robotic")
    assert json.loads(StudyResult.objects.get().data) == json.loads(expected) != json.loads(before)


def test_a_drafts_notes_truncations_and_sample_follow_the_new_names(raters, head, make_client):
    study = save_draft(build_design(raters, size=20))  # each arm has 18 citations
    study.setup["truncations"] = [{"arm": "Robotic", "target_arm": "Handmade"}]
    study.save()

    make_client(head).post(f"{study.get_absolute_url()}rename/", NAMES)

    study = Study.objects.get()
    assert study.truncations == [{"arm": "Quagga", "target_arm": "Robotic"}]
    assert {note.partition(":")[0] for note in study.notes} == {"Robotic", "Quagga"}
    assert study.setup["sample_name"] == "Okapi"


def test_two_arms_cannot_share_a_name(raters, head, make_client):
    url = f"{save_draft(build_design(raters)).get_absolute_url()}rename/"

    assert "same name" in make_client(head).post(url, NAMES | {"arm1": "ROBOTIC"}).text
    assert Study.objects.get().name == "Handmade against Robotic"


def test_a_rater_reads_no_name_on_the_page_or_in_the_audit_log(head, make_user, make_client):
    rater = make_user("rater", *Role)
    url = f"{save_draft(build_design([rater]), head).get_absolute_url()}rename/"
    make_client(head).post(url, NAMES)
    client = make_client(rater)

    assert client.post(url, NAMES | {"name": "Mine"}).status_code == 409
    pages = client.get(url).text + client.get(reverse("accounts:audit")).text
    assert "Renamed the arms of Study" in pages
    assert not [name for name in ("Handmade", *NAMES.values()) if name in pages]
