from django.urls import path

from mtifl_eval.manual import views

app_name = "manual"
urlpatterns = [
    path("manual/", views.show_contents, name="contents"),
    path("manual/images/<path:name>", views.send_image, name="image"),
    path("manual/<path:name>/", views.show_page, name="page"),
]
