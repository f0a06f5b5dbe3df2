"""Starts real servers on loopback, for the benchmarks and the fault-injection tests."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil
import psycopg2
import requests

ROOT = Path(__file__).resolve().parents[2]
T = TypeVar("T")


class MissingProgramError(Exception):
    """A required program is not installed."""


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until(condition: Callable[[], T], description: str, timeout_seconds: float = 90) -> T:
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Timed out after {timeout_seconds} s waiting for {description}.")
        time.sleep(0.1)
    return result


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def create_http_session() -> requests.Session:
    client = requests.Session()
    client.trust_env = False  # no proxy for loopback
    return client


class Process:
    """A child process that can be killed, with its descendants, and started again."""

    def __init__(self, command: list[str], log: Path, **options: Any) -> None:
        self.command, self.log, self.options = command, log, options
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )

    def kill(self) -> None:
        """Send SIGKILL to the process and its descendants, so that no cleanup code runs."""
        if self.popen.poll() is not None:
            return
        self.popen.send_signal(signal.SIGSTOP)  # otherwise it restarts its children
        descendants = psutil.Process(self.popen.pid).children(recursive=True)
        for member in descendants:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self.popen.kill()
        self.popen.wait()
        wait_until(lambda: not any(map(is_alive, descendants)), "killed processes to end")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.kill()


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Redis(Process):
    def __init__(self, directory: Path) -> None:
        if not shutil.which("redis-server"):
            raise MissingProgramError("redis-server is not on PATH")
        self.port = find_free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        super().__init__(["redis-server", *options], directory / "redis.log", cwd=directory)

    def start(self) -> None:
        super().start()
        wait_until(lambda: is_listening(self.port), "Redis")


def find_postgres_bin_directory() -> Path:
    # Debian keeps the server's programs off PATH.
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if not (initdb := next(filter(None, found), None)):
        raise MissingProgramError("PostgreSQL's server programs are not installed")
    return Path(initdb).resolve().parent


class Postgres(Process):
    """A new cluster with PostgreSQL's default settings, removed on exit."""

    def __init__(self) -> None:
        programs = find_postgres_bin_directory()
        self.directory = Path(tempfile.mkdtemp(prefix="mtifl-postgres-"))
        self.port = find_free_port()
        self.numbers = count()
        options: dict[str, Any] = {"cwd": self.directory}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            options["user"] = "postgres"
            shutil.chown(self.directory, "postgres")
        initdb = [programs / "initdb", "data", "-Upostgres", "-Atrust", "-EUTF8", "--no-sync"]
        subprocess.run(initdb, check=True, capture_output=True, **options)  # type: ignore[arg-type]
        command = [str(programs / "postgres"), "-Ddata", "-h127.0.0.1", f"-p{self.port}", "-k", ""]
        super().__init__(command, self.directory / "postgres.log", **options)

    def start(self) -> None:
        super().start()
        wait_until(lambda: self.execute("SELECT 1"), "PostgreSQL")

    def get_url(self, database: str) -> str:
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def execute(self, sql: str) -> bool:
        try:
            with closing(psycopg2.connect(self.get_url("postgres"))) as connection:
                connection.autocommit = True
                connection.cursor().execute(sql)
        except psycopg2.OperationalError:
            return False
        return True

    def create_database(self) -> str:
        name = f"mtifl{next(self.numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)

    def __exit__(self, *details: object) -> None:
        self.popen.send_signal(signal.SIGQUIT)  # unlike a kill, this frees its shared memory
        self.popen.wait()
        shutil.rmtree(self.directory)


class Site:
    """One installation of the product, controlled through its command line and HTTP."""

    def __init__(self, directory: Path, **variables: str) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.url = ""
        product_prefixes = ("MTIFL_", "DJANGO_", "DATABASE_URL", "CELERY_")
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(product_prefixes)
        }
        self.env |= {
            "MTIFL_DATA_DIR": str(directory / "data"),
            "PYTHONPATH": str(ROOT),
            **variables,
        }

    def build_command(self, *arguments: object) -> list[str]:
        return [sys.executable, "-m", "mtifl_eval", *map(str, arguments)]

    def capture_output(self, command: list[str]) -> str:
        result = subprocess.run(command, env=self.env, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(result.stderr)
        return result.stdout

    def run(self, *arguments: object) -> str:
        """Run `mtifl-eval` with these arguments, and return what it prints."""
        return self.capture_output(self.build_command(*arguments))

    def call(self, function: str, *arguments: object, migrate: bool = True) -> str:
        """Call "module:function" inside the site, with text arguments. Returns what it prints."""
        program = (
            "import gc, os, sys, pkgutil, django\n"
            "gc.set_threshold(50_000)\n"  # as the command line does
            "os.environ['DJANGO_SETTINGS_MODULE'] = 'mtifl_eval.settings'\n"
            "django.setup()\n"
            "from mtifl_eval.operations.startup import prepare_storage\n"
            f"if {migrate}: prepare_storage()\n"
            "pkgutil.resolve_name(sys.argv[1])(*sys.argv[2:])"
        )
        return self.capture_output([sys.executable, "-c", program, function, *map(str, arguments)])

    def start(self, *arguments: object) -> Process:
        log = self.directory / f"{arguments[0]}.log"
        return Process(self.build_command(*arguments), log, env=self.env)

    def serve(self, command: str = "serve") -> Process:
        """Start `serve`, or `web` alone, on a free port, and set `url`."""
        port = find_free_port()
        self.url = f"http://127.0.0.1:{port}"
        process = self.start(command, "--port", port)
        try:
            wait_until(lambda: is_listening(port) or process.popen.poll() is not None, "the server")
        except TimeoutError:
            process.kill()
            raise
        if process.popen.poll() is not None:
            raise RuntimeError(process.log.read_text())
        return process

    def sign_in(self, username: str) -> requests.Session:
        client = create_http_session()
        link = self.run("login-link", username).strip()
        client.get(self.url + link[link.index("/accounts/") :], allow_redirects=False)
        return client


@contextmanager
def create_temporary_site(database: str = "SQLite") -> Iterator[Site]:
    """Yield an empty installation on `database`: "SQLite", or "PostgreSQL" with Redis."""
    with tempfile.TemporaryDirectory(prefix="mtifl-site-") as name:
        directory = Path(name)
        if database == "SQLite":
            yield Site(directory)
            return
        with Postgres() as postgres, Redis(directory) as redis:
            yield Site(
                directory, DATABASE_URL=postgres.create_database(), CELERY_BROKER_URL=redis.url
            )
