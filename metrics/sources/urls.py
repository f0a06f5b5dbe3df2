from django.urls import path

from metrics.sources.renaming import rename_model_sources, rename_source
from metrics.suggestions.models import IndexingModel
from mtifl_eval.accounts.models import Role
from mtifl_eval.accounts.renaming import build_rename_view
from mtifl_eval.citations.models import Source

show_source_form = build_rename_view(
    Source, "source", Role.ADMIN, return_route="citations:batches", after_rename=rename_source
)
show_model_form = build_rename_view(
    IndexingModel, "model", Role.ADMIN, after_rename=rename_model_sources
)

app_name = "sources"
urlpatterns = [
    path("sources/<int:pk>/rename/", show_source_form, name="rename"),
    path("models/<int:pk>/rename/", show_model_form, name="rename_model"),
]
