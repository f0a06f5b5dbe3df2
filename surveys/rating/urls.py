from django.urls import path

from surveys.rating.views import rate, setup, studies

app_name = "rating"
urlpatterns = [
    path("rate/answer/", rate.submit_answer, name="answer"),
    path("rate/", rate.show_next_citation, name="next"),
    path("rate/<uuid:key>/", rate.show_assignment, name="rate"),
    path("rate/<uuid:key>/back/", rate.show_previous_assignment, name="back"),
    path("rate/answers/<int:pk>/", rate.list_answers, name="answers"),
    path("rate/answers/<int:pk>/hand-in/", rate.finalize_answers, name="hand_in"),
    path("studies/", studies.list_studies, name="studies"),
    path("studies/plan/", setup.show_planner, name="plan"),
    path("studies/new/", setup.edit_draft, name="new"),
    path("studies/journal-counts/", setup.count_journal_citations, name="journal_counts"),
    path("studies/<int:pk>/", studies.show_study, name="study"),
    path("studies/<int:pk>/edit/", setup.edit_draft, name="edit"),
    path("studies/<int:pk>/rename/", studies.rename_study, name="rename"),
    path("studies/<int:pk>/delete/", setup.delete_draft, name="delete"),
    path("studies/<int:pk>/detail/", setup.set_detail, name="set_detail"),
    path("studies/<int:pk>/cut/", setup.set_truncation, name="set_truncation"),
    path("studies/<int:pk>/preview/", setup.show_preview, name="preview"),
    path("studies/<int:pk>/practice/", setup.add_practice, name="add_practice"),
    path("studies/<int:pk>/changes/", studies.list_changed_answers, name="changes"),
    path("studies/<int:pk>/due/", studies.set_due_date, name="set_due"),
    path("studies/<int:pk>/raters/", studies.add_rater, name="add_rater"),
    path("studies/<int:pk>/raters/<int:person>/withdraw/", studies.withdraw_rater, name="withdraw"),
    *(
        path(f"studies/<int:pk>/{n}/", studies.run_study_action, {"name": n}, name=n)
        for n in studies.STUDY_ACTIONS
    ),
]
