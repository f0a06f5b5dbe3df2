from datetime import date

import pytest
from django.db import models, transaction
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from mtifl_eval.citations import queries, rows
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.records import SkippedRecord, Withdrawal
from mtifl_eval.citations.importing import undo
from mtifl_eval.citations.models import (
    Batch,
    Citation,
    CitationTextVersion,
    Entry,
    Journal,
    TermSet,
)
from mtifl_eval.core.errors import UserError
from tests.citations.factories import (
    import_file,
    make_record,
    read_outcome_counts,
    read_stored_state,
    remove_batch,
    select_headings,
)
from tests.support.errors import expect_user_error

pytestmark = pytest.mark.django_db

AUTOMATED = make_record(14, "Asthma", on="2024-01-05", method="Automated", title="Wheeze")
CURATED = make_record(14, "Lung", on="2024-03-01", method="Curated", title="Wheeze in children")


def test_every_record_has_an_entry():
    import_records([AUTOMATED, make_record(15, "Liver")])
    batch = import_records(
        [
            CURATED,
            make_record(15, "Liver"),
            make_record(16),
            SkippedRecord("line 9", "no PMID"),
            Withdrawal(15),
        ]
    )

    assert list(batch.entries.order_by("pk").values_list("pmid", "outcome", "note")) == [
        (14, "revised", "A later snapshot"),
        (15, "unchanged", ""),
        (16, "added", "No terms"),
        (None, "skipped", "line 9: no PMID"),
        (15, "withdrawn", ""),
    ]
    assert set(batch.outcome_counts.values()) == {1}


@pytest.mark.parametrize("step", [1, -1])
def test_a_revision_adds_a_snapshot_in_either_order_and_a_deletion_withdraws(step):
    first, second = [AUTOMATED, CURATED][::step]
    import_records([first, make_record(15, "Liver")])
    import_records([second, Withdrawal(15), Withdrawal(99)])

    assert select_headings() == {14: ["Lung"]}
    assert select_headings(snapshot="earliest") == {14: ["Asthma"]}
    assert set(Citation.objects.values_list("pmid", "title", "withdrawn")) == {
        (14, "Wheeze in children", False),
        (15, "", True),
    }


def test_a_new_date_adds_a_snapshot_but_a_new_order_of_terms_does_not():
    import_records([make_record(1, "Asthma/genetics/blood", "Lung", on="2024-01-01")])
    shuffled = import_records([make_record(1, "Lung", "Asthma/blood/genetics", on="2024-01-01")])
    redated = import_records([make_record(1, "Asthma/genetics/blood", "Lung", on="2024-02-01")])

    assert (read_outcome_counts(shuffled), read_outcome_counts(redated)) == (
        {"unchanged": 1},
        {"revised": 1},
    )


def test_of_two_undated_records_the_one_that_came_second_is_the_latest():
    typed, corrected = (
        make_record(1, "Asthma", title="Wheez"),
        make_record(1, "Lung", title="Wheeze"),
    )
    for entry, heading in [(typed, "Asthma"), (corrected, "Lung"), (typed, "Asthma")]:
        import_records([entry])

        assert (select_headings(), Citation.objects.get().title) == ({1: [heading]}, entry.title)


@pytest.mark.parametrize("step", [1, -1])
def test_terms_may_come_before_or_after_their_citation(step):
    for source, entry in [("MTI", make_record(14, "Cough")), ("MEDLINE", CURATED)][::step]:
        assert read_outcome_counts(import_records([entry], source=source)) == {"added": 1}

    assert Citation.objects.get().title == "Wheeze in children"
    assert select_headings(source="mti") == {14: ["Cough"]}


def test_empty_fields_of_a_later_record_do_not_overwrite_stored_values():
    import_records(
        [make_record(1, on="2020-01-01", title="Old", abstract="Text", year=2019, month=5)]
    )
    import_records([make_record(1, on="2021-01-01", title="New")])

    citation = Citation.objects.get()
    assert (citation.title, citation.abstract, citation.month) == ("New", "Text", date(2019, 5, 1))


@pytest.mark.parametrize("step", [1, -1])
def test_a_journal_named_without_its_id_is_the_same_journal(step):
    entries = [
        make_record(1, journal="isme j."),
        make_record(2, journal="ISME J", journal_id="0425746"),
    ]
    import_records(entries[::step])

    assert list(Journal.objects.values_list("nlm_id", "name")) == [("0425746", "ISME J")]
    assert Citation.objects.filter(journal__nlm_id="0425746").count() == 2


def test_a_journal_of_an_earlier_batch_gains_its_full_title():
    fields = {"journal": "Mil Med", "journal_id": "2984771R"}
    import_records([make_record(1, **fields)])
    import_records([make_record(1, journal_title="Military medicine", **fields)])
    import_records([make_record(2, journal="Military Medicine")])

    assert Journal.objects.get().citations.count() == 2


def test_special_characters_are_stored_unchanged():
    text = "a\\N\tb\\\n\\.\r'); -- é 😀 %s ?"
    import_records([make_record(1, text.replace("\t", ""), title=text, publication_types=(text,))])

    citation = Citation.objects.get()
    assert (citation.title, citation.publication_types) == (text, [text])


def test_an_unfinished_import_is_invisible_and_a_failed_one_is_rolled_back(monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_SIZE", 2)
    import_records([AUTOMATED])
    before, last_entry_id = read_stored_state(), queries.get_last_entry_id()

    def iter_entries_then_fail():
        yield from [CURATED, make_record(2, "Liver", journal="Gut"), Withdrawal(14)]
        assert TermSet.objects.count() == 3
        assert (select_headings(), queries.get_last_entry_id()) == ({14: ["Asthma"]}, last_entry_id)
        assert queries.get_stored_citations().count() == 1
        raise UserError("cut short", code="truncated")

    with expect_user_error("truncated"):
        import_records(iter_entries_then_fail())

    assert read_stored_state() == before
    assert [model.objects.count() for model in (TermSet, Entry, CitationTextVersion, Journal)] == [
        1,
        1,
        0,
        0,
    ]
    assert Batch.objects.values_list("state", "error").first() == ("failed", "cut short")


def test_ids_only_grow_even_after_a_removal():
    first = import_records([make_record(1, "Asthma")])
    last_entry_id = queries.get_last_entry_id()
    remove_batch(first)
    import_records([make_record(2, "Lung")])

    assert TermSet.objects.get().pk > last_entry_id
    assert list(queries.select_imported_pmids(last_entry_id, queries.get_last_entry_id())) == [
        {"pmid": 2}
    ]


def test_the_count_of_deleted_citations_excludes_those_that_another_batch_has():
    import_records([make_record(1, "Asthma"), Withdrawal(2), SkippedRecord("", "invalid", 3)])
    batch = import_records([*(make_record(pmid, "Lung") for pmid in (1, 2, 3, 3)), Withdrawal(4)])

    assert undo.count_deleted_citations(batch) == 2
    remove_batch(batch)
    assert list(queries.get_stored_citations().values_list("pmid", flat=True)) == [1]


def test_a_model_cannot_write_to_an_imported_source():
    import_records([AUTOMATED])

    with expect_user_error("source_not_model"):
        import_records([make_record(14, "Cough")], source="medline", is_model=True)


pmids = st.integers(1, 2)


def build_records(**fields):
    return st.builds(
        lambda pmid, headings, **fields: make_record(pmid, *headings, **fields),
        pmids,
        st.sets(st.sampled_from(["Asthma", "*Lung"])).map(sorted),
        title=st.sampled_from(["", "One", "Two"]),
        abstract=st.sampled_from(["", "Text"]),
        journal_id=st.sampled_from(["", "1", "2"]),
        year=st.sampled_from([None, 2019, 2020]),
        **fields,
    )


def build_files(entries):
    """Return a strategy for lists of (entries, is_spreadsheet)."""
    file = st.tuples(st.lists(entries, min_size=1, max_size=4), st.booleans())
    return st.lists(file, min_size=3, max_size=3)


def compute_state_after(files, *, removing=None):
    """Return the stored state, with a repeated snapshot once, and the latest headings."""
    with transaction.atomic():
        imported = [import_file(file, is_spreadsheet=flag) for file, flag in files]
        if removing is not None:
            remove_batch(imported[removing])
        citations, term_sets, labels = read_stored_state()
        state = citations, set(term_sets), labels, select_headings()
        transaction.set_rollback(True)
    return state


dated_records = build_records(
    on=st.sampled_from(["2020-01-01", "2021-01-01"]), method=st.sampled_from(["", "Curated"])
)
labelled_records = build_records(
    on=st.sampled_from([None, "2021-01-01"]),
    version=st.sampled_from([1, 1, 2]),
    labels=st.sampled_from([{}, {"Arm": "Human"}, {"Arm": "MTIFL"}]),
)
textless_records = st.builds(make_record, pmids, st.sampled_from(["Asthma", "*Lung"]))
withdrawals = st.builds(Withdrawal, pmids, st.integers(1, 2))


@settings(max_examples=8, phases=[Phase.generate])
@given(build_files(dated_records))
def test_the_order_of_dated_records_and_spreadsheets_is_irrelevant(files):
    reversed_files = [(file[::-1], flag) for file, flag in files[::-1]]

    assert compute_state_after(files)[:3] == compute_state_after(reversed_files)[:3]


@settings(max_examples=12, phases=[Phase.generate])
@given(
    build_files(labelled_records | dated_records | textless_records | withdrawals),
    st.integers(0, 2),
)
def test_removal_undoes_an_import(files, index):
    other_files = files[:index] + files[index + 1 :]

    assert compute_state_after(files, removing=index) == compute_state_after(other_files)


@pytest.mark.parametrize("model", [Citation, TermSet, Journal])
def test_no_foreign_key_cascades_from_rows_that_a_removal_deletes_in_bulk(model):
    relations = model._meta.get_fields(include_hidden=True)
    rules = {each.on_delete for each in relations if isinstance(each, models.ManyToOneRel)}

    assert rules == {models.DO_NOTHING, models.PROTECT}
