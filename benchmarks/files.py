"""Commands on large files, restoring, removing and start-up, beside an earlier revision."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.harness import install_peer, measure_command, print_table
from benchmarks.inputs import MESH, get_data_path, write_corpus_copies
from tests.support.services import ROOT, Site, create_http_session

REPEAT_COUNT = 3  # for the small inputs
# It prints the size of a new study's form, and the seconds that the only batch takes to remove.
# Every revision since 0.1.0 has these names.
REMOVAL_PROGRAM = """
import django
django.setup()
from django.test import Client
from mtifl_eval.accounts.models import User
from mtifl_eval.jobs.models import Job
from mtifl_eval.jobs.runner import run_queued

client = Client(headers={"Host": "localhost"})
client.force_login(User.objects.create(username="head", is_admin=True, is_head=True))
print(len(client.get("/studies/new/").content))
Job.objects.filter(finished=None).update(state="cancelled")
client.post("/batches/1/remove/")
run_queued()
job = Job.objects.get(title__startswith="Removing", state="done")
print((job.finished - job.created).total_seconds())
"""

Figures = Iterator[tuple[str, float]]


class InstalledSite(Site):
    """A site that runs the package which is installed for `python`."""

    def __init__(self, directory: Path, python: Path) -> None:
        super().__init__(directory, DJANGO_SETTINGS_MODULE="mtifl_eval.settings")
        del self.env["PYTHONPATH"]
        self.python = str(python)

    def build_command(self, *arguments: object) -> list[str]:
        return [self.python, "-m", "mtifl_eval", *map(str, arguments)]


def measure_large_files(first_line: Path, final: Path, site: InstalledSite) -> Figures:
    mesh = get_data_path(MESH)
    site.run("mesh", "load", mesh)
    commands: dict[str, list[object]] = {
        "score": ["score", first_line, final, "--mesh", mesh],
        "check": ["check", final, "--mesh", mesh],
        "import, citations": ["import", final],
        "import, suggested terms": ["import", first_line, "--source", "MTI"],
        "compare": ["compare", "MTI", "MEDLINE"],
    }
    for name, arguments in commands.items():
        measurement = measure_command(site, *arguments)
        yield f"{name}, s", measurement.seconds
        yield f"{name}, CPU s", measurement.cpu_seconds
        yield f"{name}, MB", measurement.megabytes


def measure_one_copy(final: Path, site: InstalledSite) -> Figures:
    record, backup = site.directory / "record.jsonl", site.directory / "backup.zip"
    with final.open("rb") as file:
        record.write_bytes(file.readline())
    for name in ("first", "later"):
        measurement = measure_command(site, "score", record, record, "--mesh", get_data_path(MESH))
        yield f"score --mesh on one record, {name} run, s", measurement.seconds
    site.run("import", final)
    site.run("backup", backup)
    yield "restore, one copy, s", measure_command(site, "restore", backup, "--overwrite").seconds
    form_size, seconds = site.capture_output([site.python, "-c", REMOVAL_PROGRAM]).split()
    yield "removing one copy, s", float(seconds)
    yield "a new study’s form, KB", int(form_size) / 1000


def measure_start(site: InstalledSite) -> Figures:
    for name, demo in [("first serve, s", "0"), ("first serve --demo, s", "1")]:
        site.env["MTIFL_DEMO"], start = demo, time.perf_counter()
        with site.serve():
            create_http_session().get(f"{site.url}/accounts/login/").raise_for_status()
            yield name, time.perf_counter() - start


def install_revision(revision: str) -> Path:
    commit = subprocess.check_output(["git", "rev-parse", revision], cwd=ROOT, text=True).strip()
    requirement = f"git+{ROOT.as_uri()}@{commit}"
    constraint = f"--constraint={ROOT / 'requirements.lock'}"
    return install_peer(f"mtifl-eval-{commit[:12]}", requirement, constraint) / "python"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench files")
    parser.add_argument("--copies", type=int, default=10, help="of the corpus; default: 10")
    parser.add_argument("--against", default="01def39", help="a revision; default: release 0.1.0")
    options = parser.parse_args()
    pythons = [install_revision(options.against), Path(sys.executable)]
    runs: dict[str, list[list[float]]] = defaultdict(lambda: [[], []])

    def measure_both(measure: Callable[[InstalledSite], Figures]) -> None:
        for index, python in enumerate(pythons):
            # Python and gunicorn would import the checkout from the working directory.
            with tempfile.TemporaryDirectory(prefix="mtifl-site-") as directory, chdir(directory):
                site = InstalledSite(Path(directory), python)
                site.env["XDG_CACHE_HOME"] = directory
                for name, value in measure(site):
                    runs[name][index].append(value)

    with tempfile.TemporaryDirectory(prefix="mtifl-files-") as directory:
        _, final = write_corpus_copies(Path(directory), 1)
        for _ in range(REPEAT_COUNT):
            measure_both(partial(measure_one_copy, final))
            measure_both(measure_start)
        paths = write_corpus_copies(Path(directory), options.copies)
        measure_both(partial(measure_large_files, *paths))
    medians = {name: list(map(median, values)) for name, values in runs.items()}
    rows = [[name, f"{a:,.1f}", f"{b:,.1f}", f"{b / a:.2f}"] for name, (a, b) in medians.items()]
    title = f"Whole processes on SQLite; {options.copies} copies of the corpus unless stated"
    print_table(title, rows, ["", options.against, "This checkout", "Ratio"])
