from django.urls import path

from metrics.rating_results import views

app_name = "results"
urlpatterns = [
    path("uploaded-ratings/", views.list_uploads, name="uploads"),
    path("uploaded-ratings/<int:pk>/remove/", views.remove_upload, name="remove_upload"),
    path("uploaded-ratings/<int:pk>/rename/", views.rename_upload, name="rename_upload"),
    path("studies/<int:pk>/results/ratings/", views.download_ratings, name="ratings"),
]
for kind, prefix in [
    ("study", "studies/<int:pk>/results/"),
    ("upload", "uploaded-ratings/<int:pk>/"),
]:
    urlpatterns.append(
        path(f"{prefix}report/", views.download_report, {"kind": kind}, name=f"{kind}_report")
    )
    for tab in views.TABS:
        route, name = (f"{prefix}{tab}/", f"{kind}_{tab}") if tab else (prefix, kind)
        urlpatterns.append(path(route, views.show_results, {"kind": kind, "tab": tab}, name=name))
