import fcntl
import signal
import threading
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.db import connections

from mtifl_eval import commands
from mtifl_eval.core.data_directory import build_absolute_url
from mtifl_eval.core.errors import UserError
from mtifl_eval.operations import processes
from mtifl_eval.operations.management.commands.web import add_address_options, check_address


class Command(commands.Command):
    help = "Serve the pages, with a worker and the scheduler. Add --demo for a populated example."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_options(parser)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        check_address(host, port)
        with processes.open_lock_file("serve") as lock:
            if not processes.try_flock(lock, fcntl.LOCK_EX):
                raise UserError(
                    f"{settings.DATA_DIR} is already served at {build_absolute_url('/')}; "
                    "use `web` for another port, or MTIFL_DATA_DIR for another site.",
                    code="already_served",
                )
            self.run_children(host, port)

    def run_children(self, host: str, port: int) -> None:
        connections.close_all()
        stop = threading.Event()
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(signal_number, lambda *_: stop.set())
        subcommands = [("web", f"--host={host}", f"--port={port}"), ("worker",), ("scheduler",)]
        children = [processes.ChildProcess(*arguments) for arguments in subcommands]
        try:
            # The worker's imports would otherwise delay the web server's.
            processes.set_background_priority(children[1].process.pid)
            processes.keep_children_running(children, stop)
        finally:
            processes.stop_children(children)
