"""`scripts/bench scale [CITATIONS]`: dashboards, a day's intake and large jobs, at two sizes."""

import json
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.harness import measure_milliseconds, print_table
from benchmarks.inputs import MESH, get_data_path
from tests.support.services import Postgres, Site

REQUEST_COUNT = 20
INTAKE_COUNT = 3
INTAKE_STEPS = (
    "Import, index, score and check 4,000 new citations",
    "Then judge every journal again",
    "Then summarize every citation again",
)
WHOLE_JOBS = ("Two systems side by side", "Removing one system's batch")
# A placeholder cycles through the ids that `print_site_ids` lists under that name.
PAGES = {
    "Overview": "/overview/",
    "Overview, journals sorted by F1": "/overview/?sort=-f1&page=2",
    "Overview, journals searched": "/overview/?q=journal+12",
    "Overview's funnel plot (cached)": "/overview/?download=funnel.svg",
    "A journal": "/overview/journals/{journals}/",
    "The largest journal": "/overview/journals/{largest}/",
    "Flags": "/overview/flags/",
    "A flag": "/overview/flags/{flags}/",
    "Standing survey": "/overview/survey/",
    "Comparisons": "/comparisons/",
    "A comparison": "/comparisons/{comparison}/",
    "A comparison by journal": "/comparisons/{comparison}/groups/",
    "A comparison's errors": "/comparisons/{comparison}/fixes/",
    "Its citations": "/comparisons/{comparison}/citations/",
    "Those with a removed heading": (
        "/comparisons/{comparison}/citations/?heading={headings}&change=removed"
    ),
    "Those with a reason": "/comparisons/{comparison}/citations/?trait=out_of_the_ballpark",
    "Those of a month, with a change": (
        "/comparisons/{comparison}/citations/?group=month/{groups}&trait=changed"
    ),
    "A batch": "/batches/1/",
    "Rule checks": "/checks/",
    "Rating studies": "/studies/",
}


def call_in_site(site: Site, function: str, *arguments: object) -> str:
    print(f"{time.strftime('%X')} {site.directory.name}: {function}", file=sys.stderr)
    return site.call(f"benchmarks.scale_data:{function}", *arguments)


def configure_postgres(postgres: Postgres, *statements: str) -> None:
    for statement in (*statements, "SELECT pg_reload_conf()"):
        postgres.execute(statement)


def build_sites(postgres: Postgres, directory: Path, citations: int) -> list[Site]:
    # For building only: everything is measured under PostgreSQL's default settings.
    bulk_settings = [
        "fsync = off",
        "full_page_writes = off",
        "max_wal_size = '16GB'",
        "autovacuum = off",
    ]
    configure_postgres(postgres, *(f"ALTER SYSTEM SET {each}" for each in bulk_settings))
    sites = [
        Site(directory / name, DATABASE_URL=postgres.get_url(name)) for name in ("tenth", "whole")
    ]
    tenth, whole = sites
    postgres.execute("CREATE DATABASE tenth")
    call_in_site(tenth, "import_tenth", citations // 10, get_data_path(MESH))
    postgres.execute("CREATE DATABASE whole TEMPLATE tenth")
    call_in_site(whole, "copy_all_rows")
    call_in_site(tenth, "simulate_ratings", citations // 100)
    call_in_site(whole, "simulate_ratings", citations // 10)
    configure_postgres(postgres, "CHECKPOINT", "ALTER SYSTEM RESET ALL")
    return sites


def time_pages(sites: list[Site], site_ids: list[dict]) -> list[list[str]]:
    rows = []
    with ExitStack() as servers:
        for site in sites:
            servers.enter_context(site.serve("web"))
        clients = [site.sign_in("head") for site in sites]
        for name, path in PAGES.items():
            times: list[list[float]] = [[], []]
            # Alternate the sites, so that machine load affects both. 5 iterations are warm-up.
            for iteration in range(-5, REQUEST_COUNT):
                for site, client, ids, durations in zip(
                    sites, clients, site_ids, times, strict=True
                ):
                    values = {key: each[iteration % len(each)] for key, each in ids.items()}
                    url = site.url + path.format_map(values)
                    send = partial(client.get, url, allow_redirects=False)
                    duration, response = measure_milliseconds(send)
                    if response.status_code != 200:
                        raise RuntimeError(f"{url} returned status {response.status_code}")
                    durations.append(duration)
            small, large = (np.quantile(durations[5:], 0.95) for durations in times)
            rows.append([name, f"{small:.0f}", f"{large:.0f}", f"{large / small:.1f}"])
    return rows


def main() -> None:
    citations = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with tempfile.TemporaryDirectory(prefix="mtifl-scale-") as directory, Postgres() as postgres:
        sites = build_sites(postgres, Path(directory), citations)
        site_ids = [json.loads(call_in_site(site, "print_site_ids")) for site in sites]
        sizes = zip(*(each["sizes"] for each in site_ids), strict=True)
        names = ["Citations", "Journals", "Ratings", "Flags"]
        rows = [[name, f"{a:,}", f"{b:,}"] for name, (a, b) in zip(names, sizes, strict=True)]
        print_table("Invented data, on PostgreSQL", rows, ["", "A tenth", "Whole"])
        columns = ["A tenth", "Whole", "Ratio"]
        print_table("Pages, 95th percentile in ms", time_pages(sites, site_ids), ["Page", *columns])

        # The same citations go to both sites.
        journals = site_ids[0]["sizes"][1]
        runs = [
            [json.loads(call_in_site(site, "time_intake", journals, iteration)) for site in sites]
            for iteration in range(INTAKE_COUNT)
        ]
        rows = []
        for step, name in enumerate(INTAKE_STEPS):
            small, large = (median(run[size][step] for run in runs) for size in (0, 1))
            rows.append([name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"])
        print_table("Intake, median seconds", rows, ["Step", *columns])

        seconds = [json.loads(call_in_site(site, "time_whole_jobs")) for site in sites]
        rows = [
            [name, f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}"]
            for name, small, large in zip(WHOLE_JOBS, *seconds, strict=True)
        ]
        print_table("Jobs on every citation, seconds", rows, ["Job", *columns])
