from django.urls import path

from mtifl_eval.accounts.models import Role
from mtifl_eval.accounts.renaming import build_rename_view
from surveys.sampling import views
from surveys.sampling.models import Sample

app_name = "sampling"
urlpatterns = [
    path("samples/", views.list_samples, name="list"),
    path("samples/new/", views.create_sample, name="new"),
    path("samples/<int:pk>/", views.show_sample, name="detail"),
    path("samples/<int:pk>/rename/", build_rename_view(Sample, "sample", Role.HEAD), name="rename"),
    path("samples/<int:pk>/delete/", views.delete_sample, name="delete"),
]
