"""The page that renames anything a user has named."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.exceptions import NON_FIELD_ERRORS
from django.db import models, transaction
from django.forms import modelform_factory
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render, resolve_url

from mtifl_eval.accounts.access import Request, allow_roles
from mtifl_eval.accounts.audit import record_event
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.core.view_errors import add_error_to_form


def build_rename_view(
    model: type[models.Model],
    noun: str,
    *roles: Role,
    return_route: str = "",
    after_rename: Callable[[Any, str], None] | None = None,
    get_rows: Callable[[User], models.QuerySet[Any]] | None = None,
    is_name_secret: bool = False,
) -> Callable[..., HttpResponse]:
    """Return a view that changes the `name` of the row of `model` with the URL's `pk`.

    It then redirects to `return_route`, or else to the row's page. `after_rename(row, old_name)`
    runs in the same transaction, and can refuse the name with a UserError. `get_rows(user)` returns
    the rows that a user may rename, if that is not all. With `is_name_secret`, the audit log gets
    only the id.
    """
    form_class = modelform_factory(model, fields=["name"], help_texts={"name": ""})

    @allow_roles(*roles)
    def rename_row(request: Request, pk: int) -> HttpResponse:
        row: Any = get_object_or_404(get_rows(request.user) if get_rows else model, pk=pk)
        old_name, return_url = row.name or str(row), resolve_url(return_route or row)
        form = form_class(request.POST if request.method == "POST" else None, instance=row)
        if form.is_valid():
            with add_error_to_form(form, "name"):
                with transaction.atomic():
                    row.save(update_fields=["name"])
                    if after_rename:
                        after_rename(row, old_name)
                    detail = f"Renamed the {noun} “{old_name}” to “{row.name or row}”."
                    logged = f"Renamed {noun} {pk}." if is_name_secret else detail
                    record_event(request.user, f"{model._meta.model_name}.renamed", logged)
                messages.success(request, detail)
                return redirect(return_url)
        elif form.errors.pop(NON_FIELD_ERRORS, None):  # from a unique constraint on `name`
            form.add_error("name", f"Another {noun} has that name.")
        context = {"form": form, "noun": noun, "name": old_name, "return_url": return_url}
        return render(request, "accounts/rename.html", context)

    return rename_row
