"""Every page, download, API call, form, job and command, at two sizes, on both databases."""

import argparse
import json
import re
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import requests
from more_itertools import consume

from benchmarks.harness import DATABASES, measure_command, measure_milliseconds, print_table
from benchmarks.inputs import MESH, get_data_path
from benchmarks.library import SOURCES, write_library
from mtifl_eval.mesh.formats import read_vocabulary
from tests.support.crawl import crawl_site, get_url_pattern
from tests.support.services import Site, create_http_session, create_temporary_site

GROWTH_FACTOR = 10
SLOWEST_ROW_COUNT = 4
# Shorter times are mostly noise, so their growth is not reported.
MIN_REPORTED_MILLISECONDS = 200
REQUEST_KINDS = ("Pages", "Charts", "Downloads", "API calls", "Forms")

Times = dict[str, dict[str, float]]  # milliseconds, by kind and then by name


def classify_url(url: str) -> str:
    if re.search(r"\.svg|\.png", url):
        return "Charts"
    return "Downloads" if re.search(r"csv|xlsx|download|/files/|/report/", url) else "Pages"


def time_urls(site: Site, token: str, skipped_urls: list[str]) -> Times:
    times: Times = defaultdict(dict)

    def time_request(client: requests.Session, url: str) -> requests.Response:
        kind = "API calls" if "Authorization" in client.headers else classify_url(url)
        # A chart is cached after its first request, and a download is slow enough to time once.
        repeat_count = 3 if kind in ("Pages", "API calls") else 1
        send = partial(client.get, site.url + url, allow_redirects=False)
        timings = [measure_milliseconds(send) for _ in range(repeat_count)]
        duration, response = median(each for each, _ in timings), timings[-1][1]
        if response.status_code >= 500:
            raise RuntimeError(f"{url} returned status {response.status_code}")
        times[kind][get_url_pattern(url)] = max(times[kind].get(get_url_pattern(url), 0), duration)
        return response

    def should_follow(url: str) -> bool:
        """Exclude PNG, xlsx and RIS downloads, which have the same content as SVG and CSV."""
        return not re.search(r"\.(png|xlsx|ris)", url) and not url.startswith(tuple(skipped_urls))

    with site.serve("web"):
        user_client, api_client = site.sign_in("head"), create_http_session()
        api_client.headers["Authorization"] = f"Bearer {token}"
        get = partial(time_request, user_client)
        consume(crawl_site(get, max_per_pattern=2, should_follow=should_follow))
        calls = ["batches/1", "jobs/1", "flags", "search?query=invented"]
        for kind, query in [("comparisons", "?by=journal"), ("studies", "")]:
            listed = time_request(api_client, f"/api/v1/{kind}").json()["items"]
            calls += [f"{kind}/{each['id']}{query}" for each in listed]
        for call in calls:
            time_request(api_client, f"/api/v1/{call}").raise_for_status()
    return times


def time_commands(site: Site, commands: dict[str, list[Any]]) -> dict[str, float]:
    return {name: 1000 * measure_command(site, *it).seconds for name, it in commands.items()}


def time_site(site: Site, paths: list[Path]) -> Times:
    """Add the library in `paths` to the demo's data, and time everything."""
    (final, first_line, _), mesh = paths, get_data_path(MESH)
    backup = site.directory / "backup.zip"
    site.call("mtifl_eval.demo.build:populate_database")
    imports: dict[str, list[Any]] = {
        f"import {source}": ["import", path, "--source", source]
        for source, path in zip(SOURCES, paths, strict=True)
    }
    commands = time_commands(site, {"mesh load": ["mesh", "load", mesh, "--use"], **imports})
    prepared = json.loads(site.call("benchmarks.pages_site:time_background_work"))
    times = time_urls(site, prepared["token"], prepared["skipped_urls"])
    times |= json.loads(
        site.call("benchmarks.pages_site:time_submissions", *prepared["skipped_urls"])
    )
    for name, duration in prepared["times"]["Jobs"].items():
        times["Jobs"][name] = max(duration, times["Jobs"].get(name, 0))
    others: list[list[Any]] = [
        ["login-link", "head"],
        ["read", final],
        *([name, final, "--mesh", mesh] for name in ("check", "summarize")),
        ["score", first_line, final, "--mesh", mesh],
        ["compare", *SOURCES[1::-1]],
        ["flags"],
        ["search", "invented[ti]"],
        *(["export", what] for what in ("citations", "ratings", "judgements")),
        ["backup", backup],
        ["restore", backup, "--overwrite"],
    ]
    names = [" ".join(each[: 1 + (each[0] == "export")]) for each in others]
    times["Commands"] = commands | time_commands(site, dict(zip(names, others, strict=True)))
    return times


def format_quantiles(times: dict[str, float]) -> str:
    return " / ".join(f"{np.quantile(list(times.values()), s):,.0f}" for s in (0.5, 0.95, 1))


def print_results(database: str, small: Times, large: Times) -> None:
    def print_rows(title: str, keys: list[tuple[str, str]]) -> None:
        pairs = [(name, small[kind].get(name, np.nan), large[kind][name]) for kind, name in keys]
        rows = [[name, f"{a:,.0f}", f"{b:,.0f}", f"{b / a:.1f}"] for name, a, b in pairs]
        print_table(f"{database}: {title}, ms", rows, ["", "Small", "Large", "Ratio"])

    def list_slowest(kind: str) -> list[tuple[str, str]]:
        return [(kind, name) for name in sorted(large[kind], key=lambda it: -large[kind][it])]

    rows = [
        [kind, len(large[kind]), format_quantiles(small[kind]), format_quantiles(large[kind])]
        for kind in REQUEST_KINDS
    ]
    title = f"{database}: median / 95th percentile / slowest, ms"
    print_table(title, rows, ["", "Kinds", "Small", "Large"])
    slowest = [key for kind in REQUEST_KINDS for key in list_slowest(kind)[:SLOWEST_ROW_COUNT]]
    print_rows("the slowest", slowest)
    print_rows("jobs", list_slowest("Jobs"))
    print_rows("commands, as whole processes", [("Commands", name) for name in large["Commands"]])
    superlinear = [
        (kind, name)
        for kind in (*REQUEST_KINDS, "Jobs", "Commands")
        for name, duration in large[kind].items()
        if duration > max(MIN_REPORTED_MILLISECONDS, GROWTH_FACTOR * small[kind].get(name, np.inf))
    ]
    print_rows("growing faster than the data", superlinear)
    if refused := large.get("Refused", {}).keys() - large["Forms"].keys():
        print(f"\nRefused, so not timed: {', '.join(sorted(refused))}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench pages")
    parser.add_argument("--citations", type=int, default=30_000, help="default: %(default)s")
    parser.add_argument("--database", choices=DATABASES, help="default: both")
    parser.add_argument("--json", type=Path, help="also write every time to this file")
    options = parser.parse_args()
    databases = [options.database] if options.database else DATABASES
    sizes, vocabulary = (options.citations // GROWTH_FACTOR, options.citations), get_data_path(MESH)
    results: dict[str, list[Times]] = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="mtifl-pages-") as directory:
        libraries = {
            size: write_library(Path(directory), read_vocabulary(vocabulary), size)
            for size in sizes
        }
        for database, size in product(databases, sizes):
            print(f"{time.strftime('%X')} {database}, {size:,} citations", file=sys.stderr)
            with create_temporary_site(database) as site:
                # A job runs in an open transaction here, so it cannot renew its lease.
                site.env["MTIFL_JOB_LEASE_SECONDS"] = "86400"
                results[database].append(time_site(site, libraries[size]))
            if options.json:
                options.json.write_text(json.dumps(results, indent=1))
    for database, (small, large) in results.items():
        print_results(database, small, large)
