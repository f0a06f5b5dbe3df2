from django.urls import path

from metrics.monitoring import views

app_name = "monitoring"
urlpatterns = [
    path("overview/", views.show_overview, name="home"),
    path("overview/start/", views.submit_start_step, name="start"),
    path("overview/report/", views.show_period_report, name="report"),
    path("overview/journals/<int:pk>/", views.show_journal, name="journal"),
    path("overview/flags/", views.list_flags, name="flags"),
    path("overview/flags/<int:pk>/", views.show_flag, name="flag"),
    path("overview/flags/<int:pk>/acknowledge/", views.acknowledge_flag, name="acknowledge"),
    path("overview/flags/<int:pk>/review/", views.send_to_review, name="review"),
    path("overview/survey/", views.show_survey, name="survey"),
    path("overview/settings/", views.edit_settings, name="settings"),
]
