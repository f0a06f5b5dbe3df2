"""The first steps of an empty installation, and what its data allows next."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef
from django.urls import resolve, reverse

from metrics.comparisons.models import Comparison
from metrics.monitoring.models import Settings
from metrics.summaries.indexing.types import IndexingSummary
from mtifl_eval.accounts.access import can_open_view
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations.actions import queue_files
from mtifl_eval.citations.input_versions import read_citation_versions
from mtifl_eval.citations.models import Batch
from mtifl_eval.citations.queries import get_stored_term_sets, get_used_sources
from mtifl_eval.citations.views.forms import UploadForm
from mtifl_eval.core.staleness import get_or_compute
from mtifl_eval.core.view_errors import add_error_to_form
from mtifl_eval.mesh.actions import queue_fetch, queue_upload
from mtifl_eval.mesh.forms import MeshUploadForm
from mtifl_eval.mesh.queries import get_current_release, get_latest_job

MAX_NEXT_STEPS = 4


@dataclass(frozen=True)
class StartForms:
    mesh: MeshUploadForm
    citations: UploadForm

    @classmethod
    def build(cls, data: Any = None, files: Any = None) -> Self:
        """Bind the form that the field `step` of `data` names."""
        step = data.get("step") if data else None
        return cls(
            MeshUploadForm(data, files) if step == "mesh" else MeshUploadForm(),
            UploadForm(data, files) if step == "citations" else UploadForm(),
        )


class NextStep(NamedTuple):
    title: str
    description: str
    url: str


def submit_step(step: str, forms: StartForms, user: User) -> bool:
    """Queue the work of `step`. Return False if its form has errors."""
    if step == "citations" and not user.is_admin:
        raise PermissionDenied
    if step == "fetch":
        queue_fetch(None, user=user)
        return True
    if forms.mesh.is_valid():
        data = forms.mesh.cleaned_data
        with add_error_to_form(forms.mesh, "file"):
            queue_upload(data["file"], year=data["file_year"], user=user)
            return True
    elif forms.citations.is_valid():
        files = [(file.name, file) for file in forms.citations.cleaned_data["files"]]
        with add_error_to_form(forms.citations, "files"):
            queue_files(files, user=user, preview=False)
            return True
    return False


def build_steps_context(forms: StartForms | None = None) -> dict[str, Any]:
    """Return the context of monitoring/_steps.html, which shows while nothing is summarized."""
    return {
        "forms": forms or StartForms.build(),
        "release": get_current_release(),
        "mesh_job": get_latest_job(),
        "last_batch": Batch.objects.select_related("job").first(),
        "admins": User.objects.filter_by_role(Role.ADMIN),
    }


def has_overlapping_sources() -> bool:
    """Return whether any citation has terms from two sources."""

    def find_overlap() -> bool:
        term_sets = get_stored_term_sets()
        others = term_sets.filter(citation=OuterRef("citation"), source__gt=OuterRef("source"))
        return term_sets.filter(Exists(others)).exists()

    return get_used_sources().count() > 1 and get_or_compute(
        "overlapping-sources", read_citation_versions(), find_overlap
    )


def list_next_steps(user: User, summary: IndexingSummary) -> list[NextStep]:
    """Return the most useful things that the stored data allows and that `user` may do."""
    has_overlap = has_overlapping_sources()
    has_comparison = Comparison.objects.filter_scored().exists()
    is_monitoring = Comparison.objects.filter_monitored().exists()
    # Each has a condition, a route, a title and a description.
    candidates = [
        (
            not get_current_release(),
            "mesh:index",
            "Load MeSH",
            "It matches renamed headings, and lets a search include narrower ones.",
        ),
        (
            has_overlap and not has_comparison,
            "comparisons:new",
            "Compare two sources",
            "Two sources indexed the same citations. See what was retained, removed and added.",
        ),
        (
            has_comparison and not is_monitoring,
            "comparisons:list",
            "Monitor a comparison",
            "This page then flags the journals whose F1 is low or dropping.",
        ),
        (
            True,
            "citations:search",
            "Try a search",
            "Paste a PubMed or Ovid query, and see what it finds and misses in each group.",
        ),
        (
            True,
            "review:new_screening",
            "Screen citations",
            "Answer one question for each citation of a sample, blind to how it was indexed.",
        ),
        (
            has_overlap or len(summary.groups) > 1,
            "rating:new",
            "Run a rating study",
            "Indexers rate citations blind, to tell whether one method is as good as another.",
        ),
        (
            not Settings.load().survey_on,
            "monitoring:survey",
            "Start the weekly survey",
            "A few minutes of rating a week follow the quality of every journal.",
        ),
        (True, "citations:upload", "Import more files", "The summary takes in each new file."),
    ]
    steps = (
        NextStep(title, description, reverse(route))
        for is_possible, route, title, description in candidates
        if is_possible
    )
    return [step for step in steps if can_open_view(user, resolve(step.url).func)][:MAX_NEXT_STEPS]
