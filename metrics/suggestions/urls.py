from django.urls import path

from metrics.suggestions import views

app_name = "suggestions"
urlpatterns = [
    path("suggest/", views.suggest_for_text, name="try"),
    path("models/", views.list_models, name="models"),
    path("models/train/", views.train_model, name="train"),
    path("models/genes/", views.upload_gene_tables, name="genes"),
    path("models/genes/<int:pk>/remove/", views.remove_gene_tables, name="remove_genes"),
    path("models/<int:pk>/", views.show_model, name="model"),
    path("models/<int:pk>/delete/", views.delete_model, name="delete"),
    path("models/<int:pk>/run/", views.start_run, name="run"),
    path("models/<int:pk>/experiment/", views.start_experiment, name="new_experiment"),
    path("models/runs/<int:pk>/score/", views.score_run, name="score"),
    path("models/experiments/<int:pk>/", views.show_experiment, name="experiment"),
    path("models/experiments/<int:pk>/rename/", views.rename_experiment, name="rename_experiment"),
]
