"""Rewrites everything that refers to a source by name, in the transaction that renames it.

A renamed source selects the same term sets, so results stay current. Only a summary that is grouped
by source is computed again, because its arrays are stored under the groups' names.
"""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import msgspec
from django.db.models import QuerySet

from metrics.comparisons import definitions
from metrics.comparisons.models import Comparison, SystemComparison
from metrics.monitoring.models import Flag, Settings
from metrics.search_loss import actions as loss_actions
from metrics.search_loss.models import Analysis
from metrics.suggestions.actions import get_model_sources, validate_model_name
from metrics.suggestions.models import Experiment, IndexingModel
from metrics.summaries.actions import request_summary_update
from metrics.summaries.models import Profile, Summary
from mtifl_eval.citations.formats.files import MACHINE_FORMATS, MACHINE_SOURCES
from mtifl_eval.citations.models import Batch, Source
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError
from mtifl_eval.jobs.models import Job
from surveys.rating.models import Arm
from surveys.review.models import Review

PUBMED_SOURCE = "MEDLINE"
JsonObject = dict[str, Any]


@dataclass(frozen=True)
class NameChange:
    old_name: str
    new_name: str

    def apply_to_name(self, name: str) -> str:
        return self.new_name if name.lower() == self.old_name.lower() else name

    def apply_to_selection(self, selection: JsonObject) -> JsonObject:
        name = selection.get("source")
        return selection | {"source": self.apply_to_name(name)} if name else selection


def rename_source(source: Source, old_name: str) -> None:
    """Raise UserError if the name of `source` has a meaning that the change would alter."""
    if source.name == old_name:
        return
    names = source.name.lower(), old_name.lower()
    if PUBMED_SOURCE.lower() in names:
        message = f"The name {PUBMED_SOURCE} is reserved: PubMed's records are imported under it."
        raise UserError(message, code="reserved_source_name")
    if source.is_model:
        message = "This source is named after its model. Rename the model, under Models."
        raise UserError(message, code="source_of_model")
    is_machine, was_machine = (name in map(str.lower, MACHINE_SOURCES) for name in names)
    if is_machine != was_machine and not source.files.filter(format__in=MACHINE_FORMATS).exists():
        raise UserError(
            f"The names {', '.join(MACHINE_SOURCES)} mark a source as suggested terms, so this "
            "would change which terms are the reference. Import its files under the new name.",
            code="source_kind_changed",
        )
    _replace_references(NameChange(old_name, source.name))


def rename_model_sources(model: IndexingModel, old_name: str) -> None:
    """Rename the sources of the runs of `model`, whose names start with the model's."""
    sources = list(get_model_sources(old_name).filter(is_model=True))
    validate_model_name(model.name, own_sources=sources)
    _require_no_running_job()
    for source in sources:
        change = NameChange(source.name, model.name + source.name[len(old_name) :])
        Source.objects.filter(pk=source.pk).update(name=change.new_name)
        _replace_references(change)


def _require_no_running_job() -> None:
    """A running job may hold the old name. Locking the queued ones delays their start."""
    active_jobs = Job.objects.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING])
    is_running = any(job.state == Job.State.RUNNING for job in active_jobs.select_for_update())
    if is_running or Batch.objects.filter(state__in=Batch.PARTIAL).exists():
        message = "An import or a calculation is running. Try again when it has finished."
        raise UserError(message, code="job_running")


def _replace_references(change: NameChange) -> None:
    _require_no_running_job()
    Batch.objects.filter(source_name__iexact=change.old_name).update(source_name=change.new_name)
    Settings.objects.filter(source__iexact=change.old_name).update(source=change.new_name)
    for model in (Arm, IndexingModel, Experiment):
        _update_described_selections(model.objects.all(), change)
    for pk, selections in list(Profile.objects.values_list("pk", "selections")):
        renamed = list(map(change.apply_to_selection, selections))
        Profile.objects.filter(pk=pk).update(selections=renamed)
    for review in Review.objects.exclude(encoded_design=""):
        systems = tuple(map(change.apply_to_name, review.grading_design.systems))
        design = msgspec.structs.replace(review.grading_design, systems=systems)
        review.encoded_design = msgspec.json.encode(design).decode()
        review.save(update_fields=["encoded_design"])
    tables = [(table, _get_system_names(table)) for table in SystemComparison.objects.all()]
    _update_comparisons(change)
    for table, old_names in tables:
        _update_system_names(table, old_names)
    _update_analyses(change)
    _update_summaries(change)


def _update_described_selections(rows: QuerySet[Any], change: NameChange) -> None:
    for pk, selection, description in list(rows.values_list("pk", "selection", "description")):
        if (renamed := change.apply_to_selection(selection)) != selection:
            if description.startswith(selection["source"]):
                description = change.new_name + description.removeprefix(selection["source"])
            rows.filter(pk=pk).update(selection=renamed, description=description)


def _choose_identity(rows: QuerySet[Any], identity: str, old_identity: str) -> str:
    """Two definitions that spelled the source differently now coincide, but both must be kept."""
    if rows.filter(identity=identity).exists():
        return sha256((identity + old_identity).encode()).hexdigest()
    return identity


def _update_comparisons(change: NameChange) -> None:
    rows = Comparison.objects.all()
    for comparison in rows.defer("summary_json"):
        sides = [comparison.first_line, comparison.final]
        if (renamed := list(map(change.apply_to_selection, sides))) == sides:
            continue
        identity = definitions.compute_identity(
            Selection.from_json(renamed[0]),
            Selection.from_json(renamed[1]),
            comparison.sample,
            comparison.release if comparison.keeps_release else None,
            comparison.options,
            comparison.frequencies,
        )
        identity = _choose_identity(rows, identity, comparison.identity)
        Flag.objects.filter(comparison_identity=comparison.identity).update(
            comparison_identity=identity
        )
        rows.filter(pk=comparison.pk).update(
            first_line=renamed[0], final=renamed[1], identity=identity
        )


def _get_system_names(table: SystemComparison) -> list[str]:
    members = table.comparisons.defer("summary_json").order_by("pk")
    return definitions.get_system_names(list(members))


def _update_system_names(table: SystemComparison, old_names: list[str]) -> None:
    new_names = dict(zip(old_names, _get_system_names(table), strict=True))

    def replace_names(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: replace_names(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(replace_names, value))
        return new_names.get(value, value) if key in ("name", "first", "second") else value

    table.summary = replace_names(table.summary)
    table.save(update_fields=["summary"])


def _update_analyses(change: NameChange) -> None:
    rows = Analysis.objects.all()
    for analysis in rows.defer("result_json", "citation_sets_json"):
        if (
            renamed := change.apply_to_selection(analysis.selection_json)
        ) != analysis.selection_json:
            identity = loss_actions.compute_identity(
                analysis.kind,
                analysis.query,
                analysis.reference,
                Selection.from_json(renamed),
                analysis.comparison,
            )
            identity = _choose_identity(rows, identity, analysis.identity)
            rows.filter(pk=analysis.pk).update(selection_json=renamed, identity=identity)


def _update_summaries(change: NameChange) -> None:
    for summary in Summary.objects.defer("result"):
        for definition in (summary.definition, summary.input_versions.get("definition", {})):
            if "scope" in definition:
                definition["scope"] = change.apply_to_selection(definition["scope"])
        sources = summary.definition.get("sources", [])
        if (renamed := list(map(change.apply_to_name, sources))) != sources:
            summary.definition["sources"] = renamed
            if reference := summary.definition.get("reference"):
                summary.definition["reference"] = change.apply_to_name(reference)
            request_summary_update(summary)
        summary.save(update_fields=["definition", "input_versions"])
