from django.urls import include, path

from metrics.comparisons.views.common import EDITOR_ROLES
from metrics.summaries.models import Profile, Summary
from metrics.summaries.views import citations, manage, profiles, results
from mtifl_eval.accounts.renaming import build_rename_view

rename_summary = build_rename_view(Summary, "summary", *EDITOR_ROLES)
rename_profile = build_rename_view(Profile, "summary", *EDITOR_ROLES)

summary_patterns = [
    path("summary/", results.show_default_summary, name="default"),
    path("summaries/new/", manage.edit_summary, name="new"),
    path("summaries/<int:pk>/", results.show_summary, name="detail"),
    path("summaries/<int:pk>/edit/", manage.edit_summary, name="edit"),
    path("summaries/<int:pk>/rename/", rename_summary, name="rename"),
    path("summaries/<int:pk>/change/", manage.handle_summary_action, name="change"),
    path("summaries/<int:pk>/headings/", results.list_headings, name="headings"),
    path("summaries/<int:pk>/journals/", results.list_journals, name="journals"),
    path("summaries/<int:pk>/journals/<int:journal_id>/", results.show_journal, name="journal"),
    path("summaries/<int:pk>/citations/", citations.list_citations, name="citations"),
]
profile_patterns = [
    path("", manage.list_summaries, name="list"),
    path("new/", profiles.create_profile, name="new"),
    path("<int:pk>/", profiles.show_profile, name="detail"),
    path("<int:pk>/rename/", rename_profile, name="rename"),
    path("<int:pk>/change/", profiles.handle_profile_action, name="change"),
    path("<int:pk>/journals/<int:journal_id>/", profiles.show_journal, name="journal"),
    path("<int:pk>/journals/<int:journal_id>/articles/", profiles.list_articles, name="articles"),
]
urlpatterns = [
    path("", include((summary_patterns, "summaries"))),
    path("profiles/", include((profile_patterns, "profiles"))),
]
