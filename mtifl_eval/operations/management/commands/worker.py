import warnings
from argparse import ArgumentParser
from typing import Any

from mtifl_eval import commands
from mtifl_eval.celery import app
from mtifl_eval.operations.processes import run_as_service, set_background_priority


class Command(commands.Command):
    help = "Run background jobs. Any number of workers can share a database and data directory."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--concurrency",
            type=int,
            default=3,  # an import and a training job still leave one slot to refresh results
            metavar="N",
            help="jobs at once (default: %(default)s)",
        )

    def handle(self, *, concurrency: int, **options: Any) -> None:
        set_background_priority()  # web requests take priority on a shared machine
        warnings.filterwarnings("ignore", "You're running the worker with superuser")
        with run_as_service():
            quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
            app.worker_main(["--quiet", "worker", f"--concurrency={concurrency}", *quiet])
