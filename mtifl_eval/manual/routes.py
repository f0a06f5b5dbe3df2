"""The part of the manual that each page links to."""

from functools import cache

from django.urls import reverse

# Each target is a path under docs/ without ".md", and optionally an anchor. Its value lists
# namespaces, and routes that differ from their namespace.
_ROUTES_BY_TARGET = {
    "": "manual",
    "api": "api v1",
    "mesh": "mesh",
    "mesh#check-tags": "mesh:check_tags",
    "operations#people-and-sign-in": "accounts",
    "recovery#jobs-that-wait": "jobs",
    "guides/admin": "citations",
    "guides/admin#import-a-batch": "citations:upload citations:batch",
    "guides/admin#remove-a-batch": "citations:remove",
    "guides/admin#rename-a-source": "sources",
    "guides/admin#saved-pubmed-queries": "pubmed",
    "guides/admin#the-audit-log": "accounts:audit",
    "guides/comparisons": "comparisons",
    "guides/corrections": "corrections",
    "guides/indexer": "rating:next rating:rate rating:back rating:answers practice:attempt",
    "guides/models": "suggestions sources:rename_model",
    "guides/monitoring": "monitoring",
    "guides/navigation": "accounts:me",
    "guides/navigation#my-work": "work",
    "guides/navigation#the-search-box": "site_search",
    "guides/navigation#one-citation": "citations:detail",
    "guides/results": "results",
    "guides/reviews": "review findings checks",
    "guides/search": "citations:search",
    "guides/search-loss": "search_loss",
    "guides/senior-indexer": "review:next review:citation review:done review:settle",
    "guides/studies": "rating sampling practice",
    "guides/summaries": "summaries profiles",
}
MANUAL_TARGETS = {
    route: target for target, routes in _ROUTES_BY_TARGET.items() for route in routes.split()
}


@cache
def build_manual_url(target: str) -> str:
    name, separator, anchor = target.partition("#")
    url = reverse("manual:page", args=[name]) if name else reverse("manual:contents")
    return url + separator + anchor
