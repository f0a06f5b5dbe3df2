from django.urls import include, path

from mtifl_eval.citations.views import batches, choices, citations, previews

app_name = "citations"
urlpatterns = [
    path("batches/", batches.list_batches, name="batches"),
    path("batches/upload/", batches.upload_files, name="upload"),
    path("batches/template/", batches.download_template, name="template"),
    path("batches/<int:pk>/", batches.show_batch, name="batch"),
    path("batches/<int:pk>/confirm/", previews.submit_preview, name="confirm"),
    path("batches/<int:pk>/rename/", batches.rename_batch, name="rename"),
    path("batches/<int:pk>/cancel/", batches.cancel_batch, name="cancel"),
    path("batches/<int:pk>/remove/", batches.remove_batch, name="remove"),
    path("batches/files/<int:pk>/", batches.download_original, name="original"),
    path("citations/choices/", choices.list_choices, name="choices"),
    path("citations/", include("mtifl_eval.search.urls")),
    path("citations/<int:pmid>/", citations.show_citation, name="detail"),
]
