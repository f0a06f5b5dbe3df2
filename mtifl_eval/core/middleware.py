"""Adds security headers to responses, and renders a `UserError` or a full disk as a page."""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.signals import got_request_exception
from django.db import Error
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin

from mtifl_eval.core.disk import diagnose_full_disk
from mtifl_eval.core.errors import UserError

logger = logging.getLogger(__name__)
Handler = Callable[[HttpRequest], HttpResponse]


def build_content_security_policy() -> str:
    forms = "'self'"
    if settings.OIDC_ISSUER:
        # `form-action` also applies to redirects after a POST, and a provider may use many hosts.
        issuer = urlsplit(settings.OIDC_ISSUER)
        forms += f" https: {issuer.scheme}://{issuer.netloc}"
    return (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        # Bootstrap loads check marks and arrows from data: URLs.
        "img-src 'self' data:; font-src 'self'; base-uri 'none'; frame-ancestors 'none'; "
        f"form-action {forms}"
    )


def add_security_headers(get_response: Handler) -> Handler:
    policy = build_content_security_policy()

    def handle_request(request: HttpRequest) -> HttpResponse:
        # PostgreSQL rejects NUL in text parameters, so it must not reach a query.
        if "%00" in request.META.get("QUERY_STRING", "") or "\0" in request.path:
            return HttpResponseBadRequest("The URL contains a NUL character.")
        response = get_response(request)
        if message := getattr(request, "disk_full_message", ""):
            response = render_disk_full(request, message)
        response.headers.setdefault("Content-Security-Policy", policy)
        # A user's permissions change when they join a study, and computers can be shared.
        response.headers.setdefault("Cache-Control", "private, no-cache")
        return response

    return handle_request


@receiver(got_request_exception)
def detect_full_disk(request: HttpRequest | None, **signal: Any) -> None:
    """Sessions and uploads are written by middleware, whose errors skip `process_exception`."""
    if request and (error := sys.exception()):
        request.disk_full_message = diagnose_full_disk(error)  # type: ignore[attr-defined]


def render_disk_full(request: HttpRequest, message: str) -> HttpResponse:
    """Respond with 507, on which the rating script keeps its answer and sends it again."""
    logger.error("%s %r failed: %s", request.method, request.path, message)
    with suppress(OSError):
        while request.read(2**20):  # a client that is still uploading reads no response
            pass
    is_signed_in = False
    with suppress(AttributeError, Error):
        is_signed_in = request.user.is_authenticated
    cause = message if is_signed_in else "The server's disk is full."
    reason = f"{cause} Nothing new can be saved until an admin frees some space."
    preferred_type = request.get_preferred_type(["text/html", "application/json"])
    if request.path.startswith("/api/v1/") or preferred_type == "application/json":
        return JsonResponse({"detail": reason}, status=507)
    # Without the request, because the context processors read the database.
    page = render_to_string("error.html", {"heading": "The disk is full", "reason": reason})
    return HttpResponse(page, status=507)


class UserErrorMiddleware(MiddlewareMixin):
    """Renders a `UserError` that no view handled as an error page with status 409."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if message := diagnose_full_disk(exception):
            return render_disk_full(request, message)
        if not isinstance(exception, UserError):
            return None
        context = {"heading": "That cannot be done", "reason": exception}
        return render(request, "error.html", context, status=409)
