"""Follows every link of the demo, with hostile text in it, as people who hold several roles."""

import csv
import io
import re
import zipfile
from collections import defaultdict
from urllib.parse import urlsplit

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import models, transaction
from django.db.models.functions import Concat
from django.test import Client
from django.urls import resolve

from metrics.api import tokens
from mtifl_eval.accounts.actions import create_user
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.blind import get_hidden_pmids, is_blinded
from mtifl_eval.citations.formats.records import Heading, Terms
from mtifl_eval.citations.route_allowlist import ALLOWED_ROUTES
from mtifl_eval.citations.selection import Selection, select_term_sets
from mtifl_eval.demo import build, corpus
from mtifl_eval.reporting.charts import Chart
from mtifl_eval.search.index.updating import update_index
from surveys.rating.design import Design, save_draft
from surveys.rating.lifecycle import open_study
from surveys.rating.models import Study
from surveys.rating.raters import lift_blind
from surveys.review.actions import enqueue_citations
from surveys.review.models import Review
from tests.support.crawl import crawl_site, get_url_pattern
from tests.test_access import list_route_urls

pytestmark = [pytest.mark.django_db, pytest.mark.database_independent]
HOSTILE = "=1+1 <x-hostile a='\"'>"
PMID_OR_TITLE = re.compile(r"\b99000(\d{4})\b|Titled:(\d{4})")
FIRST_PMID = 990_000_000


@pytest.fixture(scope="module", autouse=True)
def demo(django_db_setup, django_db_blocker):
    write = corpus.Corpus.write

    def write_hostile_text(self):
        write(self)
        for record in self.medline:
            record.title = f"{HOSTILE} Titled:{record.pmid - FIRST_PMID:04} {record.title}"
            record.abstract += HOSTILE
            if record.journal != corpus.FAILING_JOURNAL:
                record.journal = f"{record.journal} {HOSTILE}"
        for record in self.first_line[::2]:
            record.terms = Terms((*record.terms.headings, Heading(name=HOSTILE, score=0.3)))

    with django_db_blocker.unblock(), transaction.atomic(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus.Corpus, "write", write_hostile_text)
        patch.setattr(Chart, "render_svg", lambda *_: "<svg/>")  # drawing is slow, and tested apart
        call_command("flush", interactive=False, verbosity=0)  # row ids then start at 1
        build.populate_database()
        make_names_hostile()
        update_index()  # which the scheduler does in a running demo
        yield
        transaction.set_rollback(True)


def make_names_hostile():
    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            typed = field.name in ("name", "comment", "note", "file_name")
            ours = model._meta.app_label != "auth" and model.__name__ not in ("Source", "Journal")
            if typed and ours and isinstance(field, models.CharField | models.TextField):
                value = Concat(models.Value(HOSTILE), field.name, output_field=models.TextField())
                model._base_manager.exclude(**{field.name: ""}).update(**{field.name: value})


def collect_pages(user, each, extra_urls=()):
    """Return the text of every page, CSV file and HTML report. Other formats have the same rows."""
    client = Client(
        headers={"Authorization": f"Bearer {tokens.create_token(user=user, name='Test')}"}
    )
    client.force_login(user)
    readable = re.compile(r"^(?!.*(\.svg|\.png|xlsx|docx|/report/))").match
    for url, response in crawl_site(client.get, max_per_pattern=each, should_follow=readable):
        assert response.status_code in (200, 302, 403, 409), url
        yield url, response, read_text(response)
    for url in extra_urls:
        yield url, (response := client.get(url)), read_text(response)


def read_text(response):
    content = response.getvalue()
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as workbook:
            content = b"".join(map(workbook.read, workbook.namelist()))
    return content.decode("utf-8-sig", "replace")


def test_every_link_works_and_text_stays_text():
    # Someone who could also rate or review would stop at the pages that offer to lift a blind.
    user = create_user(username="manager", roles=[Role.ADMIN, Role.HEAD])
    opened, shown, citing = set(), set(), set()
    for url, response, text in collect_pages(user, each=2, extra_urls=["/reviews/1/citations/"]):
        kind = response["Content-Type"]
        assert response.status_code in (200, 302), url
        if "html" in kind:
            assert "<x-hostile" not in text, url
            assert not re.findall(r"\bnan\b| None[,<]| style=|<script>", text), url
        if "csv" in kind:
            cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
            assert not [cell for cell in cells if cell.startswith("=")], url
        if response.status_code == 200:
            opened.add(get_url_pattern(url))
        if "x-hostile" in text:
            shown.add(get_url_pattern(url))
        if PMID_OR_TITLE.search(text):
            citing.add(get_url_pattern(url))

    # The next tests mean something only if these pages would otherwise show citations.
    assert {"/citations/", "/batches/N/", "/comparisons/N/citations/"} <= citing
    assert {"/studies/N/results/citations/", "/reviews/N/citations/", "/samples/N/"} <= citing
    assert len(shown) > 60
    assert len(opened) > 340


def test_a_rater_with_every_role_finds_no_citation_of_their_study_anywhere():
    spy = create_user(username="spy", roles=list(Role))
    methods = ("Manual", "Curated", "Automated")
    design = Design(
        name="Unmentionable",
        arms=[(f"Unmentionable {m}", Selection(source="MEDLINE", methods=(m,))) for m in methods],
        citations=list(apps.get_model("citations.Citation").objects.values_list("pk", flat=True)),
        raters=[spy],
    )
    open_study(save_draft(design))

    leaks, pages = [], 0
    for url, _, text in collect_pages(spy, each=4):
        pages += 1
        text = text.replace("Titled:", "") if url.startswith("/rate/") else text
        if found := PMID_OR_TITLE.search(text) or re.search("Unmentionable", text):
            leaks.append((url, found[0]))

    assert leaks == []
    assert pages > 30


def test_a_senior_with_every_role_finds_no_queued_citation_anywhere():
    spy = create_user(username="spy", roles=list(Role))
    # These steps open the results of the demo's studies and reviews, and disclose the latter.
    for study in Study.objects.exclude(opened_at=None).filter(closed_at=None):
        lift_blind(study, spy)
    for review in Review.objects.filter(standing=False):
        review.seen_by.add(spy)
    term_sets = select_term_sets(Selection(source="MEDLINE"))
    enqueue_citations({(None, pk): "Rated badly" for pk in term_sets.values_list("pk", flat=True)})
    assert not is_blinded(spy)

    shown_pmids, statuses = {}, defaultdict(set)
    for url, response, text in collect_pages(spy, each=1, extra_urls=list_route_urls()):
        statuses[resolve(urlsplit(url).path).view_name].add(response.status_code)
        shown_pmids[url] = {FIRST_PMID + int("".join(it)) for it in PMID_OR_TITLE.findall(text)}

    hidden = get_hidden_pmids(
        spy
    )  # now without the citations of the studies whose results were read
    assert len(hidden) > term_sets.count() / 2
    assert [url for url, pmids in shown_pmids.items() if pmids & hidden] == []
    assert {name for name, codes in statuses.items() if codes == {409}} == {
        *("search_loss:new", "search_loss:detail", "search_loss:citations", "search_loss:delete"),
        *("checks:rules", "checks:delete_rule", "checks:rename_rule", "search_loss:rename"),
        *("citations:original", "comparisons:citations", "comparisons:left_out"),
        *("monitoring:journal", "profiles:articles", "rating:changes", "rating:preview"),
        *("results:ratings", "results:study_citations", "results:study_report"),
        *("summaries:citations", "summaries:edit", "summaries:new"),
        *("results:upload_citations", "results:upload_report", "v1:get_study"),
    }
    # 405 is a route that takes only POST. The demo has no PubMed fetch; tests/pubmed covers that.
    unread = {name for name in ALLOWED_ROUTES if not statuses[name] & {200, 405}}
    # Every practice citation is hidden here, so its page is a 404.
    redirects = {"comparisons:builders", "comparisons:reasons"}
    assert unread == {"pubmed:fetch", "pubmed:rename_query", "practice:item", *redirects}
    assert 200 in statuses["rating:next"] & statuses["work:index"]
