"""Pages must not reveal hidden PMIDs, methods or other reviewers' answers that the data holds."""

import re

import pytest
from django.urls import reverse

from mtifl_eval.accounts.models import AuditEvent, Role
from mtifl_eval.citations.blind import exclude_hidden, get_hidden_pmids, list_blind_work
from surveys.rating import lifecycle
from surveys.review import actions, assigning
from surveys.review.models import Review, ReviewItem
from surveys.sampling.actions import record_sample_view, save_sample
from tests.review import cases
from tests.review.cases import (
    ANSWERS,
    PMID,
    fetch_screen,
    get_unblind_url,
    list_assignments,
    make_analysis,
    make_audit,
    make_record,
    post_unblind,
    save_answers,
)
from tests.support.errors import expect_user_error

RESULT_URL_NAMES = ["review", "citations", "agreement", "csv"]
ACCEPT_JSON = {"headers": {"Accept": "application/json"}}


def fetch_results(client, review):
    pages = [client.get(reverse(f"findings:{name}", args=[review.pk])) for name in RESULT_URL_NAMES]
    return "".join(page.getvalue().decode() for page in pages)


def test_an_auditor_learns_the_pmid_only_on_lifting_the_blind(make_client, senior):
    dated = make_record(0, method="Automated", abstract="It works. © 2023 Invented Lung J.")
    review = make_audit(
        [senior], [dated, make_record(1, method="Manual")], scope="MEDLINE, Automated"
    )
    assignment, other = list_assignments(review, senior)
    client = make_client(senior)
    html = fetch_screen(client, assignment) + fetch_results(client, assignment.review)
    html += client.get("/work/").text + client.get("/reviews/").text

    assert "Salbutamol" in html
    for secret in (PMID, PMID + 1, "Automated", "Manual", "Invented Lung J", "2023", "MEDLINE"):
        assert str(secret) not in cases.remove_manual_link(html)
    assert get_hidden_pmids(senior) == {PMID, PMID + 1}

    next_page = client.post(assignment.get_absolute_url(), {"submit": "on"}, **ACCEPT_JSON).json()[
        "next"
    ]
    assert next_page.startswith(other.get_absolute_url())
    save_answers(assignment, ["too_broad"])
    save_answers(other)
    html = (
        client.get(next_page).text
        + fetch_screen(client, assignment)
        + fetch_results(client, review)
    )
    assert str(PMID) not in html + client.post(get_unblind_url(review)).text
    assert get_hidden_pmids(senior) == {PMID, PMID + 1}

    post_unblind(client, review)
    assert f"pubmed.ncbi.nlm.nih.gov/{PMID}/" in fetch_screen(client, assignment)
    assert "Automated" in fetch_results(client, review)
    assert AuditEvent.objects.filter(action="review.unblinded", actor=senior).count() == 1
    with expect_user_error("answers_read_only"):
        save_answers(assignment, ["right"])


def test_neither_the_order_of_terms_nor_an_old_name_shows(make_client, senior):
    records = [
        make_record(0, ["Humans", "Salbutamol", "Asthma"]),
        make_record(1, ["Asthma", "Albuterol", "Humans"]),
    ]
    pages = [
        fetch_screen(make_client(senior), assignment)
        for assignment in list_assignments(make_audit([senior], records), senior)
    ]

    for page in pages:
        assert re.findall(r'data-name="(\w+)"', page) == ["Albuterol", "Asthma", "Humans"]


def test_an_audit_hides_star_positions_and_funding_types(senior):
    funded = ("Review", "Research Support, U.S. Gov't, P.H.S.")
    human = make_record(0, ["Asthma/*drug therapy"], method="Manual", publication_types=funded)
    machine = make_record(
        1, ["*Asthma/drug therapy"], method="Automated", publication_types=("Review",)
    )
    review = make_audit([senior], [human, machine])
    ids = review.items.values_list("final", flat=True)
    of_one = cases.create_heading_audit(ids, name="One")

    for first, second in (review.items.all(), of_one.items.all()):
        assert first.terms == second.terms
        assert (first.terms[0].major, first.terms[0].subheadings) == (True, "/drug therapy")


def search_automated(client):
    """Return the PMIDs that a search for the method Automated lists."""
    page = client.get("/citations/", {"method": "Automated"}).text
    return {int(pmid) for pmid in re.findall(r"/citations/(\d+)/", page)}


@pytest.mark.parametrize("is_standing", [False, True])
def test_claiming_a_citation_does_not_change_a_search(make_client, senior, is_standing):
    ids = cases.store_records([make_record(n, method="Automated") for n in range(4)])
    if is_standing:
        actions.enqueue_citations({(None, id): "Rated badly" for id in ids[:2]})
    else:
        actions.create_audit(name="Shared", term_set_ids=ids[:2])
    client, review, searches = make_client(senior), Review.objects.get(), []
    for action in ("take", "put_back", "take"):
        searches.append(search_automated(client))
        client.post(reverse(f"review:{action}", args=[review.pk]))
    save_answers(review.assignments.filter_pending().get())

    assert [*searches, search_automated(client)] == [{PMID + 2, PMID + 3}] * 4
    assert review.assignments.count() == 2  # a released item is claimed last


def test_a_shared_audit_closes_the_site_until_it_is_done_or_declined(
    make_client, senior, colleague, make_user
):
    review, other_senior = make_audit([]), make_user("bystander", Role.SENIOR)
    [assignment] = list_blind_work(senior)
    assert (
        assignment.status == "You have submitted 0 citations. 2 are waiting for any senior indexer."
    )
    assert "Take the next" in make_client(senior).get(assignment.url).text

    post_unblind(make_client(senior), review)
    assert (list_blind_work(senior), get_hidden_pmids(senior)) == ([], set())
    assert assigning.claim_citation(review=review, reviewer=senior) is None
    while assignment := assigning.claim_citation(review=review, reviewer=colleague):
        assert list_blind_work(other_senior)
        save_answers(assignment)
    assert list_blind_work(other_senior) == []


def test_the_standing_queue_closes_the_site_only_between_claim_and_unblinding(make_client, senior):
    ids = cases.store_records([make_record(n) for n in range(4)])
    actions.enqueue_citations({(None, id): "Rated badly" for id in ids})
    client, queue, taken = make_client(senior), Review.objects.get(), set()
    for submits in (True, False):
        assert client.get("/comparisons/").status_code == 200
        assignment = assigning.claim_citation(review=queue, reviewer=senior)
        if submits:
            reply = client.post(assignment.get_absolute_url(), {"submit": "on"}, **ACCEPT_JSON)
            assert "/done/" in reply.json()["next"]
        assert client.get("/comparisons/").status_code == 409
        post_unblind(client, queue)
        taken.add(assignment.item.citation_id)
        assert get_hidden_pmids(senior) == set(range(PMID, PMID + 4)) - taken
    assert len(taken) == 2

    post_unblind(client, queue, includes_queued="on")
    assert get_hidden_pmids(senior) == set()
    assert assigning.claim_citation(review=queue, reviewer=senior) is None


@pytest.mark.parametrize(("action", "reverse_action"), [("withdraw", "add"), ("close", "reopen")])
def test_an_auditor_whose_work_is_suspended_stays_blind(
    make_client, senior, head, action, reverse_action
):
    review, client = make_audit([senior]), make_client(senior)

    def post_action(action):
        fields = {"action": action, "reviewer": senior.pk}
        make_client(head).post(reverse("review:manage", args=[review.pk]), fields)

    post_action(action)
    assert search_automated(client) == set()
    assert get_unblind_url(review) in client.get("/work/").text
    post_action(reverse_action)
    assert review.assignments.filter_pending().count() == 2

    post_action(action)
    post_unblind(client, review)
    assert search_automated(client) == {PMID}
    post_action(reverse_action)
    assert review.assignments.filter_pending().count() == 0


def test_only_confirmed_access_to_results_excludes_a_second_reviewer(
    make_client, senior, colleague, head
):
    review, client = make_analysis([colleague], count=1), make_client(senior)
    save_answers(list_assignments(review, colleague)[0], ANSWERS)
    assert "Too broad" not in fetch_results(client, review)
    assert not review.seen_by.exists()
    post_unblind(client, review)

    assert "Too broad" in fetch_results(client, review)
    with expect_user_error("reviewer_saw_results"):
        assigning.add_reviewer(review=review, reviewer=senior, actor=head)


@pytest.mark.parametrize("shown_in", ["analysis", "audit", "sample"])
def test_a_citation_that_was_shown_is_not_assigned_in_an_audit(make_client, senior, head, shown_in):
    (first, final), _ = cases.store_pairs(2)
    if shown_in == "analysis":
        actions.create_analysis(name="Earlier", pairs=[(first, final)], reviewers=[senior])
    elif shown_in == "audit":
        post_unblind(
            make_client(senior), actions.create_audit(name="Earlier", term_set_ids=[final])
        )
    else:
        record_sample_view(
            save_sample(name="Earlier", pmids=[PMID], description="", seed=1), senior
        )
    fields = {"name": "New", "final-source": "MEDLINE", "error_codes": "Bad", "size": 2}
    page = make_client(head).post(
        "/reviews/new/audit/", fields | {"reviewers": senior.pk}, follow=True
    )
    shared = actions.create_audit(name="Shared", term_set_ids=[final])

    assert "senior has already been shown 1 of these citations" in page.text
    assert [each.item.citation_id for each in list_assignments(page.context["review"], senior)] == [
        PMID + 1
    ]
    assert assigning.claim_citation(review=shared, reviewer=senior) is None
    with expect_user_error("all_citations_disclosed"):
        actions.create_audit(name="Again", term_set_ids=[final], reviewers=[senior])


def test_a_head_who_audits_sees_neither_name_nor_scope_nor_another_draw(make_client, make_user):
    senior_head = make_user("both", Role.SENIOR, Role.HEAD)
    review, client = make_audit([senior_head], scope="MEDLINE, Automated"), make_client(senior_head)
    manage_url = reverse("review:manage", args=[review.pk])
    client.post(manage_url, {"action": "save", "error_codes": "Bad"})
    probe = {"name": "Probe", "pmids": PMID, "final-methods": "Automated", "error_codes": "Bad"}

    for url in (manage_url, "/reviews/", get_unblind_url(review)):
        assert "Automated" not in client.get(url).text
    assert client.post("/reviews/new/audit/", probe).status_code == 409
    assert list(Review.objects.values_list("name", "error_codes")) == [
        ("Automated or not", ["Bad"])
    ]


def test_results_say_that_the_reviewer_chose_the_method(make_client, make_user):
    cases.store_records([make_record(0, method="Automated")])
    senior_head = make_user("both", Role.SENIOR, Role.HEAD)
    fields = {"name": "Own", "size": 1, "final-methods": "Automated", "error_codes": "Bad"}
    make_client(senior_head).post("/reviews/new/audit/", fields | {"reviewers": senior_head.pk})
    post_unblind(make_client(senior_head), review := Review.objects.get())

    assert "both chose the indexing method" in fetch_results(make_client(senior_head), review)


def test_an_analysis_does_not_wait_for_the_standing_audit_queue(senior, colleague):
    review = make_analysis([], count=1)
    actions.enqueue_citations({(None, review.items.get().final_id): "Rated badly"})
    queue = Review.objects.get(standing=True)

    assert assigning.claim_citation(review=review, reviewer=senior)
    assert assigning.claim_citation(review=queue, reviewer=senior) is None
    assert assigning.claim_citation(review=queue, reviewer=colleague)


def test_sqlite_can_parse_the_hidden_pmids_inside_nested_subqueries(senior):
    rows = exclude_hidden(make_audit([senior]).items.all(), senior, "citation_id")
    for _ in range(3):
        rows = ReviewItem.objects.filter(review__standing=False, pk__in=rows.values("pk"))

    assert rows.count() == 0


def test_a_second_audit_keeps_the_pmid_hidden(make_client, senior):
    review = make_audit([senior])
    ids = review.items.values_list("final", flat=True)
    actions.create_audit(name="Again", term_set_ids=ids, reviewers=[senior])
    assignment = list_assignments(review, senior)[0]
    save_answers(assignment)
    post_unblind(make_client(senior), review)

    assert str(PMID) not in fetch_screen(make_client(senior), assignment)


def test_a_senior_is_not_shown_a_citation_that_they_have_yet_to_rate(
    make_client, senior, colleague
):
    review = make_analysis([senior, colleague])
    rated, free = list_assignments(review, senior)
    actions.enqueue_citations({(None, rated.item.final_id): "Rated badly"})
    lifecycle.open_round(
        name="Round", term_set_ids=[rated.item.final_id], probabilities=[1.0], raters=[senior],
        raters_per_item=1, seed=1, due=None,
    )  # fmt: skip
    client = make_client(senior)
    next_page = client.post(
        free.get_absolute_url(), {"submit": "on", **build_fields(ANSWERS)}, **ACCEPT_JSON
    )

    assert "/done/" in next_page.json()["next"]
    assert "trial A" not in fetch_screen(client, rated)
    assert "trial A" in fetch_screen(make_client(colleague), list_assignments(review, colleague)[0])
    queue = type(review).objects.get(standing=True)
    assert assigning.claim_citation(review=queue, reviewer=senior) is None


def build_fields(codes):
    return {f"reason:{index}": code for index, code in enumerate(codes)}


def test_results_leave_out_citations_that_their_reader_has_yet_to_audit(
    make_client, senior, colleague
):
    review = make_analysis([])
    while assignment := assigning.claim_citation(review=review, reviewer=colleague):
        save_answers(assignment, ANSWERS)
    queued = cases.store_records([make_record(0, ["Cough"])], "Other")
    actions.enqueue_citations({(None, queued[0]): "Rated badly"})
    html = fetch_results(make_client(senior), review)

    assert str(PMID + 1) in html
    assert str(PMID) not in html
    assert "trial A" not in html


def test_other_reviewers_answers_are_hidden_even_from_a_head(make_client, make_user, colleague):
    senior_head = make_user("both", Role.SENIOR, Role.HEAD)
    review = make_analysis([senior_head, colleague], count=1)
    save_answers(
        list_assignments(review, colleague)[0], ["third_tier", *ANSWERS[1:]], note="Telltale"
    )
    [assignment], client = list_assignments(review, senior_head), make_client(senior_head)
    settle = reverse("review:settle", args=[review.pk, assignment.item_id])

    assert "Telltale" not in fetch_screen(client, assignment) + fetch_results(client, review)
    save_answers(assignment, ANSWERS)
    assert client.get(settle).url == get_unblind_url(review)
    save_answers(assignment, ["incorrect"])
    assert "Telltale" in client.get(post_unblind(client, review).url, follow=True).text
    with expect_user_error("answers_read_only"):
        save_answers(assignment, ["third_tier"])


def test_nobody_else_can_open_or_answer_an_assignment(make_client, senior, colleague):
    url = list_assignments(make_analysis([senior]), senior)[0].get_absolute_url()

    assert make_client(colleague).get(url).status_code == 404
    assert make_client(colleague).post(url, build_fields(ANSWERS)).status_code == 404
