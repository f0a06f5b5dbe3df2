from django.urls import path

from mtifl_eval.pubmed import views

app_name = "pubmed"
urlpatterns = [
    path("pubmed/", views.show_index, name="index"),
    path("pubmed/query/", views.fetch_by_query, name="by_query"),
    path("pubmed/pmids/", views.fetch_by_pmids, name="by_pmids"),
    path("pubmed/<int:pk>/", views.show_fetch, name="fetch"),
    path("pubmed/saved/<int:pk>/run/", views.run_query, name="run_query"),
    path("pubmed/saved/<int:pk>/pause/", views.pause_query, name="pause_query"),
    path("pubmed/saved/<int:pk>/rename/", views.rename_query, name="rename_query"),
    path("pubmed/saved/<int:pk>/delete/", views.delete_query, name="delete_query"),
]
