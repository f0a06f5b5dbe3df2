"""Starts, supervises and locks the service's processes: web server, worker and scheduler."""

import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TextIO

from django.conf import settings
from django.db import connections

from mtifl_eval.core.errors import UserError

SUPERVISED_VARIABLE = "MTIFL_SUPERVISED"
GRACE_SECONDS = 4
BACKGROUND_NICENESS = 10


@contextmanager
def run_as_service() -> Iterator[None]:
    """Hold the shared service lock for the block, and exit when the supervisor exits, if any."""
    connections.close_all()  # forked children must not share a database connection
    if os.environ.pop(SUPERVISED_VARIABLE, None):
        threading.Thread(target=_stop_with_supervisor, args=[os.dup(0)], daemon=True).start()
    with open_lock_file("service") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield


def open_lock_file(name: str) -> TextIO:
    """Open `name`.lock in the data directory. Closing it, or exiting, releases its lock."""
    return open(settings.DATA_DIR / f"{name}.lock", "a")


def try_flock(lock: TextIO, operation: int) -> bool:
    try:
        fcntl.flock(lock, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_flock(lock: TextIO, operation: int, message: str) -> None:
    if not try_flock(lock, operation):
        print(message, file=sys.stderr, flush=True)
        fcntl.flock(lock, operation)


def is_service_running() -> bool:
    with open_lock_file("service-probe") as probe_lock:
        fcntl.flock(probe_lock, fcntl.LOCK_EX)  # a concurrent probe would look like the service
        with open_lock_file("service") as lock:
            return not try_flock(lock, fcntl.LOCK_EX)


@cache
def acquire_shared_data_lock() -> TextIO:
    """Take a shared lock that blocks restores until this process exits. `cache` keeps it open."""
    lock = open_lock_file("data")
    wait_for_flock(lock, fcntl.LOCK_SH, "Waiting for a restore to finish.")
    return lock


@contextmanager
def lock_data_directory() -> Iterator[None]:
    """Lock the data directory exclusively, or raise UserError if another process is using it."""
    if is_service_running():
        message = f"The service is running on {settings.DATA_DIR}; stop it first."
        raise UserError(message, code="service_running")
    lock = acquire_shared_data_lock()
    if not try_flock(lock, fcntl.LOCK_EX):
        message = f"Another command is using {settings.DATA_DIR}; wait until it ends."
        raise UserError(message, code="data_directory_in_use")
    try:
        yield
    finally:
        fcntl.flock(lock, fcntl.LOCK_SH)


def lower_process_priority() -> None:
    """Raise this process's niceness if the service is running, so that it does not slow raters."""
    if is_service_running():
        set_background_priority()


def set_background_priority(pid: int = 0) -> None:
    """Raise the niceness of the process `pid`, by default this one, to BACKGROUND_NICENESS."""
    with suppress(ProcessLookupError):
        niceness = max(os.getpriority(os.PRIO_PROCESS, pid), BACKGROUND_NICENESS)
        os.setpriority(os.PRIO_PROCESS, pid, niceness)


def _stop_with_supervisor(pipe: int) -> None:
    os.read(pipe, 1)  # returns at end of file, when the supervisor exits or is killed
    os.killpg(0, signal.SIGKILL)


class ChildProcess:
    """A subcommand in its own process group, so that `kill` also ends its descendants."""

    def __init__(self, *arguments: str) -> None:
        self.arguments = arguments
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(
            # -P: a package named "metrics" in the current directory must not be imported.
            [sys.executable, "-P", "-m", "mtifl_eval", *self.arguments],
            stdin=subprocess.PIPE,
            process_group=0,
            env=os.environ | {SUPERVISED_VARIABLE: "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


def keep_children_running(children: list[ChildProcess], stop: threading.Event) -> None:
    """Restart each of `children` that exits, until `stop` is set."""
    while not stop.wait(1):
        for child in children:
            if child.process.poll() is not None:
                print(f"The {child.arguments[0]} process ended; restarting it.", file=sys.stderr)
                child.kill()
                child.start()


def stop_children(children: list[ChildProcess]) -> None:
    """Terminate `children`, and kill them after GRACE_SECONDS. Interrupted jobs restart later."""
    for child in children:
        child.process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    for child in children:
        with suppress(subprocess.TimeoutExpired):
            child.process.wait(max(0, deadline - time.monotonic()))
        child.kill()
