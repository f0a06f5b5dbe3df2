from django.urls import path

from metrics.site_search import views

app_name = "site_search"
urlpatterns = [
    path("search/", views.show_results, name="results"),
    path("search/suggestions/", views.show_suggestions, name="suggestions"),
]
