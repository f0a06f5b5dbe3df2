"""Builds the navigation from the pages that the user is allowed to open."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeVar

from django.conf import settings
from django.http import HttpRequest
from django.urls import ResolverMatch, resolve, reverse
from django.utils.functional import SimpleLazyObject

from mtifl_eval.accounts.access import can_open_view
from mtifl_eval.accounts.models import User
from mtifl_eval.manual.routes import MANUAL_TARGETS, build_manual_url

Value = TypeVar("Value")

# The landing pages of each section: routes by label.
SECTIONS = {
    "Overview": {
        "Overview": "monitoring:home",
        "Flags": "monitoring:flags",
        "Weekly survey": "monitoring:survey",
        "Report": "monitoring:report",
    },
    "My work": {"My work": "work:index"},
    "Citations": {
        "Search": "citations:search",
        "Summary": "summaries:default",
        "Samples": "sampling:list",
    },
    "Rating studies": {"Studies": "rating:studies", "Uploaded ratings": "results:uploads"},
    "Comparisons": {
        "Comparisons": "comparisons:list",
        "Suggest terms": "suggestions:try",
        "Models": "suggestions:models",
    },
    "Reviews": {
        "Reviews": "review:list",
        "Corrections": "corrections:list",
        "Rule checks": "checks:index",
    },
    "Import": {"Files": "citations:batches", "PubMed": "pubmed:index", "MeSH": "mesh:index"},
    "Settings": {
        "People": "accounts:people",
        "Monitoring": "monitoring:settings",
        "Jobs": "jobs:list",
        "Audit log": "accounts:audit",
        "API": "api:index",
    },
}
# The other pages of each section: namespaces, and routes that differ from their namespace.
_OTHER_PAGES = {
    "Overview": "monitoring",
    "My work": "work rating:next rating:rate rating:back rating:answers practice:attempt "
    "review:next review:citation review:done",
    "Citations": "citations:detail summaries profiles sampling search_loss",
    "Rating studies": "rating results practice",
    "Comparisons": "comparisons suggestions sources:rename_model",
    "Reviews": "review findings corrections checks",
    "Import": "citations pubmed mesh sources",
    "Settings": "accounts jobs api",
    "Account": "accounts:me",
    "User guide": "manual",
}
SECTION_BY_ROUTE = {
    route: section for section, routes in _OTHER_PAGES.items() for route in routes.split()
} | {route: section for section, pages in SECTIONS.items() for route in pages.values()}


class LandingPage(NamedTuple):
    label: str
    route: str
    url: str
    view: Callable[..., Any]


class MenuItem(NamedTuple):
    section: str
    label: str
    url: str


class Menu(NamedTuple):
    links: list[MenuItem]
    current_section: str | None
    tabs: list[LandingPage]  # empty unless the request is for one of several landing pages


def look_up_route(table: Mapping[str, Value], match: ResolverMatch | None) -> Value | None:
    """Return the entry of `table` for the route of `match`, or else for its namespace."""
    return table.get(match.view_name, table.get(match.namespace)) if match else None


def assign_parent_page(request: HttpRequest, url: str) -> None:
    """Put the response to `request` in the section of `url`, for a route that several share."""
    request.parent_match = resolve(url)  # type: ignore[attr-defined]


@cache
def _resolve_landing_page(label: str, route: str) -> LandingPage:
    url = reverse(route)
    return LandingPage(label, route, url, resolve(url).func)


def list_landing_pages(user: User, section: str | None) -> list[LandingPage]:
    entries = SECTIONS.get(section or "", {}).items()
    pages = [_resolve_landing_page(label, route) for label, route in entries]
    return [page for page in pages if can_open_view(user, page.view)]


def _get_parent_match(request: HttpRequest) -> ResolverMatch | None:
    return getattr(request, "parent_match", request.resolver_match)


def build_menu(request: HttpRequest) -> Menu:
    user = getattr(request, "user", None)
    if not isinstance(user, User):
        return Menu([], None, [])
    items = []
    for section, routes in SECTIONS.items():
        if pages := list_landing_pages(user, section):
            # An indexer's only page under Comparisons is Suggest terms, so the item says that.
            is_stray = len(pages) == 1 and pages[0].label != next(iter(routes))
            items.append(MenuItem(section, pages[0].label if is_stray else section, pages[0].url))
    current_section = look_up_route(SECTION_BY_ROUTE, _get_parent_match(request))
    tabs = list_landing_pages(user, current_section)
    has_tabs = len(tabs) > 1 and any(page.url == request.path for page in tabs)
    return Menu(items, current_section, tabs if has_tabs else [])


def get_site_context(request: HttpRequest) -> dict[str, Any]:
    # Both are evaluated on first use, so a page without a menu does not build it.
    return {
        "demo": settings.DEMO,
        "menu": SimpleLazyObject(lambda: build_menu(request)._asdict()),
        "manual_url": lambda: build_manual_url(
            look_up_route(MANUAL_TARGETS, request.resolver_match) or ""
        ),
    }
