"""Password reset by email. No page says that a link was sent unless a mail server accepted it."""

import logging
from collections.abc import Callable
from typing import Any

from allauth.account.forms import ResetPasswordForm
from allauth.account.views import PasswordResetView
from django.conf import settings
from django.core.mail import get_connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

logger = logging.getLogger(__name__)


def require_mail_server(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    def handle_request(request: HttpRequest) -> HttpResponse:
        if settings.SEND_MAIL:
            return view(request)
        return render(request, "account/password_reset_unavailable.html")

    return handle_request


class ResetRequestForm(ResetPasswordForm):
    def save(self, request: HttpRequest, **kwargs: Any) -> str:
        # Connect for unknown addresses too, or an outage would reveal which ones have an account.
        with get_connection():
            pass
        return super().save(request, **kwargs)


class ResetRequestView(PasswordResetView):
    form_class = ResetRequestForm

    def form_valid(self, form: ResetRequestForm) -> HttpResponse:
        try:
            return super().form_valid(form)
        except OSError as error:
            logger.warning("A password reset link was not sent: %s", error)
            form.add_error(
                None,
                "No email was sent, because the mail server failed. Try again later, or ask an "
                "admin for a password link.",
            )
            return self.form_invalid(form)
