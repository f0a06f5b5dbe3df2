from django.urls import include, path

from mtifl_eval import views

APPS = [
    "mtifl_eval.accounts",
    "mtifl_eval.jobs",
    "mtifl_eval.mesh",
    "mtifl_eval.citations",
    "mtifl_eval.pubmed",
    "mtifl_eval.manual",
    "surveys.work",
    "surveys.sampling",
    "surveys.practice",
    "surveys.checks",
    "surveys.corrections",
    "metrics.comparisons",
    "metrics.summaries",
    "metrics.search_loss",
    "metrics.rating_results",
    "metrics.review_results",
    "metrics.monitoring",
    "metrics.suggestions",
    "metrics.sources",
    "metrics.api",
    "metrics.site_search",
]

urlpatterns = [
    # Patterns are tried in order, and most requests are ratings and judgements.
    path("", include("surveys.rating.urls")),
    path("", include("surveys.review.urls")),
    path("", views.redirect_to_home, name="home"),
    path("healthz", views.check_health, name="health"),
    path("accounts/", include("mtifl_eval.accounts.sign_in_urls")),
    *(path("", include(f"{app}.urls")) for app in APPS),
]
