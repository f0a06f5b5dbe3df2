from django.urls import path

from surveys.work import views

app_name = "work"
urlpatterns = [path("work/", views.show_work, name="index")]
