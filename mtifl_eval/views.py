import logging

from django.db import Error, connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import resolve, reverse

from mtifl_eval.accounts.access import (
    Request,
    allow_anonymous,
    allow_signed_in,
    can_open_view,
    open_while_blind,
)
from mtifl_eval.accounts.models import Role
from mtifl_eval.core.disk import describe_full_disk

logger = logging.getLogger(__name__)

# A user who is not only an indexer lands on the first of these that they can open.
HOME_ROUTES = ["monitoring:home", "work:index"]


@open_while_blind
@allow_signed_in
def redirect_to_home(request: Request) -> HttpResponse:
    user = request.user
    if user.is_indexer and not user.has_role(Role.ADMIN, Role.HEAD, Role.SENIOR):
        return redirect("rating:next")
    for url in map(reverse, HOME_ROUTES):
        if can_open_view(user, resolve(url).func):
            return redirect(url)
    context = {"heading": "You have no role yet", "reason": "Ask an admin to give you one."}
    return render(request, "error.html", context)


@allow_anonymous
def check_health(request: HttpRequest) -> HttpResponse:
    """Respond 200 if answers can be saved, which needs the database and disk but not the broker.

    The view is public, so the path of a full disk appears only in the log.
    """
    if message := describe_full_disk():
        logger.error(message)
        return HttpResponse("disk full", "text/plain", status=503)
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error:
        return HttpResponse("database unreachable", "text/plain", status=503)
    return HttpResponse("ok", "text/plain")


def show_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    context = {
        "heading": "That form is out of date",
        "reason": "Nothing was saved. Go back, reload the page and send it again.",
    }
    return render(request, "error.html", context, status=403)
