"""Finds citations, journals, headings, named things and pages for the site's search box.

A result is listed only if its page is open to the user now, by role and by the blind. Citations and
journals also exclude the hidden PMIDs, and studies and reviews match only their visible names.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.db.models import Exists, OuterRef, Q
from django.http import HttpRequest
from django.urls import resolve, reverse

from metrics.comparisons.models import Comparison, SystemComparison
from metrics.rating_results.models import RatingsUpload
from metrics.search_loss.models import Analysis
from metrics.suggestions.models import Experiment, IndexingModel
from metrics.summaries.models import Profile, Summary
from mtifl_eval.accounts.access import can_open_view, is_open_while_blind
from mtifl_eval.accounts.models import User
from mtifl_eval.citations import blind
from mtifl_eval.citations.formats.pmids import parse_pmids
from mtifl_eval.citations.models import Batch, Citation, Journal
from mtifl_eval.citations.queries import get_stored_citations
from mtifl_eval.citations.selection import Selection
from mtifl_eval.core.errors import UserError
from mtifl_eval.manual.pages import list_pages
from mtifl_eval.menu import SECTIONS, list_landing_pages
from mtifl_eval.mesh.queries import find_descriptors
from mtifl_eval.pubmed.models import SavedQuery
from mtifl_eval.search.links import build_search_url
from mtifl_eval.search.running import is_pmid_list, search_citations
from mtifl_eval.search.tree import normalize_value, tokenize_text
from surveys.rating.blinding import can_view_design
from surveys.rating.models import Study
from surveys.review.models import Review
from surveys.review.views.managing import get_review_link
from surveys.sampling.models import Sample

MAX_TEXT_LENGTH = 200
MIN_TEXT_LENGTH = 2
# A title word with at least this many characters also matches as a prefix, if it is the last.
_MIN_PREFIX_LENGTH = 4


class Result(NamedTuple):
    label: str
    url: str
    detail: str = ""


class ResultGroup(NamedTuple):
    key: str
    title: str
    total: int
    results: list[Result]
    all_url: str = ""  # of another page that lists the whole group
    note: str = ""


class SiteSearch:
    """One search of `text` for `user`. Each group has the results in the slice `rows`."""

    def __init__(self, text: str, user: User, rows: slice) -> None:
        self.text, self.user, self.rows = text, user, rows
        self.words = tokenize_text(text)
        self._is_open_by_route: dict[str, bool] = {}
        self.can_search_citations = self._can_open(reverse("citations:search"))

    def find_groups(self, key: str = "") -> list[ResultGroup]:
        """Return the groups that have a result or a note, or only the group `key`."""
        if len(self.text) < MIN_TEXT_LENGTH or not self.words:
            return []
        finders = {
            "pmids": self._find_pmids,
            "named": self._find_named_things,
            "journals": self._find_journals,
            "headings": self._find_headings,
            "titles": self._find_titles,
        }
        if not self.can_search_citations:
            finders = {"named": self._find_named_things}
        finders["pages"] = self._find_pages
        groups = [find() for name, find in finders.items() if key in ("", name)]
        return [group for group in groups if group.total or group.note]

    def _can_open(self, url: str) -> bool:
        request = HttpRequest()
        request.resolver_match = match = resolve(urlsplit(url).path)
        if match.view_name not in self._is_open_by_route:
            self._is_open_by_route[match.view_name] = can_open_view(self.user, match.func) and (
                is_open_while_blind(match.func) or not blind.find_blocking_work(request, self.user)
            )
        return self._is_open_by_route[match.view_name]

    def _is_match(self, *names: str) -> bool:
        """Return whether each word of the text starts a word of `names`."""
        text = " " + normalize_value(" ".join(names))
        return all(f" {word}" in text for word in self.words)

    def _build_group(self, key: str, title: str, results: Sequence[Result]) -> ResultGroup:
        return ResultGroup(key, title, len(results), list(results[self.rows]))

    def _get_visible_citations(self) -> Any:
        return blind.exclude_hidden(get_stored_citations(), self.user, "pmid")

    def _describe_citations(self, pmids: Iterable[int]) -> list[Result]:
        citations = self._get_visible_citations().filter(pk__in=list(pmids)).order_by("-pmid")
        return [
            Result(
                title or f"PMID {pmid}",
                Citation(pmid=pmid).get_absolute_url(),
                " · ".join(str(part) for part in (journal, year) if part),
            )
            for pmid, title, journal, year in citations.values_list(
                "pmid", "title", "journal__name", "year"
            )
        ]

    def _find_pmids(self) -> ResultGroup:
        pmids: Iterable[int] = ()
        with suppress(UserError):  # digits that are not PMIDs can still be title words
            pmids = parse_pmids(self.text) if is_pmid_list(self.text) else ()
        return self._build_group("pmids", "Citations by PMID", self._describe_citations(pmids))

    def _find_titles(self) -> ResultGroup:
        *words, last = self.words
        words.append(last + "*" * (len(last) >= _MIN_PREFIX_LENGTH))
        query = " AND ".join(f'"{word}"[ti]' for word in words)
        build_group = partial(ResultGroup, "titles", "Citations by title")
        try:
            result = search_citations(query, Selection(), user=self.user, syntax="pubmed")
            matches = result.require_matches()
        except UserError as error:
            return build_group(0, [], note=str(error))
        pmids = matches.list_pmids(0, self.rows.stop)[self.rows]
        note = "The search index is being updated." if result.is_behind else ""
        url = build_search_url(query, syntax="pubmed")
        return build_group(matches.count, self._describe_citations(pmids), url, note)

    def _find_journals(self) -> ResultGroup:
        # The database preselects by the words as typed, because it does not fold accents.
        typed_words = filter(str.isalnum, self.text.split())
        has_words = [Q(name__icontains=word) | Q(title__icontains=word) for word in typed_words]
        citations = self._get_visible_citations().filter(journal=OuterRef("pk"))
        journals = Journal.objects.filter(Q(*has_words) | Q(nlm_id=self.text), Exists(citations))
        rows = [
            (name, title, nlm_id)
            for name, title, nlm_id in journals.values_list("name", "title", "nlm_id")
            if nlm_id == self.text or self._is_match(name, title)
        ]
        rows.sort(key=lambda row: tokenize_text(row[0]) != self.words)
        results = [
            Result(name, build_search_url(journal=nlm_id or name), title)
            for name, title, nlm_id in rows[self.rows]
        ]
        return ResultGroup("journals", "Journals", len(rows), results)

    def _find_headings(self) -> ResultGroup:
        matches = find_descriptors(self.text, limit=None)
        results = [
            Result(each.name, build_search_url(heading=each.name), term * (term != each.name))
            for each, term in matches[self.rows]
        ]
        return ResultGroup("headings", "MeSH headings", len(matches), results)

    def _find_named_things(self) -> ResultGroup:
        results = [
            result
            for result in self._iter_named_things()
            if self._is_match(result.label) and self._can_open(result.url)
        ]
        return self._build_group("named", "Studies and other work", results)

    def _iter_named_things(self) -> Iterator[Result]:
        for study in Study.objects.only("name", "is_round", "round_number"):
            if self._is_match(study.name) or self._is_match(str(study)):
                shows_name = self._is_match(study.name) and can_view_design(study, self.user)
                label = study.name if shows_name else str(study)
                yield Result(label, study.get_absolute_url(), "Rating study")
        for review in Review.objects.order_by("-pk"):
            if self._is_match(review.name) or self._is_match(review.blind_name):
                yield Result(*get_review_link(review, self.user), "Review")
        deleted_states = [Batch.State.CANCELLED, Batch.State.REMOVED]
        rows_by_kind: dict[str, Any] = {
            "Comparison": Comparison.objects,
            "Side by side": SystemComparison.objects,
            "Summary": Summary.objects,
            "Summary by journal": Profile.objects,
            "Search loss": Analysis.objects,
            "Sample": Sample.objects,
            "Uploaded ratings": RatingsUpload.objects,
            "Batch": Batch.objects.exclude(state__in=deleted_states),
            "Saved query": SavedQuery.objects,
            "Model": IndexingModel.objects,
            "Experiment": Experiment.objects,
        }
        for kind, rows in rows_by_kind.items():
            for row in rows.only("name").order_by("-pk"):
                if self._is_match(name := row.name or str(row)):
                    yield Result(name, row.get_absolute_url(), kind)

    def _find_pages(self) -> ResultGroup:
        results = [
            Result(page.label, page.url, section)
            for section in SECTIONS
            for page in list_landing_pages(self.user, section)
            if self._is_match(page.label)
        ]
        results += [
            Result(heading.text, f"{page.url}#{heading.anchor}", f"User guide: {page.title}")
            for page in list_pages()
            for heading in page.headings
            if self._is_match(heading.text)
        ]
        return self._build_group("pages", "Pages and the manual", results)
