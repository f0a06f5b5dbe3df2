"""Runs a form submission as a job if its draw would read a large library.

    @allow_roles(Role.HEAD)
    @allow_deferral("Drawing a sample")
    def create_sample(request):
        if form.is_valid():
            defer_large_draw(request)  # before the view writes anything
            rows = scan_rows(term_sets.values_list("citation", "pk"))

The job calls the same view with the same fields. Meanwhile the form's URL shows its progress, and
then the view's response: a redirect with its messages, or the form with its errors. The form's
roles and blind therefore apply throughout, and the draw is the one that the request would make.
"""

import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from itertools import pairwise
from typing import Any, TypeVar
from uuid import uuid4

from django.contrib import messages
from django.contrib.messages.storage.session import SessionStorage
from django.contrib.sessions.backends.signed_cookies import SessionStore
from django.core.cache import cache
from django.db.models import QuerySet
from django.http import HttpResponse, QueryDict
from django.middleware.csrf import get_token
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import resolve

from mtifl_eval.accounts.access import Request
from mtifl_eval.citations.models import Citation
from mtifl_eval.core.errors import UserError
from mtifl_eval.jobs.actions import enqueue_job
from mtifl_eval.jobs.models import Job
from mtifl_eval.jobs.progress import JobProgress

RowT = TypeVar("RowT")
FormView = Callable[..., HttpResponse]

JOB_TYPE = "sampling.run_submission"
# A study's draft from this many citations takes about 300 ms.
MAX_CITATIONS_IN_REQUEST = 15_000
RESPONSE_TIMEOUT_SECONDS = 7 * 24 * 3600
_SCAN_RANGE_COUNT = 10
_KEY_PARAMETER = "submission"
_CSRF_FIELD = "csrfmiddlewaretoken"
_CSRF_TOKEN_PATTERN = re.compile(rf'(?<=name="{_CSRF_FIELD}" value=")\w+')

_job_progress: ContextVar[JobProgress | None] = ContextVar("job_progress", default=None)


class _SubmissionDeferredError(Exception):
    """Passes control from `defer_large_draw` to `allow_deferral`."""


@dataclass(frozen=True)
class _StoredResponse:
    location: str  # empty unless the view redirected
    html: str
    messages: list[tuple[int, str]]


def allow_deferral(job_title: str) -> Callable[[FormView], FormView]:
    """Let a view call `defer_large_draw`. Other users can read `job_title`."""

    def decorate_view(view: FormView) -> FormView:
        @wraps(view)
        def call_view(request: Request, **kwargs: Any) -> HttpResponse:
            if request.method != "POST" and _KEY_PARAMETER in request.GET:
                return _show_submission(request)
            try:
                return view(request, **kwargs)
            except _SubmissionDeferredError:
                return _enqueue_submission(request, job_title)

        return call_view

    return decorate_view


def defer_large_draw(request: Request) -> None:
    """Leave the view and repeat `request` in a job, unless the library is small or this is it."""
    if request.method != "POST" or _job_progress.get():
        return
    if Citation.objects.all()[MAX_CITATIONS_IN_REQUEST:].exists():
        raise _SubmissionDeferredError


def scan_rows(rows: QuerySet[Any, RowT]) -> Iterator[RowT]:
    """Yield `rows`, whose model has a `citation`. In a deferred submission, report the progress.

    Each range of PMIDs is a separate query, because SQLite cannot write the progress while a read
    of an earlier snapshot is open.
    """
    if not (progress := _job_progress.get()):
        yield from rows.iterator(5000)
        return
    pmids = list(Citation.objects.order_by("pk").values_list("pk", flat=True))
    if not pmids:
        return
    bounds = [*pmids[:: len(pmids) // _SCAN_RANGE_COUNT + 1], pmids[-1] + 1]
    for index, (start, end) in enumerate(pairwise(bounds)):
        progress(index, len(bounds) - 1, "Reading the citations")
        yield from rows.filter(citation__gte=start, citation__lte=end - 1).iterator(5000)
    progress(0, 0, "Drawing")


def _enqueue_submission(request: Request, job_title: str) -> HttpResponse:
    query, fields = request.GET.copy(), request.POST.copy()
    query.pop(_KEY_PARAMETER, None)
    fields.pop(_CSRF_FIELD, None)
    key = uuid4().hex
    enqueue_job(
        JOB_TYPE,
        title=job_title,
        key=f"submission-{key}",
        user=request.user,
        path=request.path_info,
        query=query.urlencode(),
        fields=dict(fields.lists()),
    )
    query[_KEY_PARAMETER] = key
    return redirect(f"{request.path}?{query.urlencode()}")


def run_submission(
    progress: JobProgress, path: str, query: str, fields: dict[str, list[str]]
) -> None:
    """Call the view at `path` with the POST `fields` of the job's user, and store its response."""
    job = progress.job
    if job.attempts > 1:  # a view is not idempotent
        raise UserError(
            "It was interrupted. Check whether it was saved before you try again.",
            code="submission_interrupted",
        )
    assert job.user
    request: Any = Request()
    request.method, request.user = "POST", job.user
    request.path = request.path_info = path
    request.META["QUERY_STRING"], request.GET = query, QueryDict(query)
    for name, values in fields.items():
        request.POST.setlist(name, values)
    request.session = SessionStore()
    request._messages = SessionStorage(request)
    request.resolver_match = match = resolve(path)
    token = _job_progress.set(progress)
    try:
        response = match.func(request, **match.kwargs)
    finally:
        _job_progress.reset(token)
    location = response.get("Location", "")
    queued_messages = [(each.level, each.message) for each in messages.get_messages(request)]
    stored = _StoredResponse(location, response.text, queued_messages)
    cache.set(job.key, stored, RESPONSE_TIMEOUT_SECONDS)


def _show_submission(request: Request) -> HttpResponse:
    key = f"submission-{request.GET[_KEY_PARAMETER]}"
    job = get_object_or_404(Job, type_name=JOB_TYPE, key=key, user=request.user)
    if job.state != Job.State.DONE or not (stored := cache.get(key)):
        return render(request, "sampling/submission.html", {"job": job})
    if not stored.location:
        return HttpResponse(_CSRF_TOKEN_PATTERN.sub(get_token(request), stored.html))
    for level, text in stored.messages:
        messages.add_message(request, level, text)
    return redirect(stored.location)
