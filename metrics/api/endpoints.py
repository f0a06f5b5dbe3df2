"""The REST API. Each endpoint has the access rules of the page that shows the same data."""

from typing import Any

import msgspec
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.http.request import RawPostDataException
from django.shortcuts import get_object_or_404
from django.urls import resolve, reverse
from ninja import File, Form, NinjaAPI, Query, Status, UploadedFile
from ninja.errors import HttpError
from ninja.pagination import paginate
from ninja.security import HttpBearer
from ninja.throttling import AuthRateThrottle

from metrics.api import schemas, tokens
from metrics.api.models import Token
from metrics.comparisons import queries as comparisons
from metrics.comparisons import updating
from metrics.monitoring import queries as monitoring
from metrics.rating_results import descriptions
from metrics.rating_results.sources import StudyResultSource
from mtifl_eval import __version__
from mtifl_eval.accounts.access import Request, can_open_view, is_open_while_blind
from mtifl_eval.citations.actions import queue_files
from mtifl_eval.citations.blind import find_blocking_work
from mtifl_eval.citations.formats.mapping import OPTIONS
from mtifl_eval.citations.models import Batch
from mtifl_eval.citations.queries import get_source_by_name
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError
from mtifl_eval.jobs.models import Job
from mtifl_eval.search.running import search_citations
from surveys.rating.blinding import get_blind_studies
from surveys.rating.models import Study

MAX_CALLS_PER_MINUTE = 600

# The names of this module, the endpoint functions, `Bearer` and the classes in `schemas` appear in
# the OpenAPI schema, where generated clients depend on them.
api = NinjaAPI(
    title="mtifl-eval",
    version=__version__,
    urls_namespace="v1",
    docs_url=None,  # Swagger's page breaks the content security policy; views.py shows the schema
    throttle=AuthRateThrottle(f"{MAX_CALLS_PER_MINUTE}/m"),
)


class Bearer(HttpBearer):
    """Authenticates a token, then applies the roles and the blind of the view at `url_name`."""

    def __init__(self, url_name: str, *arguments: int, is_open_while_blind: bool = False) -> None:
        super().__init__()
        self.url_name, self.arguments = url_name, arguments
        self.is_open_while_blind = is_open_while_blind

    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        if stored_token := tokens.find_token(token):
            view = resolve(reverse(self.url_name, args=self.arguments)).func
            if not can_open_view(stored_token.user, view):
                raise PermissionDenied("This token's owner lacks the role that this call needs.")
            is_open = self.is_open_while_blind or is_open_while_blind(view)
            if not is_open and (work := find_blocking_work(request, stored_token.user)):
                labels = ", ".join(each.label for each in work)
                message = f"This token's owner has unfinished blind work: {labels}."
                raise UserError(message, code="blind_work_unfinished")
            request.user = stored_token.user
        return stored_token


@api.exception_handler(PermissionDenied)
def handle_permission_denied(request: HttpRequest, error: Exception) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=403)


@api.exception_handler(UserError)
def handle_user_error(request: HttpRequest, error: Exception) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=409)


@api.exception_handler(RawPostDataException)
def handle_form_body(request: HttpRequest, error: Exception) -> HttpResponse:
    detail = "The body of this call must be JSON, not a multipart form."
    return api.create_response(request, {"detail": detail}, status=422)


# Open while blind, so that a nightly pipeline keeps running. `BatchOut` then omits `account`.
@api.post(
    "batches",
    auth=Bearer("citations:upload", is_open_while_blind=True),
    response={202: schemas.BatchOut},
)
def submit_batch(
    request: Request,
    files: File[list[UploadedFile]],
    source: Form[str] = "",
    name: Form[str] = "",
    overrides: Form[str] = "",
) -> Any:
    """Import files in any format that the upload page takes, with no preview.

    `overrides` is a JSON object of values by setting key. An ambiguous file fails the batch.
    """
    if "\0" in source + name:
        raise UserError("`source` and `name` cannot contain a NUL character.", code="nul_character")
    named_files: Any = [(file.name, file) for file in files]
    batch = queue_files(
        named_files,
        name=name,
        source=source,
        user=request.user,
        overrides=_parse_overrides(overrides),
        fails_on_questions=True,
    )
    return Status(202, batch)


def _parse_overrides(text: str) -> dict[str, str]:
    try:
        parsed = msgspec.json.decode(text or "{}", type=dict[str, str | int])
    except msgspec.DecodeError as error:
        raise HttpError(422, f"`overrides` must be a JSON object of strings: {error}.") from None
    overrides = {key: str(value) for key, value in parsed.items()}
    for key, value in overrides.items():
        if "\0" in key + value:
            raise HttpError(422, "`overrides` cannot contain a NUL character.")
        if key.partition(":")[0] not in OPTIONS:
            expected = ", ".join(OPTIONS)
            raise HttpError(
                422, f"The key “{key}” of `overrides` must start with one of: {expected}."
            )
    return overrides


@api.get(
    "batches/{int:id}",
    auth=Bearer("citations:batch", 1, is_open_while_blind=True),
    response=schemas.BatchOut,
)
def get_batch(request: Request, id: int) -> Batch:
    """A batch's state, its counts of records (`account`), how its files were read, and its jobs."""
    return get_object_or_404(Batch, pk=id)


@api.get("jobs/{int:id}", auth=Bearer("jobs:detail", 1), response=schemas.JobOut)
def get_job(request: Request, id: int) -> Job:
    """A job's progress, or why it failed."""
    return get_object_or_404(Job, pk=id)


@api.get("comparisons", auth=Bearer("comparisons:list"), response=list[schemas.ComparisonOut])
@paginate
def list_comparisons(request: Request) -> QuerySet[Any]:
    """Comparisons, newest first."""
    return comparisons.list_comparisons()


@api.get(
    "comparisons/{int:id}", auth=Bearer("comparisons:detail", 1), response=schemas.ComparisonResult
)
def get_comparison(
    request: Request, id: int, by: str | None = None, baseline: int | None = None
) -> Any:
    """Precision, recall, F and reasons: overall, and for each group if `by` is given.

    `by` is journal, issue, month, batch, first_line_batch, publication_type, heading or the name of
    a label. `baseline` is the id of the baseline in a side-by-side table that has this comparison.
    """
    comparison: Any = get_object_or_404(comparisons.list_comparisons(), pk=id)
    comparison.out_of_date = not updating.is_current(comparison)
    comparison.report = (
        comparisons.load_report(comparison, [by] if by else [], baseline)
        if comparison.updated_at
        else None
    )
    return comparison


@api.get("studies", auth=Bearer("rating:studies"), response=list[schemas.StudyOut])
@paginate
def list_studies(request: Request) -> QuerySet[Study]:
    """Rating studies that have opened, except those that the token's owner is blind to."""
    opened = Study.objects.filter(is_round=False).exclude(opened_at=None)
    return opened.exclude(pk__in=get_blind_studies(request.user))


@api.get("studies/{int:id}", auth=Bearer("results:study", 1), response=schemas.StudyResult)
def get_study(request: Request, id: int) -> Any:
    """A study's results. An owner who could still rate in it must first lift their blind."""
    study: Any = get_object_or_404(Study, pk=id)
    subject = StudyResultSource(study, request.user)
    study.out_of_date, study.analysis = subject.out_of_date, None
    if analysis := subject.analysis:
        study.analysis = descriptions.serialize_analysis(analysis)
    return study


@api.get("flags", auth=Bearer("monitoring:flags"), response=list[schemas.FlagOut])
def list_flags(request: Request, closed: bool = False) -> list[dict[str, Any]]:
    """The open journal flags; with `closed`, the closed ones too."""
    return list(map(monitoring.serialize_flag, monitoring.list_flags(include_closed=closed)))


@api.get("search", auth=Bearer("citations:search"), response=schemas.SearchOut, url_name="search")
def get_search(request: Request, parameters: Query[schemas.SearchIn]) -> dict[str, Any]:
    """Counts by line and indexing method, and PMIDs, for a query in PubMed or Ovid syntax."""
    return _run_search(request, parameters)


@api.post("search", auth=Bearer("citations:search"), response=schemas.SearchOut, url_name="search")
def post_search(request: Request, parameters: schemas.SearchIn) -> dict[str, Any]:
    """The same as GET, for a strategy or a list of PMIDs that is too long for a URL."""
    return _run_search(request, parameters)


def _run_search(request: Request, parameters: schemas.SearchIn) -> dict[str, Any]:
    if "\0" in parameters.source:
        raise HttpError(422, "`source` cannot contain a NUL character.")
    source = get_source_by_name(parameters.source).name if parameters.source else ""
    result = search_citations(
        parameters.query,
        Selection(source=source),
        user=request.user,
        syntax=parameters.syntax,
        without=set(parameters.without),
    )
    matches = result.matches
    pmids = matches.list_pmids(parameters.offset, parameters.limit) if matches else []
    return result.to_json() | {"pmids": pmids}
