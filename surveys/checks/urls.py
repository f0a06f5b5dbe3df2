from django.urls import path

from surveys.checks import views

app_name = "checks"
urlpatterns = [
    path("checks/", views.show_checks, name="index"),
    path("checks/rules/", views.manage_custom_rules, name="rules"),
    path("checks/rules/<int:pk>/rename/", views.rename_custom_rule, name="rename_rule"),
    path("checks/rules/<int:pk>/delete/", views.delete_custom_rule, name="delete_rule"),
]
