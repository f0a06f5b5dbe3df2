"""Generated sequences of actions on overlapping reviews, checked against a model of the answers."""

from collections import defaultdict
from contextlib import suppress

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from mtifl_eval.citations.blind import get_hidden_pmids, list_blind_work
from mtifl_eval.citations.formats.records import Heading
from mtifl_eval.core.errors import UserError
from surveys.review import actions, assigning, blinding, judging
from surveys.review.models import Judgement, Review, ReviewAssignment, Settlement
from surveys.review.ordering import Stamp
from surveys.review.queries import list_queued_work
from surveys.review.terms import GradingDesign, ScreeningSubject, TermSide
from surveys.review.verdicts import TermAnswer
from tests.review import cases

INDEXES = st.integers(0, 59)
ASTHMA = Heading(name="Asthma")
ASTHMA_ID = "D001249"
SCREENING_SUBJECT = ScreeningSubject.from_heading(ASTHMA, TermSide.CARRIED)
SCREENING_CODES = {
    "right": "yes",
    "too_broad": "no",
    "wrong_sense": "no:sense",
    "too_narrow": "unsure",
}
GRADE_CODES = {"right": "3", "too_broad": "1", "wrong_sense": "0", "too_narrow": "2"}


def create_blind_review(kind, **fields):
    if kind == "grading":  # the one term to grade is Asthma
        return actions.create_grading(design=GradingDesign(("Model",), None, False), **fields)
    if kind == "screening":
        return actions.create_screening(subject=SCREENING_SUBJECT, error_codes=["Sense"], **fields)
    return cases.create_heading_audit(**fields)


def translate_reason(review, reason):
    codes = {"screening": SCREENING_CODES, "grading": GRADE_CODES}.get(review.kind, {})
    return codes.get(reason, reason)


def pick_row(rows, index):
    rows = list(rows)
    return rows[index % len(rows)] if rows else None


class ReviewMachine(RuleBasedStateMachine):
    def __init__(self, head, clients, pairs, references, kind):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.head, self.clients, self.users, self.pairs = head, clients, list(clients), pairs
        finals = [final for _, final in pairs]
        self.references = references
        ids = references if kind == "grading" else finals
        self.named_audit = create_blind_review(
            kind, name="Named", term_set_ids=ids[:1], reviewers=self.users
        )
        create_blind_review(kind, name="Shared", term_set_ids=ids[:3])
        actions.enqueue_citations({(None, final): "Rated badly" for final in finals[2:5]})
        self.answers = {}  # (time, reason) of the newest accepted answer, by assignment id
        self.settlement = None  # (time, reason)
        self.submitted_ids, self.known_ids, self.exposed_ids = set(), set(), set()
        self.shown_pmids = defaultdict(set)
        self.grading_pmids = defaultdict(set)  # shown by a grading, which allows a later one
        self.sourced_pmids = defaultdict(set)  # whose pooled term was shown with its source
        self.change_count = 0

    def teardown(self):
        try:
            for user, client in self.clients.items():
                for work in list_blind_work(user):
                    client.post(work.url, {"confirm": "on"})
                assert list_blind_work(user) == []
        finally:
            transaction.savepoint_rollback(self.savepoint)

    def pick_review(self, index, **filters):
        return pick_row(Review.objects.filter(**filters).order_by("pk"), index)

    def pick_assignment(self, index):
        audited = ReviewAssignment.objects.exclude(review__kind="analysis")
        return pick_row(audited.order_by("review", "reviewer", "item__citation"), index)

    def create_stamp(self, seconds):
        """Return a stamp with a unique time that is independent of the order of the calls."""
        self.change_count += 1
        return Stamp(time := seconds + self.change_count / 1000, time)

    def run_without_unblinding(self, user, action):
        """Return whether `action` was accepted. It must not change what is hidden from `user`."""
        hidden = get_hidden_pmids(user)
        try:
            action()
        except UserError:
            return False
        finally:
            assert get_hidden_pmids(user) == hidden
        return True

    @rule(user_index=INDEXES, index=INDEXES)
    def claim_citation(self, user_index, index):
        user, review = pick_row(self.users, user_index), self.pick_review(index, shared=True)
        url = f"/review/{review.pk}/take/"
        self.run_without_unblinding(user, lambda: self.clients[user].post(url))

    @rule(user_index=INDEXES, index=INDEXES)
    def release_citation(self, user_index, index):
        user, review = pick_row(self.users, user_index), self.pick_review(index, shared=True)
        url = f"/review/{review.pk}/put-back/"
        self.run_without_unblinding(user, lambda: self.clients[user].post(url))

    @rule(
        index=INDEXES,
        reason=st.sampled_from(["right", "too_broad", "wrong_sense"]),
        seconds=INDEXES,
        submit=st.booleans(),
    )
    def save_answer(self, index, reason, seconds, submit):
        assignment, stamp = self.pick_assignment(index), self.create_stamp(seconds)
        reason = translate_reason(assignment.review, reason)
        term_index = [term.id for term in assignment.item.terms].index(ASTHMA_ID)
        change_set = judging.ChangeSet({term_index: TermAnswer(reason)}, submit=submit, stamp=stamp)
        previous = self.answers.get(assignment.pk, (-1, ""))
        if self.run_without_unblinding(
            assignment.reviewer,
            lambda: judging.save_changes(pk=assignment.pk, change_set=change_set),
        ):
            self.answers[assignment.pk] = max(previous, (stamp.latest, reason))
            assert self.answers[assignment.pk][1] == reason
            assert assignment.pk not in self.exposed_ids or reason == previous[1]
            self.submitted_ids |= {assignment.pk} if submit else set()

    @rule(index=INDEXES, seconds=INDEXES)
    def clear_answer(self, index, seconds):
        self.save_answer(index, "", seconds, submit=False)

    @rule(index=INDEXES, reason=st.sampled_from(["too_narrow", ""]), lifts_blind=st.booleans())
    def edit_submitted_answer(self, index, reason, lifts_blind):
        self.save_answer(index, "right", 60, submit=True)
        if lifts_blind:
            assignment = self.pick_assignment(index)
            self.unblind_reviewer(assignment.reviewer, assignment.review, includes_queued=False)
            self.check_audits_are_blind()
        self.save_answer(index, reason, 60, submit=False)

    @rule(index=INDEXES)
    def submit_assignment(self, index):
        assignment, change_set = self.pick_assignment(index), judging.ChangeSet(submit=True)
        if self.run_without_unblinding(
            assignment.reviewer,
            lambda: judging.save_changes(pk=assignment.pk, change_set=change_set),
        ):
            self.submitted_ids.add(assignment.pk)

    @rule(seconds=INDEXES)
    def submit_different_answers(self, seconds):
        for index, reason in enumerate(["right", "too_broad"]):
            self.save_answer(index, reason, seconds, submit=True)

    @rule(reason=st.sampled_from(["right", "too_narrow", ""]), seconds=INDEXES)
    def settle_term(self, reason, seconds):
        item, stamp = self.named_audit.items.get(), self.create_stamp(seconds)
        reason = translate_reason(self.named_audit, reason)
        with suppress(UserError):
            answers = {ASTHMA_ID: TermAnswer(reason)}
            judging.settle_terms(item=item, settled_by=self.head, answers=answers, stamp=stamp)
            self.settlement = max(self.settlement or (-1, ""), (stamp.latest, reason))
            assert self.settlement[1] == reason

    @rule(user_index=INDEXES, index=INDEXES)
    def add_reviewer(self, user_index, index):
        user, review = pick_row(self.users, user_index), self.pick_review(index, shared=False)
        with suppress(UserError):
            assigning.add_reviewer(review=review, reviewer=user, actor=self.head)

    @rule(user_index=INDEXES, index=INDEXES)
    def withdraw_reviewer(self, user_index, index):
        user, review = pick_row(self.users, user_index), self.pick_review(index)
        self.run_without_unblinding(
            user, lambda: assigning.withdraw_reviewer(review=review, reviewer=user, actor=self.head)
        )

    @rule(index=INDEXES)
    def close_or_reopen(self, index):
        review = self.pick_review(index, standing=False)
        actions.set_closed(review=review, closed=not review.closed_at, actor=self.head)

    @rule(user_index=INDEXES, index=INDEXES, includes_queued=st.booleans())
    def unblind_any_reviewer(self, user_index, index, includes_queued):
        self.unblind_reviewer(
            pick_row(self.users, user_index), self.pick_review(index), includes_queued
        )

    def unblind_reviewer(self, user, review, includes_queued):
        blinding.unblind_reviewer(review=review, user=user, includes_queued=includes_queued)
        own = review.items.filter(assignments__reviewer=user)
        shown = own if review.standing else review.items
        self.record_shown(user, review, set(shown.values_list("citation", flat=True)))

    def record_shown(self, user, review, pmids):
        (self.grading_pmids if review.is_grading else self.shown_pmids)[user.pk] |= pmids

    @rule(
        user_index=INDEXES,
        index=INDEXES,
        kind=st.sampled_from(["analysis", "heading", "screening", "grading"]),
    )
    def create_review(self, user_index, index, kind):
        pair, reviewers = pick_row(self.pairs, index), [pick_row(self.users, user_index)]
        with suppress(UserError):
            if kind != "analysis":
                ids = [pick_row(self.references, index) if kind == "grading" else pair[1]]
                create_blind_review(kind, name="New", term_set_ids=ids, reviewers=reviewers)
            else:
                actions.create_analysis(name="New", pairs=[pair], reviewers=reviewers)

    @rule(user_index=INDEXES, index=INDEXES, path=st.sampled_from(["", "settle/", "unblind/"]))
    def visit_pages(self, user_index, index, path):
        user, review = pick_row(self.users, user_index), self.pick_review(index)
        urls = [f"/reviews/{review.pk}/{path}", f"/review/{review.pk}/1/"]
        with CaptureQueriesContext(connection) as queries:
            text = "".join(self.clients[user].get(url).text for url in urls)
        assert all(query["sql"].startswith("SELECT") for query in queries)
        shown = {pmid for pmid in range(cases.PMID, cases.PMID + 6) if str(pmid) in text}
        assert shown.isdisjoint(get_hidden_pmids(user))
        self.record_shown(user, review, shown)

    @rule(user_index=INDEXES, index=INDEXES)
    def list_term_sources(self, user_index, index):
        if review := self.pick_review(index, kind="grading"):
            user = pick_row(self.users, user_index)
            text = self.clients[user].get(f"/reviews/{review.pk}/citations/").text
            shown = {pmid for pmid in range(cases.PMID, cases.PMID + 6) if str(pmid) in text}
            assert shown.isdisjoint(get_hidden_pmids(user))
            self.sourced_pmids[user.pk] |= shown

    @invariant()
    def check_audits_are_blind(self):
        hidden = {user.pk: get_hidden_pmids(user) for user in self.users}
        blinded_ids = {user.pk for user in self.users if list_blind_work(user)}
        for user in self.users:  # a hidden PMID always closes the routes outside the allowlist
            assert not hidden[user.pk] or user.pk in blinded_ids or list_queued_work(user)
        rows = ReviewAssignment.objects.exclude(review__kind="analysis").values_list(
            "pk", "reviewer", "item__citation", "submitted_at", "withdrawn", "review__kind"
        )
        for pk, user_id, pmid, submitted_at, withdrawn, kind in rows:
            if pk not in self.known_ids:
                assert pmid not in self.sourced_pmids[user_id]
                assert kind == "grading" or pmid not in self.grading_pmids[user_id]
                assert pmid not in self.shown_pmids[user_id]
                self.known_ids.add(pk)
            if pmid not in hidden[user_id] or user_id not in blinded_ids:
                self.exposed_ids.add(pk)
            assert pk not in self.exposed_ids or submitted_at or withdrawn

    @invariant()
    def check_accepted_answers_are_stored(self):
        expected = {pk: reason for pk, (_, reason) in self.answers.items() if reason}
        submitted = ReviewAssignment.objects.filter_submitted()
        settled = [self.settlement[1]] if self.settlement and self.settlement[1] else []

        assert dict(Judgement.objects.values_list("assignment", "reason")) == expected
        assert set(submitted.values_list("pk", flat=True)) == self.submitted_ids
        assert list(Settlement.objects.values_list("reason", flat=True)) == settled
        one_answer = submitted.filter(review__kind__in=["heading", "screening", "grading"])
        assert not one_answer.filter(judgements=None).exists()
        shared = list(submitted.filter(review__shared=True).values_list("item", flat=True))
        assert len(shared) == len(set(shared))


@pytest.mark.database_independent
@pytest.mark.parametrize("kind", ["heading", "screening", "grading"])
def test_any_sequence_keeps_the_blind_and_the_answers(kind, head, senior, colleague, make_client):
    clients, pairs = {user: make_client(user) for user in (senior, colleague)}, cases.store_pairs(6)
    cases.store_system("Model", ["Asthma"], 6)
    records = [cases.make_record(number, ["Humans"]) for number in range(6)]
    references = cases.store_records(records, "Reference")
    run_state_machine_as_test(
        lambda: ReviewMachine(head, clients, pairs, references, kind),
        settings=settings(max_examples=4, stateful_step_count=25),
    )
