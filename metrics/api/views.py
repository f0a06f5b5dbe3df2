"""The page that manages API tokens and lists the endpoints."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from metrics.api import tokens
from metrics.api.endpoints import MAX_CALLS_PER_MINUTE, api
from metrics.api.models import Token
from mtifl_eval.accounts.access import Request, allow_roles, open_while_blind
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.accounts.renaming import build_rename_view
from mtifl_eval.core.data_directory import build_absolute_url


class TokenForm(forms.ModelForm):
    class Meta:
        model = Token
        fields = ["name"]


def list_revocable_tokens(user: User) -> QuerySet[Token]:
    valid_tokens = tokens.list_valid_tokens().order_by("-pk")
    return valid_tokens if user.is_admin else valid_tokens.filter(user=user)


rename_token = open_while_blind(
    build_rename_view(
        Token,
        "token",
        Role.ADMIN,
        Role.HEAD,
        return_route="api:index",
        get_rows=list_revocable_tokens,
    )
)


def iter_endpoints() -> Iterator[dict[str, Any]]:
    schema = api.get_openapi_schema()

    def resolve_reference(body: dict[str, Any]) -> dict[str, Any]:
        return schema["components"]["schemas"].get(body.get("$ref", "").split("/")[-1], body)

    for path, methods in schema["paths"].items():
        for method, call in methods.items():
            body = call.get("requestBody", {}).get("content", {}).values()
            fields = [
                name for kind in body for name in resolve_reference(kind["schema"])["properties"]
            ]
            fields += [each["name"] for each in call["parameters"] if each["in"] == "query"]
            description = call["description"].replace("`", "")
            yield {"method": method.upper(), "path": path, "fields": fields, "summary": description}


@open_while_blind
@allow_roles(Role.ADMIN, Role.HEAD)
def show_api_page(request: Request) -> HttpResponse:
    form, secret = TokenForm(request.POST or None), None
    if form.is_valid():
        secret = tokens.create_token(user=request.user, name=form.cleaned_data["name"])
        form = TokenForm()
    context = {
        "form": form,
        "secret": secret,
        "tokens": list_revocable_tokens(request.user),
        "calls": list(iter_endpoints()),
        "example": build_absolute_url(reverse("v1:list_flags")),
        "rate": MAX_CALLS_PER_MINUTE,
    }
    return render(request, "api/index.html", context)


@open_while_blind
@allow_roles(Role.ADMIN, Role.HEAD)
@require_POST
def revoke_token(request: Request, pk: int) -> HttpResponse:
    tokens.revoke_token(
        token=get_object_or_404(list_revocable_tokens(request.user), pk=pk), actor=request.user
    )
    return redirect("api:index")
