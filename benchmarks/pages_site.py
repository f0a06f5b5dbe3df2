"""The steps of the pages benchmark that run inside a site. Each prints JSON."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from typing import Any
from urllib.parse import urljoin, urlsplit

import lxml.html
from django.db import transaction
from django.test import Client
from django.urls import resolve

from benchmarks.harness import measure_milliseconds
from benchmarks.library import FIRST_PMID, SOURCES
from metrics.api import tokens
from metrics.comparisons import actions
from metrics.comparisons.models import Comparison
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.selection import Selection
from mtifl_eval.jobs import registry, runner
from tests.support.crawl import crawl_site

Times = defaultdict[str, defaultdict[str, float]]  # milliseconds, by kind and then by name

# Values for the fields that a form leaves empty, by the last part of the field's name.
FIELD_VALUES = {
    "name": "Benchmark",
    "username": "benchmark",
    "heading": "Asthma",
    "note": "An invented note.",
    "question": "Is this a study of humans?",
    "title": "An invented study of asthma in children",
}
# By namespace. Elsewhere these fields are optional, and would narrow the work to a few citations.
NAMESPACE_VALUES = {
    "search_loss": {"query": "Humans[mh]", "reference": "invented[ti]"},
    "checks": {"query": "Humans[mh]"},
    "practice": {"pmids": str(FIRST_PMID)},
}
DRAWN_COUNT = 200
# By a form's namespace and a field's name.
UPLOADS = {
    ("results", "file"): b"pmid,rater,arm,rating\n1,a,A,1\n2,a,B,2\n",
    ("citations", "files"): b'{"pmid": 1}\n',
    ("mesh", "file"): b"Body Regions;A01\n",
    ("suggestions", "genes"): b"#tax_id\tGeneID\tSymbol\tLocusTag\tSynonyms\n9606\t1\tA1BG\t-\t-\n",
    ("suggestions", "links"): b"#tax_id\tGeneID\tPubMed_ID\n9606\t1\t1\n",
}
CHECKED_FIELDS = ("raters", "reviewers", "comparisons", "batches")
# These would contact NLM or end the session. The rating benchmark times an answer.
EXCLUDED_ROUTES = ("pubmed:", "mesh:fetch", "account_", "rating:answer")
# The suggest benchmark times these, on real text.
EXCLUDED_JOB_PREFIX = "suggestions."


def create_times() -> Times:
    return defaultdict(lambda: defaultdict(float))


def record_time(times: Times, kind: str, name: str, duration: float) -> None:
    times[kind][name] = max(times[kind][name], duration)


def run_jobs(times: Times) -> None:
    jobs = runner.get_claimable_jobs().exclude(type_name__startswith=EXCLUDED_JOB_PREFIX)
    while job := jobs.order_by("pk").first():
        record_time(
            times, "Jobs", job.type_name, measure_milliseconds(runner.execute_job, job.pk)[0]
        )
        job.refresh_from_db()
        if job.error:
            print(f"{job.title}: {job.error}", file=sys.stderr)


def time_background_work() -> None:
    """Set the systems side by side, and run what the scheduler starts after an import."""
    times, final = create_times(), Selection(source=SOURCES[0])
    comparisons = [
        actions.create_comparison(first_line=Selection(source=source), final=final)
        for source in SOURCES[1:]
    ]
    run_jobs(times)
    actions.create_system_comparison(comparisons)
    for task in registry.get_periodic_tasks().values():
        task.function()
    run_jobs(times)
    User.objects.filter(username="head").update(is_admin=True)
    token = tokens.create_token(user=User.objects.get(username="head"), name="Benchmark")
    small = Comparison.objects.exclude(pk__in=[each.pk for each in comparisons])
    skipped = [each.get_absolute_url() for each in small]
    print(json.dumps({"times": times, "token": token, "skipped_urls": skipped}))


def fill_form(form: Any, namespace: str) -> dict[str, Any]:
    """Return the form's own values, with each empty field that it needs filled in."""
    values = defaultdict(list)
    defaults = FIELD_VALUES | NAMESPACE_VALUES.get(namespace, {})
    for name, value in form.form_values():
        values[name].append(value)
    for field in form.inputs:
        key = (field.name or "").rpartition("-")[2]
        if content := UPLOADS.get((namespace, key)):
            values[field.name] = [upload := BytesIO(content)]
            upload.name = "benchmark.txt"
        elif key == "size":
            values[field.name] = [DRAWN_COUNT]
        elif field.get("type") == "checkbox" and key in CHECKED_FIELDS:
            values[field.name] = list({*values[field.name], field.get("value")})
        elif key == "person" and field.tag == "select":
            values[field.name] = field.value_options[-1:]
        elif key in defaults and not "".join(values[field.name]).strip():
            values[field.name] = [defaults[key]]
    return values


def iter_submissions(url: str, response: Any) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield a name, a URL and values for each button of each POST form in `response`."""
    if "html" not in response.get("Content-Type", "") or not response.content:
        return
    page: Any = lxml.html.fromstring(response.text)
    for form in page.forms:
        for button in form.xpath(".//button[not(@type='button')]") if form.method == "POST" else ():
            action = urljoin(url, button.get("formaction") or form.action or "")
            route = resolve(urlsplit(action).path)
            if not route.view_name.startswith(EXCLUDED_ROUTES):
                values, name = fill_form(form, route.namespace), button.get("name")
                values |= {name: button.get("value", "")} if name else {}
                label = button.get("value", "").strip("0123456789") or name
                yield f"{route.view_name} {label or ''}".strip(), action, values


def time_submissions(*skipped_urls: str) -> None:
    """Submit every form and run its jobs, then the forms that follow it. Roll each back."""
    times, counts = create_times(), defaultdict[str, int](int)
    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.get(username="head"))

    def submit_forms(url: str, response: Any, max_count: int) -> None:
        for name, action, values in iter_submissions(url, response):
            if counts[name] >= max_count:
                continue
            counts[name] += 1
            with transaction.atomic():
                duration, reply = measure_milliseconds(client.post, action, values)
                is_refused = reply.status_code >= 400 or b"is-invalid" in reply.getvalue()
                record_time(times, "Refused" if is_refused else "Forms", name, duration)
                run_jobs(times)
                if reply.status_code == 302:
                    page = client.get(reply["Location"], follow=True)
                    submit_forms(page.request["PATH_INFO"], page, 1)
                transaction.set_rollback(True)

    def is_page(url: str) -> bool:
        return not (re.search("download|&", url) or url.startswith(skipped_urls))

    # Three pages of each kind include the batch of each source.
    for url, response in crawl_site(client.get, max_per_pattern=3, should_follow=is_page):
        run_jobs(times)  # a job that the page queued would otherwise run again after each rollback
        if not response.streaming:
            submit_forms(url, response, 3)
    print(json.dumps(times))
