from django.urls import path

from metrics.comparisons.models import Comparison, SystemComparison
from metrics.comparisons.views import citations, manage, results, side_by_side
from metrics.comparisons.views.common import EDITOR_ROLES
from mtifl_eval.accounts.renaming import build_rename_view

app_name = "comparisons"
urlpatterns = [
    path("comparisons/", manage.list_comparisons, name="list"),
    path("comparisons/new/", manage.create_comparison, name="new"),
    path("comparisons/<int:pk>/", results.show_overview, name="detail"),
    path("comparisons/<int:pk>/change/", manage.handle_comparison_action, name="change"),
    path(
        "comparisons/<int:pk>/rename/",
        build_rename_view(Comparison, "comparison", *EDITOR_ROLES),
        name="rename",
    ),
    path("comparisons/<int:pk>/groups/", results.show_breakdown, name="breakdown"),
    path("comparisons/<int:pk>/group/", results.show_group, name="group"),
    path("comparisons/<int:pk>/why/", manage.redirect_to_tab, {"tab": "detail"}, name="reasons"),
    path("comparisons/<int:pk>/fixes/", results.show_errors, name="fixes"),
    path("comparisons/<int:pk>/levels/", results.show_levels, name="levels"),
    path(
        "comparisons/<int:pk>/builders/", manage.redirect_to_tab, {"tab": "levels"}, name="builders"
    ),
    path("comparisons/<int:pk>/unresolved/", results.show_unresolved, name="unresolved"),
    path("comparisons/<int:pk>/citations/", citations.list_citations, name="citations"),
    path("comparisons/<int:pk>/left-out/", citations.list_excluded_citations, name="left_out"),
    path("comparisons/<int:pk>/send/", citations.send_to_review, name="send"),
    path("comparisons/side-by-side/", side_by_side.create_system_comparison, name="new_lineup"),
    path("comparisons/side-by-side/<int:pk>/", side_by_side.show_system_comparison, name="lineup"),
    path(
        "comparisons/side-by-side/<int:pk>/change/",
        side_by_side.handle_system_comparison_action,
        name="change_lineup",
    ),
    path(
        "comparisons/side-by-side/<int:pk>/rename/",
        build_rename_view(SystemComparison, "side by side", *EDITOR_ROLES),
        name="rename_lineup",
    ),
]
