"""A user who holds every role is warned before pages close, and always has a next step."""

from datetime import date

import pytest
import time_machine

from metrics.monitoring import survey
from metrics.monitoring.models import Settings
from mtifl_eval.accounts.models import Role
from surveys.rating.design import save_draft
from surveys.rating.models import Study
from surveys.rating.questions import MESH
from surveys.rating.simulation import simulate_answers
from tests.rating.studies import build_design, create_open_study, import_citations

WARNING = "Most pages will be closed to you"


@pytest.fixture
def librarian(make_user):
    import_citations()
    return make_user("librarian", *Role)


@time_machine.travel(date(1993, 7, 5))
def test_the_survey_warns_and_can_be_paused_during_its_round(librarian, head, make_client):
    Settings.objects.update_or_create(pk=1, defaults={"source": "Medlars"})
    save_draft(build_design([]), head)
    client, url = make_client(librarian), "/overview/survey/"
    assert WARNING in client.get(url).text
    assert WARNING not in make_client(head).get(url).text

    client.post(url, {"start": ""})
    assert str(survey.open_round(date(1993, 7, 5)).study) == "Round 1"

    closed_page = client.get("/overview/")
    assert closed_page.status_code == 409 and f'href="{url}"' in closed_page.text
    assert all(text in client.get(url).text for text in ["Pause the survey", "Go to Round 1"])
    assert "The weekly survey is paused" in client.post(url, follow=True).text
    assert not Settings.load().survey_on


def test_only_an_action_that_blinds_its_user_asks_first(librarian, senior, indexer, make_page):
    page, questions = make_page(librarian), []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))

    def is_warned(button_name):
        questions.clear()
        page.get_by_role("button", name=button_name, exact=True).click()
        return any(WARNING in question for question in questions)

    page.goto("/reviews/new/audit/")
    page.locator("#id_name").fill("Audit")
    assert is_warned("Send to review")
    page.get_by_label("senior", exact=True).check()
    page.get_by_label("librarian").check()
    assert is_warned("Send to review")
    page.get_by_label("librarian").uncheck()
    assert not is_warned("Send to review")

    page.goto("/overview/settings/")
    page.get_by_label("Draw a round every week").check()
    assert is_warned("Save")
    page.get_by_label("indexer", exact=True).check()
    assert not is_warned("Save")

    for rater in (librarian, indexer):
        page.goto(save_draft(build_design([rater]), librarian).get_absolute_url())
        assert is_warned("Open the study") == (rater == librarian)
    page.get_by_label("Add a rater").select_option(label="librarian")
    assert is_warned("Add")
    page.get_by_label("Add a rater").select_option(label="senior")
    assert not is_warned("Add")


def test_lifting_the_blind_leads_to_the_study_and_its_results(librarian, indexer, make_client):
    study = create_open_study([librarian, indexer], librarian)
    simulate_answers(study, lambda *_: 1)
    url = f"/rate/answers/{study.pk}/"
    links = [f'href="{study.get_absolute_url()}{page}"' for page in ("", "results/")]
    assert links[1] not in make_client(librarian).get(url).text

    for user in (librarian, indexer):
        page = make_client(user).post(f"{url}hand-in/", follow=True).text
        assert [link in page for link in links] == [user == librarian] * 2


@pytest.mark.parametrize("url", ["/studies/new/", "/reviews/new/audit/", "/overview/survey/"])
def test_an_admin_is_offered_a_role_that_nobody_holds(make_user, head, make_client, url):
    import_citations(per_stratum=1)
    admin = make_user("founder", Role.ADMIN, Role.HEAD)

    assert f'/people/{admin.pk}/">take that role yourself' in make_client(admin).get(url).text
    assert "An admin can take that role" in make_client(head).get(url).text


def test_a_head_who_saw_a_drafts_arms_can_rate_in_a_new_draw(head, make_client):
    import_citations()
    draft, client = save_draft(build_design([]), head), make_client(head)
    client.get(draft.get_absolute_url())
    head.is_indexer = True
    head.save()
    fields = {"name": "Again", "design": "separate", "how": "draw", "size": 4, "seed": draft.seed}
    fields |= {"arm0-methods": "Manual", "arm1-methods": "Automated", "raters": head.pk}
    fields |= {"margin": 0.3, "mesh": MESH.text}

    page = client.post(f"{draft.get_absolute_url()}edit/", fields).text
    assert "name them in a new draft" in page and 'formaction="/studies/new/"' in page

    url = client.post("/studies/new/", fields | {"as_new_draft": ""}).url
    client.post(f"{url}open/")
    study = Study.objects.get(state=Study.State.OPEN)
    assert study.raters.get().user == head and study.seed != draft.seed
