from django.urls import include, path

from metrics.api import views
from metrics.api.endpoints import api
from mtifl_eval.accounts.access import allow_anonymous

patterns, application, namespace = api.urls
# Endpoints authenticate by token instead of by session, and `Bearer` checks their roles.
for pattern in patterns:
    allow_anonymous(pattern.callback)  # type: ignore[type-var]

pages = [
    path("", views.show_api_page, name="index"),
    path("tokens/<int:pk>/rename/", views.rename_token, name="rename"),
    path("tokens/<int:pk>/revoke/", views.revoke_token, name="revoke"),
]
urlpatterns = [
    path("api/", include((pages, "api"))),
    path("api/v1/", (patterns, application, namespace)),
]
