import msgspec
import pytest
from django.apps import apps

from metrics.comparisons import actions as comparison_actions
from metrics.comparisons.models import Comparison
from metrics.comparisons.updating import is_current
from metrics.monitoring.models import Settings
from metrics.search_loss.models import Analysis
from metrics.suggestions.models import Experiment, IndexingModel, Run
from metrics.summaries.actions import create_profile, save_summary
from metrics.summaries.definitions import Definition
from metrics.summaries.models import Summary
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.models import Batch, Source
from mtifl_eval.citations.selection import Selection
from mtifl_eval.jobs.models import Job
from surveys.rating.models import Arm, Study
from surveys.review.models import Review
from surveys.review.terms import GradingDesign
from tests.review import cases

OLD, OTHER, REFERENCE = (Selection(source=name) for name in ("Zorg", "Other", "MEDLINE"))


@pytest.fixture
def rename_source(admin, make_client):
    cases.load_mesh()
    records = [cases.make_record(index) for index in range(3)]
    cases.store_records(records)
    terms = cases.parse_terms(*cases.FIRST_LINE)
    for name in ("Zorg", "Other"):
        cases.store_records([Record(pmid=record.pmid, terms=terms) for record in records], name)

    def post_name(old_name, name):
        url = f"/sources/{Source.objects.get(name=old_name).pk}/rename/"
        return make_client(admin).post(url, {"name": name})

    return post_name


def find_fields_containing(text):
    """Search every table but the two that are a history."""
    return {
        f"{model.__name__}.{name}"
        for model in apps.get_models()
        if model.__name__ not in ("AuditEvent", "Job")
        for row in model._base_manager.values()
        for name, value in row.items()
        if isinstance(value, str | dict | list) and text in str(value).lower()
    }


def test_no_table_keeps_the_old_name_and_results_stay_current(rename_source, run_jobs):
    first, second = (
        comparison_actions.create_comparison(first_line=side, final=REFERENCE, name="C")
        for side in (OLD, OTHER)
    )
    table = comparison_actions.create_system_comparison(comparisons=[first, second], name="T")
    create_profile([("A", OLD), ("B", REFERENCE)])
    save_summary(Summary(name="Scoped"), definition=Definition(scope=OLD))
    by_source = Definition(group_by="source", sources=("Zorg", "MEDLINE"), reference="Zorg")
    save_summary(Summary(name="Grouped"), definition=by_source)
    described = {"selection": {"source": "zorg"}, "description": "zorg, Manual"}
    Arm.objects.create(study=Study.objects.create(seed=1), position=0, name="A", **described)
    Experiment.objects.create(model=IndexingModel.objects.create(**described), **described)
    Analysis.objects.create(selection_json=OLD.to_json())
    design = msgspec.json.encode(GradingDesign(("Zorg", "Other"))).decode()
    Review.objects.create(name="G", kind="grading", encoded_design=design)
    run_jobs()
    Settings(pk=1, source="Zorg").save()
    Batch.objects.filter(files__source__name="Zorg").update(source_name="Zorg")
    assert {field.split(".")[0] for field in find_fields_containing("zorg")} >= {
        *("Source", "Batch", "Comparison", "SystemComparison", "Profile", "Summary", "Analysis"),
        *("Arm", "Review", "IndexingModel", "Experiment", "Settings"),
    }
    scores = Comparison.objects.get(pk=first.pk).summary

    assert rename_source("Zorg", "Blip").status_code == 302
    assert [job.arguments for job in run_jobs()] == [
        {"summary_id": Summary.objects.get(name="Grouped").pk}
    ]

    assert find_fields_containing("zorg") == set()
    first.refresh_from_db(), table.refresh_from_db()
    assert is_current(first) and first.summary == scores
    assert [system["name"] for system in table.summary["systems"]] == ["Blip", "Other"]
    renamed = Selection(source="Blip")
    assert comparison_actions.create_comparison(first_line=renamed, final=REFERENCE) == first


def test_a_name_that_would_change_a_meaning_is_refused(rename_source):
    for old_name, name, cause in [
        ("MEDLINE", "PubMed", "is reserved"),
        ("Zorg", "mti", "mark a source as suggested"),
        ("Zorg", "OTHER", "Another source has that name"),
    ]:
        assert cause in rename_source(old_name, name).text
    Job.objects.create(state=Job.State.RUNNING)

    assert "is running" in rename_source("Zorg", "Blip").text
    assert [source.name for source in Source.objects.all()] == ["MEDLINE", "Other", "Zorg"]


def test_a_model_is_renamed_with_the_sources_of_its_runs(admin, make_client):
    model = IndexingModel.objects.create(name="Ours", selection={})
    run = Run.objects.create(model=model, method="prc")
    for name in ("Ours", run.source_name, "Ourselves"):
        Source.objects.create(name=name, is_model=True)
    client, url = make_client(admin), f"/models/{model.pk}/rename/"

    assert "already a source" in client.post(url, {"name": "ourselves"}).text
    client.post(url, {"name": "New"})

    assert [source.name for source in Source.objects.all()] == ["New", "New (PRC)", "Ourselves"]
    assert Run.objects.get().source_name == "New (PRC)"
