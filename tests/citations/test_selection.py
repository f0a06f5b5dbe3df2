import json
import re
from datetime import date

import pytest
from django.template.loader import render_to_string

from metrics.comparisons.actions import create_comparison
from mtifl_eval.citations.actions import import_records, queue_files
from mtifl_eval.citations.export import export_records
from mtifl_eval.citations.forms import SelectionForm
from mtifl_eval.citations.models import Journal, TermSet
from mtifl_eval.citations.selection import Selection
from surveys.rating.design import save_draft
from surveys.review.selection import DrawOptions, choose_term_sets
from surveys.sampling.actions import draw_sample
from surveys.sampling.draw import SamplingPlan
from tests.citations.factories import make_record, select_headings
from tests.operations.sites import format_medline
from tests.rating import studies

pytestmark = pytest.mark.django_db


@pytest.fixture
def batches():
    gut = make_record(2, "Liver", on="2019-05-01", method="Manual", year=2019, journal="Gut")
    earlier = [make_record(1, "Asthma", on="2024-01-01", method="Automated", year=2023), gut]
    later = [make_record(1, "Lung", on="2024-06-01", method="Curated", year=2023), gut]
    import_records([make_record(3, "Guess")], source="Ours", is_model=True)
    return import_records(earlier, name="January"), import_records(later, name="June")


def test_each_field_filters(batches):
    assert select_headings() == {1: ["Lung"], 2: ["Liver"]}
    assert select_headings(source="Ours") == {3: ["Guess"]}
    assert select_headings(methods=("Automated",)) == {1: ["Asthma"]}
    assert select_headings(year_from=2020) == {1: ["Lung"]}
    assert select_headings(year_to=2020) == {2: ["Liver"]}
    assert select_headings(journals=(Journal.objects.get().pk,)) == {2: ["Liver"]}
    assert select_headings(date_from=date(2020, 1, 1), date_to=date(2024, 3, 1)) == {1: ["Asthma"]}


def test_a_batch_filter_includes_its_unchanged_records(batches):
    assert select_headings(batches=(batches[0].pk,)) == {1: ["Asthma"], 2: ["Liver"]}
    assert select_headings(batches=(batches[1].pk,)) == {1: ["Lung"], 2: ["Liver"]}


def test_a_label_picks_its_row_in_its_own_source_and_its_citation_in_others(batches):
    sheet = [
        make_record(1, "Cough", labels={"Arm": "MTIFL"}),
        make_record(1, "Wheeze", labels={"Arm": "Human"}),
        make_record(2, labels={"Arm": "Human", "Site": "B"}),
    ]
    import_records(sheet, source="Sheet")

    assert select_headings(source="Sheet", labels=(("Arm", "MTIFL"),)) == {1: ["Cough"]}
    assert select_headings(source="Sheet", labels=(("Arm", "Human"),)) == {1: ["Wheeze"]}
    assert select_headings(source="MEDLINE", labels=(("Arm", "MTIFL"),)) == {1: ["Lung"]}
    assert select_headings(labels=(("Arm", "Human"), ("Arm", "MTIFL"), ("Site", "B"))) == {
        2: ["Liver"]
    }


def test_a_selection_round_trips_through_json_and_the_form_and_is_described(batches):
    import_records([make_record(4, "Cough", labels={"Arm": "A"})])
    selection = Selection(
        source="MEDLINE",
        methods=("", "Curated"),
        batches=(batches[1].pk,),
        labels=(("Arm", "A"),),
        year_from=2019,
        year_to=2021,
        date_to=date(2024, 7, 1),
        snapshot="earliest",
    )
    shown = SelectionForm(prefix="a", selection=Selection.from_json(selection.to_json()))
    form = SelectionForm({f.html_name: f.value() for f in shown if f.value()}, prefix="a")

    assert form.is_valid()
    assert form.build_selection() == selection
    assert selection.describe() == (
        "MEDLINE, method unknown or Curated, batch “June”, Arm = A, published 2019–2021, "
        "dated 2024-07-01 or earlier, earliest snapshot"
    )


def test_a_long_list_has_only_the_checked_and_the_largest_journals(batches, head, make_client):
    names = [f"Gut {number}" for number in range(10, 30)] * 3 + ["<i>Thorax"]
    import_records([make_record(100 + n, journal=name) for n, name in enumerate(names)])
    Journal.objects.create(name="Gut without citations")
    thorax = Journal.objects.get(name="<i>Thorax").pk
    form = SelectionForm(selection=Selection(journals=(thorax,)))

    def list_journals(html):
        return re.findall(r'name="(?:a-)?journals"[^>]*?( checked)?><span[^>]*>([^<]*)', html)

    def search_journals(query):
        parameters = {"field": "a-journals", "a-journals": thorax, "q": query}
        return list_journals(make_client(head).get("/citations/choices/", parameters).text)

    checked = (" checked", "&lt;i&gt;Thorax")
    largest = [("", f"Gut {number}") for number in range(10, 18)]
    html = render_to_string("citations/_selection.html", {"form": form})
    assert list_journals(html) == [*largest, checked]
    assert search_journals("29 GUT") == [("", "Gut 29"), checked]
    assert search_journals("without") == [checked]
    assert search_journals("gut")[0] == ("", "Gut")


def test_a_choice_without_citations_is_rejected(batches):
    unused = Journal.objects.create(name="Unused")

    form = SelectionForm({"journals": [unused.pk], "batches": [0], "labels": ["Arm = Z"]})

    assert set(form.errors) == {"journals", "batches", "labels"}


def test_a_reversed_range_is_rejected():
    assert list(SelectionForm({"year_from": 2021, "year_to": 2019}).errors) == ["year_to"]


def test_no_source_means_no_machine_output(batches, run_jobs, tmp_path):
    import_records([make_record(1, "Guess", on="2030-01-01")], source="mti")
    (tmp_path / "mti.out").write_text("2|Guess|C0004096|1000|MH||TI|MM\n")
    (tmp_path / "final.nbib").write_text(format_medline([2], "Colon"))
    renamed = queue_files([("mti.out", tmp_path / "mti.out")], source="Acme")
    mixed = queue_files([(name, tmp_path / name) for name in ("final.nbib", "mti.out")])
    run_jobs()

    assert select_headings() == {1: ["Lung"], 2: ["Liver"]}
    assert select_headings(batches=(mixed.pk,)) == {2: ["Colon"]}
    assert (
        select_headings(batches=(renamed.pk,)) == select_headings(source="Acme") == {2: ["Guess"]}
    )
    # The export is not an evaluation, and lists every imported source.
    exported = export_records(Selection(), every_snapshot=True)
    assert {source for source, _ in exported} == {"MEDLINE", "mti", "Acme", ""}


def test_studies_audits_and_samples_with_no_source_take_no_machine_output(indexer):
    studies.import_citations()
    suggested = [
        make_record(it.pmid, "Guess", on="2030-01-01") for it in studies.generate_records()
    ]
    import_records([*suggested, make_record(7, "Guess", title="Only MTI has it")], source="MTI")
    # Release 0.1.0 stored "Any" by omitting the source.
    arms = [(it, Selection.from_json({"methods": [it, ""]})) for it in ("Manual", "Automated")]

    study = save_draft(studies.build_design([indexer], arms=arms))
    audited_ids = choose_term_sets(Selection(), DrawOptions(), None)
    sample = draw_sample(name="All", selection=Selection(), plan=SamplingPlan(100, seed=1))

    assert set(study.items.values_list("term_set__source__name", flat=True)) == {"Medlars"}
    assert set(audited_ids) == {it.pk for it in TermSet.objects.filter(source__name="Medlars")}
    assert sample.members.count() == len(suggested)


def test_a_stored_first_line_with_no_source_still_takes_machine_output(run_jobs):
    import_records([make_record(1, "Asthma", "Lung", on="2024-01-01")])
    import_records([make_record(1, "Asthma", on="2024-02-01")], source="MTI")
    comparison = create_comparison(first_line=Selection(), final=Selection(source="MEDLINE"))
    run_jobs()

    assert comparison.compared.get().first_line.source.name == "MTI"


def test_a_selection_form_lists_the_methods_of_each_source():
    import_records(
        [make_record(1, "Humans", method="Curated"), make_record(2, "Humans", method="")]
    )
    import_records([make_record(1, "Mice", method="Automated")], source="MTI")

    form = SelectionForm()

    assert json.loads(form.source_methods_json) == {
        "": ["-", "Curated"],
        "MEDLINE": ["-", "Curated"],
        "MTI": ["Automated"],
    }
    assert [label for _, label in form.fields["methods"].choices] == [
        "Curated",
        "Automated",
        "Unknown",
    ]


def test_a_complete_description_has_every_line_of_a_long_query():
    lines = [f"word{number}.ti." for number in range(30)]
    selection = Selection(query="\n".join(lines))

    assert selection.describe(is_complete=True) == f"matching “{'; '.join(lines)}”"
    assert lines[-1] not in selection.describe()
