"""Ticked journals, seeds, and batches that change while a draft is written."""

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from mtifl_eval.citations.actions import import_records, remove_batch
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.models import Batch, Journal
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError
from surveys.rating import design as design_module
from surveys.rating import items
from surveys.rating.design import save_draft
from surveys.rating.models import Item, Study
from surveys.sampling.actions import draw_sample
from surveys.sampling.draw import SamplingPlan
from surveys.sampling.models import Sample
from tests.browser import assert_accessible
from tests.rating.studies import ARMS, JOURNALS, TERMS, build_design, create_open_study
from tests.support.errors import expect_user_error

pytestmark = pytest.mark.usefixtures("citations")


@pytest.fixture
def manual_only_batch(db):
    records = [
        Record(pmid=n, title="Okapi", journal="Okapi News", method="Manual", terms=TERMS)
        for n in range(1, 10)
    ]
    return import_records(records, source="Medlars", name="Okapi upload")


def select_journals(names):
    ids = tuple(Journal.objects.filter(name__in=names).values_list("pk", flat=True))
    return [(name, replace(selection, journals=ids)) for name, selection in ARMS]


@pytest.mark.parametrize("by_journal", [True, False])
def test_a_ticked_journal_that_one_arm_lacks_is_refused(manual_only_batch, raters, by_journal):
    arms, plan = select_journals([*JOURNALS, "Okapi News"]), SamplingPlan(6, 1, by_journal)

    with expect_user_error(
        "journal_without_citations", match="“Robotic” has no citation from: Okapi News"
    ):
        save_draft(build_design(raters, arms=arms, citations=plan))
    with expect_user_error("journal_without_citations", match="No indexed citation of Okapi News"):
        draw_sample(name="Sample", selection=arms[1][1], plan=plan)


def test_results_name_no_ticked_journal_that_was_not_drawn(raters, head, make_client, run_jobs):
    plan = SamplingPlan(4, seed=1, by_journal=True, journals=1)
    study = create_open_study(raters, arms=select_journals(JOURNALS), citations=plan)
    (drawn,) = set(study.items.values_list("journal__name", flat=True))
    (undrawn,) = set(JOURNALS) - {drawn}
    run_jobs()

    for page in ("", "results/design/", "results/report/"):
        text = make_client(head).get(study.get_absolute_url() + page).text
        assert (drawn in text, undrawn in text) == (True, False)
        assert "no citation from 1 of the 2 journals that were ticked" in text


def test_the_picker_counts_each_journal_in_each_arm(manual_only_batch, head, make_page):
    page = make_page(head)
    page.goto("/studies/new/")
    page.get_by_text("Choose the journals").click()
    for number, method in enumerate(["Manual", "Automated"], 1):
        page.get_by_role("region", name=f"Arm {number}").get_by_label(method).check()

    labels = page.locator("#journal-picker label")
    expect(labels.filter(has_text="Okapi News")).to_contain_text("Manual: 9 · Automated: 0")
    expect(labels.filter(has_text="Quagga")).to_contain_text("Manual: 9 · Automated: 9")
    page.get_by_role("region", name="Arm 2").get_by_label("Manual").check()
    expect(labels.filter(has_text="Okapi News")).to_contain_text("Automated or Manual: 9")
    assert_accessible(page)


def test_a_sample_records_a_seed_that_draws_it_again(raters, head, make_client, run_jobs):
    client = make_client(head)
    client.post("/samples/new/", {"name": "Unseeded", "how": "draw", "size": 20})
    sample = Sample.objects.get()
    again = draw_sample(name="Again", selection=Selection(), plan=SamplingPlan(20, sample.seed))
    assert set(again.citations.all()) == set(sample.citations.all())
    assert f"(seed {sample.seed})" in client.get("/samples/").text

    study = create_open_study(raters, citations=sample, seed=10**6)
    run_jobs()
    report = client.get(f"{study.get_absolute_url()}results/report/").text
    assert f"{sample.seed} for the sample, 1000000 for the arms and raters" in report
    with pytest.raises(TypeError, match="seed must be an int"):
        SamplingPlan(20, None)


@pytest.mark.parametrize(
    ("module", "step"),
    [
        (items, "draw_disjoint_samples"),
        (items, "_load_items"),
        (items, "find_lacking_details"),
        (design_module, "write_items"),
    ],
)
def test_a_removal_at_any_step_of_drafting_is_refused_and_leaves_no_draft(
    transactional_db, manual_only_batch, raters, admin, run_jobs, monkeypatch, module, step
):
    run_step = getattr(module, step)

    def remove_then_run_step(*arguments):
        remove_batch(batch=manual_only_batch, user=admin)
        run_jobs()
        return run_step(*arguments)

    monkeypatch.setattr(module, step, remove_then_run_step)
    with pytest.raises(UserError, match="imported or removed at the same moment"):
        save_draft(build_design(raters, citations=SamplingPlan(27, seed=1)))

    assert (Study.objects.count(), Item.objects.count()) == (0, 0)


def test_a_draft_is_unchanged_by_an_edit_during_a_removal(manual_only_batch, raters):
    study = save_draft(build_design(raters))
    Batch.objects.filter(pk=manual_only_batch.pk).update(state=Batch.State.REMOVING)

    with pytest.raises(UserError, match="“Okapi upload” is being removed"):
        save_draft(build_design(raters, size=6), study=study)
    assert (Study.objects.get().state, study.items.count()) == ("draft", 8)


def test_an_unfinished_import_does_not_delay_a_draft(manual_only_batch, raters):
    Batch.objects.create(name="Running", state=Batch.State.STORING, last_entry_id=10**6)

    assert save_draft(build_design(raters)).items.count() == 8
