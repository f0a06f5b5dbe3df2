import pytest

from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from mtifl_eval.citations.models import Journal
from surveys.rating.design import save_draft
from surveys.rating.forms.study import build_draft_forms
from surveys.rating.models import Study
from surveys.rating.questions import IM, MESH
from tests.rating.studies import (
    PAIRED_ARMS,
    TERMS,
    build_design,
    create_open_study,
    get_queue,
    import_first_line,
    post_answer,
)

pytestmark = pytest.mark.usefixtures("citations")


@pytest.fixture
def client(head, make_client):
    return make_client(head)


@pytest.fixture
def form_data(raters):
    return {
        "name": "Roy again",
        "design": "separate",
        "arms": 2,
        "arm0-name": "Human",
        "arm0-year_to": 1990,
        "arm0-source": "Medlars",
        "arm1-source": "Medlars",
        "arm1-methods": "Automated",
        "how": "draw",
        "size": 12,
        "spread": "issue",
        "per_issue": 2,
        "raters": [rater.pk for rater in raters],
        "margin": 0.3,
        "mesh": MESH.text,
        "im": IM.text,
    }


def test_a_head_saves_checks_previews_opens_and_closes(client, form_data):
    study_url = client.post("/studies/new/", form_data).url
    draft = client.get(study_url).text
    assert "The arms differ in years" in draft
    assert "The arms are from the same journals" in draft
    assert "Wheezing in cohort" in client.get(f"{study_url}preview/").text

    assert "0 of 96" in client.post(f"{study_url}open/", follow=True).text
    assert "is in the state “open”" in client.post(f"{study_url}open/", follow=True).text
    client.post(f"{study_url}close/")
    study = Study.objects.get()
    assert (study.state, [arm.name for arm in study.arms.all()]) == (
        "closed",
        ["Human", "Automated"],
    )


@pytest.mark.parametrize(
    ("query", "name", "is_paired"),
    [
        ("", "Manual against Automated", False),
        ("?design=paired", "Medlars against Mtix", True),
        ("?preset=Medlars+against+Mtix", "Medlars against Mtix", True),
    ],
)
def test_a_new_form_can_be_saved_unchanged(client, query, name, is_paired):
    import_first_line(TERMS)
    context = client.get(f"/studies/new/{query}").context
    fields = [field for form in (context["form"], *context["arms"]) for field in form]

    client.post("/studies/new/", {f.html_name: f.value() for f in fields if f.value()})

    assert list(Study.objects.values_list("name", "paired")) == [(name, is_paired)]


def test_the_size_of_the_form_does_not_grow_with_journals_or_labels(client):
    import_records(
        Record(
            pmid=n, journal=f"Journal {n}", terms=TERMS, labels=dict.fromkeys("ABC", f"{n % 50}")
        )
        for n in range(1, 1000)
    )

    assert len(client.get("/studies/new/").content) < 60_000


def test_a_draft_saved_again_unchanged_holds_the_same_citations(client, form_data):
    journal = Journal.objects.first()
    study_url = client.post("/studies/new/", form_data | {"size": 4, "journals": journal.pk}).url
    study = Study.objects.get()
    before = set(study.items.values_list("citation", "arm__name"))
    form, arms = build_draft_forms(study)
    data = {f.html_name: f.value() for each in (form, *arms) for f in each if f.value() is not None}

    assert client.post(f"{study_url}edit/", data | {"arms": 2, "margin": 0.5}).url == study_url
    assert set(study.items.values_list("citation", "arm__name")) == before
    assert set(study.items.values_list("journal", flat=True)) == {journal.pk}
    assert Study.objects.get().margin == 0.5


def test_adding_and_removing_an_arm_keeps_what_was_typed(client, form_data):
    added = client.post("/studies/new/", form_data | {"add_arm": "", "name": ""}).context
    assert [arm["name"].value() for arm in added["arms"]] == ["Human", None, None]
    assert not added["form"].errors

    three = form_data | {"arms": 3, "arm2-name": "Third", "remove_arm": "arm1"}
    removed = client.post("/studies/new/", three).context
    assert [arm["name"].value() for arm in removed["arms"]] == ["Human", "Third"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"per_issue": ""}, "This field is required"),
        ({"how": "paste", "pmids": "31415001, oops"}, "Line 1"),
        ({"how": "saved"}, "This field is required"),
        ({"arm0-year_to": 1950}, "fits the arm “Human”"),
        ({"due": "2001-01-01"}, "This date has passed"),
        ({"margin": "nan"}, "Enter a number"),
    ],
)
def test_a_mistake_is_named_beside_the_form(client, form_data, changes, cause):
    assert cause in client.post("/studies/new/", form_data | changes).text
    assert not Study.objects.exists()


def test_edited_and_added_questions_reach_the_rater(client, form_data, raters, make_client):
    edits = {"instructions": "Be kind.", "im": "", "more_questions": "Are the check tags right?"}
    client.post(client.post("/studies/new/", form_data | edits).url + "open/")
    ann, first = make_client(raters[0]), get_queue(Study.objects.get(), raters[0])[0]
    page = ann.get("/rate/").text

    assert "Be kind." in page
    assert "Are the check tags right?" in page
    assert IM.text not in page
    post_answer(ann, first, q3=4)
    assert dict(first.ratings.values_list("question", "value")) == {"mesh": 2, "q3": 4}


def test_the_head_is_told_of_uneven_detail_and_may_show_it_all(client, raters):
    import_first_line(Terms((Heading("", "Asthma"),)))
    study_url = save_draft(build_design(raters, arms=PAIRED_ARMS, paired=True)).get_absolute_url()
    assert "Not every arm has subheadings and major topics" in client.get(study_url).text

    def fetch_previews():
        return "".join(client.get(f"{study_url}preview/?page={n}").text for n in range(1, 9))

    assert "/genetics" not in fetch_previews()
    assert (
        "can tell them apart"
        in client.post(f"{study_url}detail/", {"shared": "no"}, follow=True).text
    )
    assert "/genetics" in fetch_previews()


def test_a_draft_with_no_raters_cannot_open_and_can_be_deleted(client):
    study_url = save_draft(build_design([])).get_absolute_url()
    assert "cannot open yet" in client.get(study_url).text

    client.post(f"{study_url}delete/")
    assert "No studies yet" in client.get("/studies/").text


def test_the_planner_gives_citations_and_hours(client):
    query = "difference=0.5&raters=6&raters_per_item=3&questions=1&minutes=2"
    page = client.get(f"/studies/plan/?{query}").text

    assert "42 citations in each arm" in page
    assert "1.4 hours" in page  # 42 × 2 arms × 3 ÷ 6 raters × 2 minutes
    assert "at least 9 raters" in client.get("/studies/plan/?raters_per_item=9").text


def test_a_head_adds_and_withdraws_raters(client, raters):
    study_url = create_open_study(raters[:2], raters_per_item=2).get_absolute_url()
    page = client.post(f"{study_url}raters/{raters[0].pk}/withdraw/", follow=True).text
    assert "Of the 8 they had left, 0 went to other raters" in page

    page = client.post(f"{study_url}raters/", {"person": raters[2].pk}, follow=True).text
    assert "Citations for them to rate: 8." in page


def test_markup_in_a_raters_name_stays_text(citations, head, indexer, make_client):
    indexer.name = "<b>Ann"
    indexer.save()
    page = make_client(head).get("/studies/new/").text

    assert f'value="{indexer.pk}" checked><span>&lt;b&gt;Ann' in page


def test_the_head_is_told_when_a_draw_falls_short(citations, raters, head, make_client):
    page = (
        make_client(head)
        .get(save_draft(build_design(raters, size=30), head).get_absolute_url())
        .text
    )

    assert "An arm has only 18 of the 30 citations" in page


@pytest.mark.parametrize(
    ("rater_count", "changes"),
    [
        (1, {}),
        (2, {}),
        (4, {}),
        (4, {"raters_per_item": 2, "more_questions": "Specific?\nComplete?", "margin": 0.5}),
    ],
)
def test_an_empty_size_is_computed_from_the_design(client, form_data, rater_count, changes):
    # 2 (z + 0.8416)^2 * 1.21 * (0.3 + 0.7 / k) / margin^2 + z^2 / 4, rounded up. z is 2.2414 for
    # two questions and 2.4977 for four.
    expected_size = 72 if changes else {1: 257, 2: 168, 4: 123}[rater_count]
    form_data |= {"size": "", "spread": "", "raters": form_data["raters"][:rater_count], **changes}
    assert client.get("/studies/new/").context["form"]["size"].value() is None

    page = client.post("/studies/new/", form_data, follow=True).text

    study = Study.objects.get()
    assert study.sampling_plan.size == expected_size
    assert f"takes about {expected_size}." in page  # only 18 citations an arm are imported
    assert build_draft_forms(study)[0]["size"].value() is None


def test_scale_labels_are_validated_and_saved(client, form_data):
    def post_labels(text):
        labels = {f"scale_{point}": label for point, label in enumerate(text.split(","), 1)}
        return client.post("/studies/new/", form_data | labels, follow=True).text

    for text, error in [
        ("Very poor,Weak,Fair,Fine,Superb", "Put the best label first"),
        ("Useless,Weak,Fair,Good,Excellent", "Put the best label first"),
        ("Excellent,Good,good,Weak,Poor", "Another point has this label"),
        ("Excellent,,Fair,Weak,Poor", "Enter a word or phrase"),
        ("5,4,3,2,1", "Enter a word or phrase"),
        ("Excellent,Good|Fine,Fair,Weak,Poor", "A label cannot contain"),
    ]:
        assert error in post_labels(text)
    assert not Study.objects.exists()

    assert "1 Excellent, 2 Good, 3 Fair" in post_labels(" Excellent,Good,Fair,Weak,Poor")
    assert build_draft_forms(Study.objects.get())[0]["scale_5"].value() == "Poor"
