import csv
import random
from datetime import date

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from msgspec.structs import replace

from metrics.comparisons.models import ComparedCitation
from metrics.suggestions import actions, tasks
from metrics.suggestions.models import GeneTables, IndexingModel
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.records import Heading, Record, Terms
from mtifl_eval.citations.models import Citation, TermSet
from mtifl_eval.citations.selection import Selection
from mtifl_eval.mesh.actions import store_vocabulary
from surveys.rating.design import Design, save_draft
from surveys.rating.lifecycle import close_study, open_study
from tests.browser import assert_accessible
from tests.recommender.corpus import (
    VOCABULARY,
    format_gene2pubmed,
    format_gene_info,
    generate_citations,
    get_heading_names,
)
from tests.support.errors import expect_user_error

pytestmark = pytest.mark.database_independent

TRAINING, LATER = generate_citations(1, 40), generate_citations(1000, 6)
PASTE_URL = reverse("suggestions:try")


def make_gene_uploads():
    return {
        "genes": SimpleUploadedFile("human.gene_info", format_gene_info().encode()),
        "links": SimpleUploadedFile("gene2pubmed", format_gene2pubmed(TRAINING).encode()),
    }


@pytest.fixture
def batches(db):
    store_vocabulary(VOCABULARY, file_name="desc.xml")
    unindexed = replace(generate_citations(2000, 1)[0], terms=None)
    return import_records(TRAINING, name="Old"), import_records([*LATER, unindexed], name="New")


@pytest.fixture
def model(batches, admin, make_client, run_jobs):
    client = make_client(admin)
    client.post(reverse("suggestions:genes"), make_gene_uploads())
    form = {"name": "Ours", "batches": batches[0].pk, "gene_tables": GeneTables.objects.get().pk}
    client.post(reverse("suggestions:train"), form | {"source": "MEDLINE"})
    run_jobs()
    return IndexingModel.objects.get()


def build_paste_form(model, **fields):
    return {"model": model.pk, "method": "ranked", "title": "Warfarin for asthma"} | fields


def test_a_run_is_a_source_whose_scores_leave_out_the_training_citations(
    model, batches, admin, make_client, run_jobs
):
    client = make_client(admin)
    form = {"batches": [batch.pk for batch in batches], "method": "ranked"}
    client.post(reverse("suggestions:run", args=[model.pk]), form)
    run_jobs()
    run = model.runs.get()
    tasks.suggest_terms(None, pk=run.pk)  # a retry of a finished job changes nothing
    client.post(reverse("suggestions:score", args=[run.pk]))
    run_jobs()

    term_sets = TermSet.objects.filter(source__name="Ours", source__is_model=True).order_by(
        "citation"
    )
    assert [each.citation_id for each in term_sets] == [*range(1000, 1006), 2000]
    assert all(0 < heading.score <= 1 for each in term_sets for heading in each.terms.headings)
    assert get_heading_names(term_sets[0].terms) & get_heading_names(LATER[0].terms)
    assert Citation.objects.get(pk=1000).title == LATER[0].title
    assert sorted(ComparedCitation.objects.values_list("citation", flat=True)) == [
        *range(1000, 1006)
    ]
    assert "40 citations: the model was trained on it" in client.get(model.get_absolute_url()).text

    client.post(reverse("suggestions:delete", args=[model.pk]))
    assert (IndexingModel.objects.count(), model.file_path.exists(), term_sets.count()) == (
        0,
        False,
        7,
    )
    with expect_user_error("duplicate_source_name"):
        actions.create_model(name="OURS", selection=Selection())


def test_a_model_with_no_source_neither_learns_from_mti_nor_is_scored_against_it(
    batches, admin, make_client, run_jobs
):
    wrong_terms = Terms((Heading("", "Only MTI has this"),))
    suggestions = [
        Record(pmid=it.pmid, terms=wrong_terms, revised=date(2030, 1, 1)) for it in TRAINING + LATER
    ]
    mti = import_records(suggestions, source="MTI")
    client = make_client(admin)
    assert '<option value="">Any' not in client.get(reverse("suggestions:train")).text

    client.post(reverse("suggestions:train"), {"name": "Ours", "batches": [batches[0].pk]})
    run_jobs()
    model = IndexingModel.objects.get()
    assert model.training_selection.source == "MEDLINE"
    with expect_user_error("too_few_citations", match=": 0 "):
        actions.create_model(name="Other", selection=Selection(batches=(mti.pk,)))

    IndexingModel.objects.update(selection={})  # as release 0.1.0 stored the source "Any"
    run = actions.start_run(model=IndexingModel.objects.get(), batches=batches[1:])
    run_jobs()
    run.refresh_from_db()
    comparison = actions.score_run(run=run)
    run_jobs()

    assert set(comparison.compared.values_list("final__source__name", flat=True)) == {"MEDLINE"}
    assert "“MTI” may have served as the reference" in client.get(model.get_absolute_url()).text


def test_each_tab_downloads_its_own_suggestions(model, indexer, head, make_client):
    client, rng, urls = make_client(indexer), random.Random(1), {}
    titles, downloads = ["Warfarin", "Asthma", "Heart attack"], {}
    for title in [*titles, *rng.choices(titles, k=3)]:
        urls[title] = client.post(PASTE_URL, build_paste_form(model, title=title)).url.removesuffix(
            "#answer"
        )
        for open_title, url in urls.items():
            content = b"".join(client.get(f"{url}&download=suggestions.csv"))
            assert downloads.setdefault(open_title, content) == content

    assert len(set(downloads.values())) == 3
    other_client = make_client(head)
    assert "no longer stored" in other_client.get(urls["Asthma"]).text
    assert other_client.get(f"{urls['Asthma']}&download=suggestions.csv").status_code == 404


def test_a_run_on_only_training_citations_fails_with_the_reason(model, batches, run_jobs):
    actions.start_run(model=model, batches=batches[:1])

    (job,) = run_jobs(may_fail=True)

    assert "40: the model was trained on it" in job.error


def test_a_person_who_is_judging_blind_cannot_paste(model, indexer, make_client, assign_blind_work):
    client = make_client(indexer)
    form = build_paste_form(model, title=TRAINING[1].title.replace("study", "trial"))
    assert TRAINING[1].title in client.post(PASTE_URL, form, follow=True).text

    assign_blind_work(2)

    for response in (
        client.post(PASTE_URL, form),
        client.get(f"{PASTE_URL}?pasted&download=neighbours.csv"),
    ):
        assert response.status_code == 409
        assert TRAINING[1].title not in response.text


def test_the_citations_of_a_closed_study_are_not_shown_as_neighbours(
    model, indexer, head, make_user, make_client
):
    rated = TRAINING[:30]
    import_records([Record(pmid=it.pmid, terms=it.terms) for it in rated], source="Library")
    arms = [(name, Selection(source=name)) for name in ("MEDLINE", "Library")]
    raters, pmids = [indexer, make_user("colleague", Role.INDEXER)], [it.pmid for it in rated]
    design = Design(
        name="S", arms=arms, citations=pmids, raters=raters, paired=True, raters_per_item=1
    )
    open_study(study := save_draft(design, head), head)
    close_study(study, head)
    form = build_paste_form(model, title=rated[1].title, abstract=rated[1].abstract)

    def request_suggestions(user):
        client = make_client(user)
        url = client.post(PASTE_URL, form).url.removesuffix("#answer")
        lines = client.get(f"{url}&download=neighbours.csv").getvalue().decode().splitlines()
        return client.get(url).text, {int(row["PMID"]) for row in csv.DictReader(lines)}

    page, pmids = request_suggestions(indexer)
    other_page, other_pmids = request_suggestions(make_user("other", Role.INDEXER))

    assert pmids == other_pmids - {it.pmid for it in rated} != other_pmids
    assert "one of the training citations" in other_page
    assert "one of the training citations" not in page and "are left out" in page


def test_invalid_forms_show_the_cause(batches, admin, make_client):
    client = make_client(admin)
    genes, links = make_gene_uploads().values()

    swapped = client.post(reverse("suggestions:genes"), {"genes": links, "links": genes})
    too_few = client.post(reverse("suggestions:train"), {"name": "Few", "batches": batches[1].pk})
    duplicate = client.post(reverse("suggestions:train"), {"name": "medline"})

    assert "gene2pubmed, line 1: this is not NCBI&#x27;s gene_info table" in swapped.text
    assert "Too few training citations: 6" in too_few.text
    assert "already a source called" in duplicate.text
    assert not GeneTables.objects.exists() and not IndexingModel.objects.exists()


def test_only_an_admin_trains_and_anyone_can_paste(head, indexer, make_client):
    assert make_client(head).post(reverse("suggestions:train")).status_code == 403
    assert make_client(indexer).get(reverse("suggestions:models")).status_code == 403
    assert "Ask an admin to train a model" in make_client(indexer).get(PASTE_URL).text


def test_pasting_and_the_experiment_in_a_browser(model, head, make_page, run_jobs):
    page = make_page(head)
    page.goto(PASTE_URL)
    page.get_by_label("Title").fill("Warfarin <b>after</b> a heart attack")
    page.get_by_role("button", name="Suggest").click()

    assert "heart attack" in page.get_by_role("row", name="Myocardial Infarction").inner_text()
    assert page.locator("mark").all_inner_texts() == ["Warfarin", "heart attack"]
    assert "the title alone was used" in page.locator("#answer").inner_text()
    assert page.locator("main b").count() == 0
    assert_accessible(page)

    page.goto(model.get_absolute_url())
    page.get_by_role("link", name="New experiment").click()
    page.get_by_role("button", name="Run the experiment").click()
    run_jobs()
    page.goto(model.experiments.get().get_absolute_url())

    assert "On 3 test citations" in page.locator(".headline").inner_text()
    assert_accessible(page)
