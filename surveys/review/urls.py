from django.urls import path

from surveys.review.views import creating, managing, reviewing

app_name = "review"
urlpatterns = [
    path("review/", reviewing.redirect_to_work, name="next"),
    path("review/<int:pk>/<int:position>/", reviewing.show_review_screen, name="citation"),
    path("review/<int:pk>/take/", reviewing.claim_citation, name="take"),
    path("review/<int:pk>/put-back/", reviewing.release_citation, name="put_back"),
    path("review/<int:pk>/done/", reviewing.show_completion, name="done"),
    path("reviews/", managing.list_reviews, name="list"),
    path(
        "reviews/new/analysis/", creating.create_review, {"kind": "analysis"}, name="new_analysis"
    ),
    path("reviews/new/audit/", creating.create_review, {"kind": "audit"}, name="new_audit"),
    path("reviews/new/heading/", creating.create_review, {"kind": "heading"}, name="new_heading"),
    path(
        "reviews/new/screening/",
        creating.create_review,
        {"kind": "screening"},
        name="new_screening",
    ),
    path("reviews/new/grading/", creating.create_grading, name="new_grading"),
    path("reviews/<int:pk>/manage/", managing.edit_review, name="manage"),
    path("reviews/<int:pk>/settle/", reviewing.redirect_to_first_difference, name="differences"),
    path("reviews/<int:pk>/settle/<int:item_id>/", reviewing.settle_differences, name="settle"),
]
