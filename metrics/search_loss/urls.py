from django.urls import path

from metrics.search_loss import views
from metrics.search_loss.models import Analysis
from mtifl_eval.accounts.models import Role
from mtifl_eval.accounts.renaming import build_rename_view

app_name = "search_loss"
urlpatterns = [
    path("search-loss/", views.create_analysis, name="new"),
    path("search-loss/<int:pk>/", views.show_analysis, name="detail"),
    path("search-loss/<int:pk>/citations/", views.list_citations, name="citations"),
    path("search-loss/<int:pk>/delete/", views.delete_analysis, name="delete"),
    path(
        "search-loss/<int:pk>/rename/",
        # The name can hold a PMID that the blind hides.
        build_rename_view(Analysis, "analysis", Role.ADMIN, Role.HEAD, is_name_secret=True),
        name="rename",
    ),
]
