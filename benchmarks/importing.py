"""Parsing and storing NLM's baseline file, compared with pubmed_parser, which only parses it."""

import argparse
import json
import re
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import requests

from benchmarks import import_files
from benchmarks.harness import (
    DATABASES,
    Measurement,
    install_peer,
    measure_command,
    measure_process,
    print_table,
)
from benchmarks.inputs import BASELINE, get_data_path
from mtifl_eval.citations.formats import read_file
from mtifl_eval.citations.formats.records import Record
from tests.support import raters
from tests.support.services import Site, create_temporary_site

VERSION = "0.5.1"
RECORD_COUNT = 30_000
PARSE_SCRIPT = (
    "import sys, pubmed_parser as p; print(sum(1 for _ in p.parse_medline_xml(sys.argv[1])))"
)
RATER_COUNT, INTERVAL_SECONDS = 8, 0.5


def import_into_new_site(database: str, path: Path, expected: int) -> Measurement:
    with create_temporary_site(database) as site:
        site.run("export", "citations")  # creates the tables before the timing
        run = measure_command(site, "import", path, "--json")
    if (added := json.loads(run.output)["added"]) != expected:
        raise RuntimeError(f"{added} records were added, not {expected}")
    return run


def format_row(name: str, run: Measurement) -> dict[str, str]:
    times = {"Time": f"{run.seconds:.2f} s", "CPU": f"{run.cpu_seconds:.2f} s"}
    return {"": name, **times, "Memory": f"{run.megabytes:.0f} MB"}


def benchmark_against_peer(baseline: Path, run_count: int) -> dict[str, Measurement]:
    python = install_peer("pubmed-parser", f"pubmed-parser=={VERSION}") / "python"
    peer_name = f"pubmed_parser {VERSION}, parsing only"
    runs = defaultdict(list)
    # Interleave the runs, so that varying machine load affects all of them equally.
    for _ in range(run_count):
        runs[peer_name].append(measure_process([python, "-c", PARSE_SCRIPT, baseline]))
        for database in DATABASES:
            runs[database].append(import_into_new_site(database, baseline, RECORD_COUNT))
    medians = {
        name: sorted(each, key=lambda run: run.seconds)[run_count // 2]
        for name, each in runs.items()
    }
    rows = [
        format_row(name, run) | {"Times as fast": f"{medians[peer_name].seconds / run.seconds:.2f}"}
        for name, run in medians.items()
    ]
    title = f"The baseline file of {RECORD_COUNT:,} records, as whole processes"
    print_table(f"{title}; median of {run_count}", rows)
    return medians


def benchmark_scaling(baseline: Path, directory: Path, single_runs: dict[str, Measurement]) -> None:
    path = import_files.write_repeated(baseline, 10, directory / "ten.xml.gz")
    rows = []
    for database in DATABASES:
        run = import_into_new_site(database, path, 10 * RECORD_COUNT)
        ratio = run.seconds / single_runs[database].seconds
        rows.append(format_row(database, run) | {"Times as long": f"{ratio:.1f}"})
    print_table(f"Ten times the records: {10 * RECORD_COUNT:,} in one file", rows)


def benchmark_formats(baseline: Path, directory: Path) -> None:
    records = [each for each in read_file(baseline) if isinstance(each, Record) and each.terms]
    rows = [
        format_row(name, import_into_new_site("SQLite", path, len(records)))
        for name, path in import_files.write_formats(records, directory)
    ]
    print_table(f"The same {len(records):,} indexed records in other formats, into SQLite", rows)


def create_admin() -> None:
    """Runs in the site's process."""
    from mtifl_eval.accounts.actions import create_user
    from mtifl_eval.accounts.models import Role

    create_user(username="admin", roles=[Role.ADMIN])


def upload_file(site: Site, admin: requests.Session, path: Path) -> None:
    """Upload `path` through the web page, and wait for the batch's summary."""
    url = f"{site.url}/batches/upload/"
    fields = dict(re.findall(r'name="(csrf\w+)" value="(\w+)"', admin.get(url).text))
    with path.open("rb") as file:
        page = admin.post(url, fields | {"now": "1"}, files={"files": file})
    while "<progress" in page.text:
        time.sleep(0.5)
        page = admin.get(page.url)
    if f"{RECORD_COUNT:,} records accounted for" not in page.text:
        raise RuntimeError(f"The page at {page.url} does not report {RECORD_COUNT:,} records")


def rate_during(work: Callable[[], object], clients: list[raters.Rater]) -> raters.LoadResult:
    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        rating = pool.submit(
            raters.run_raters,
            clients,
            seconds=600,
            interval_seconds=INTERVAL_SECONDS,
            until=done.is_set,
        )
        try:
            work()
        finally:
            done.set()
        return rating.result()


def benchmark_concurrent_rating(baseline: Path) -> None:
    rows = []
    for database in DATABASES:
        for entry_point in ("command", "page"):
            with create_temporary_site(database) as site:
                cookies = raters.open_study(site, citations=500, raters=RATER_COUNT)
                site.call("benchmarks.importing:create_admin")
                with site.serve():
                    clients = [raters.Rater(site.url, cookie) for cookie in cookies]
                    raters.run_raters(clients, seconds=1, interval_seconds=0.2)  # warm-up
                    result = rate_during(
                        partial(site.run, "import", baseline)
                        if entry_point == "command"
                        else partial(upload_file, site, site.sign_in("admin"), baseline),
                        clients,
                    )
                stored = raters.read_stored_answers(site)
            sent = [answer for client in clients for answer in client.acknowledged.items()]
            lost = sum(stored.get(key) != ratings for key, ratings in sent)
            times = [f"{ms:.0f} ms" for ms in (result.median, result.p95, max(result.milliseconds))]
            counts = [len(result.milliseconds), lost + len(result.errors)]
            name = f"{database}, by {entry_point}"
            rows.append([name, f"{result.seconds:.1f} s", *counts, *times])
    print_table(
        f"{RATER_COUNT} raters, each answering every {INTERVAL_SECONDS} s, "
        "while the baseline file is imported",
        rows,
        ["", "Import", "Answers", "Lost or refused", "Median", "95th percentile", "Slowest"],
    )


def main() -> None:
    parts = ["scale", "formats", "raters"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="repetitions of each timing")
    parser.add_argument("--only", choices=["peer", *parts])
    options = parser.parse_args()
    selected_parts = [options.only] if options.only else parts

    baseline = get_data_path(BASELINE)
    with tempfile.TemporaryDirectory(prefix="mtifl-import-") as directory:
        if "peer" in selected_parts or "scale" in selected_parts:
            single_runs = benchmark_against_peer(baseline, options.runs)
        if "scale" in selected_parts:
            benchmark_scaling(baseline, Path(directory), single_runs)
        if "formats" in selected_parts:
            benchmark_formats(baseline, Path(directory))
    if "raters" in selected_parts:
        benchmark_concurrent_rating(baseline)
