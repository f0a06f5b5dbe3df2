"""A rating cycle (save an answer, get the next citation) in a large study, against Potato."""

import argparse
import gzip
import re
from collections.abc import Sequence
from contextlib import ExitStack
from urllib.parse import urljoin

import numpy as np
import requests

from benchmarks import potato
from benchmarks.harness import DATABASES, print_table
from tests.support.raters import (
    Rater,
    RatingClient,
    open_study,
    read_stored_answers,
    run_raters,
)
from tests.support.services import create_temporary_site

ROUND_COUNT = 5
ASSETS = re.compile(r'<(?:link|script|img)\b[^>]*?(?:href|src)="(/[^"]+)"')
IMPORTS = re.compile(r'^import .* from "(.+)";$', re.MULTILINE)


def measure_first_load(http: requests.Session, url: str) -> float:
    """Return the kilobytes transferred for `url` and its assets, with headers and no cache."""
    size, queue, seen = 0, [url], {url}
    for asset_url in queue:
        response = http.get(asset_url, headers={"Accept-Encoding": "gzip"}, stream=True)
        response.raise_for_status()
        body = response.raw.read(decode_content=False)
        size += len(body)
        if response.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        size += sum(len(name) + len(value) + 4 for name, value in response.headers.items())
        pattern = ASSETS if asset_url == url else IMPORTS
        for path in pattern.findall(body.decode(errors="replace")):
            if (asset := urljoin(asset_url, path)) not in seen:
                seen.add(asset)
                queue.append(asset)
    return size / 1000


def time_raters(raters: Sequence[RatingClient], seconds: float) -> tuple[float, float, int]:
    """Return the first rater's median milliseconds alone, the others' rate, and the error count."""
    single, concurrent = (run_raters(each, seconds=seconds) for each in (raters[:1], raters[1:]))
    return single.median, concurrent.per_second, len(single.errors) + len(concurrent.errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--citations", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=3, help="for each timed loop")
    options = parser.parse_args()

    clients: dict[str, Sequence[RatingClient]] = {}
    sizes, site_raters = [], []
    with ExitStack() as stack:
        url = stack.enter_context(potato.serve_potato(options.citations))
        potato_raters = [potato.PotatoRater(url, f"rater{number}") for number in range(9)]
        clients[f"Potato {potato.VERSION}"] = potato_raters
        sizes.append(measure_first_load(potato_raters[0].http, f"{url}/annotate"))
        for database in DATABASES:
            site = stack.enter_context(create_temporary_site(database))
            cookies = open_study(site, citations=options.citations, raters=9)
            stack.enter_context(site.serve())
            clients[f"mtifl-eval, {database}"] = raters = [Rater(site.url, it) for it in cookies]
            sizes.append(measure_first_load(raters[0].http, f"{site.url}/rate/"))
            site_raters.append((site, raters))
        # The servers take turns, so that machine load affects all. The first round is a warm-up.
        _, *rounds = (
            [time_raters(each, options.seconds) for each in clients.values()]
            for _ in range(1 + ROUND_COUNT)
        )
        for site, raters in site_raters:
            sent = {key: ratings for rater in raters for key, ratings in rater.acknowledged.items()}
            if read_stored_answers(site) != sent:
                raise RuntimeError("The stored answers differ from the acknowledged answers")

    milliseconds, rates, _ = np.median(rounds, axis=0).T
    rows = [
        {
            "": name,
            "Cycle, median": f"{milliseconds[index]:.1f} ms",
            "Times as fast": f"{milliseconds[0] / milliseconds[index]:.1f}",
            "8 raters, a second": f"{rates[index]:.0f}",
            "Times as many": f"{rates[index] / rates[0]:.1f}",
            "Errors": sum(each[index][2] for each in rounds),
            "First load": f"{sizes[index]:,.0f} KB",
        }
        for index, name in enumerate(clients)
    ]
    title = f"Rating, with {options.citations:,} citations in the study"
    print_table(f"{title}; medians of {ROUND_COUNT} rounds", rows)
