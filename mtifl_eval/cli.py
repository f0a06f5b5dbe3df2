"""Entry point of `mtifl-eval`: maps each subcommand to a Django management command."""

import gc
import os
import sys
from typing import NamedTuple

from mtifl_eval import __version__
from mtifl_eval.core.errors import UserError


class Subcommand(NamedTuple):
    command: str
    summary: str
    database: bool = True
    # The app of a command that imports no model. Loading every app would double its start-up.
    standalone_app: str = ""


SUBCOMMANDS = {
    "serve": Subcommand("serve", "serve the pages, with a worker and the scheduler"),
    "login-link": Subcommand("login_link", "print a sign-in address that works once"),
    "import": Subcommand("import_files", "store citations and term sets from files"),
    "export citations": Subcommand("export_citations", "print citations as JSON Lines"),
    "export ratings": Subcommand("export_ratings", "print ratings as CSV"),
    "export judgements": Subcommand("export_judgements", "print reviewers' judgements as CSV"),
    "mesh load": Subcommand("mesh_load", "store a MeSH vocabulary from a file"),
    "mesh fetch": Subcommand("mesh_fetch", "download a year of MeSH from NLM"),
    "compare": Subcommand("compare", "score one stored source against another"),
    "flags": Subcommand("flags", "bring journal flags up to date and print them"),
    "search": Subcommand("search", "run a PubMed or Ovid query on the stored citations"),
    "backup": Subcommand("backup", "write everything to one file"),
    "restore": Subcommand("restore", "bring everything back from a backup"),
    "web": Subcommand("web", "serve the pages alone"),
    "worker": Subcommand("worker", "run background jobs"),
    "scheduler": Subcommand("scheduler", "start recurring work on time"),
    "read": Subcommand(
        "read_files", "print the records in files as JSON Lines", False, "mtifl_eval.citations"
    ),
    "score": Subcommand(
        "score", "score suggested terms against a reference", False, "metrics.summaries"
    ),
    "summarize": Subcommand(
        "summarize", "compare indexing methods in files", False, "metrics.summaries"
    ),
    "analyze": Subcommand("analyze", "analyze ratings collected elsewhere", False),
    "check": Subcommand(
        "check_rules", "test indexing against NLM's rules", False, "surveys.checks"
    ),
    "train": Subcommand("train", "train the built-in indexer", False),
    "suggest": Subcommand("suggest", "suggest terms with a trained model", False),
}


def format_usage() -> str:
    def format_subcommands(database: bool) -> str:
        chosen = {name: each for name, each in SUBCOMMANDS.items() if each.database == database}
        return "\n".join(f"  {name:<19}{each.summary}" for name, each in chosen.items())

    return (
        "usage: mtifl-eval COMMAND [--help]\n\n"
        f"With the stored data (add --demo to use the demo's):\n{format_subcommands(True)}\n\n"
        f"On files alone:\n{format_subcommands(False)}"
    )


def run_subcommand(name: str, arguments: list[str]) -> None:
    # Start-up allocates many objects and frees none, so garbage collection only slows it.
    gc.disable()
    import django
    from django.core.management import get_commands, load_command_class

    subcommand = SUBCOMMANDS[name]
    os.environ["DJANGO_SETTINGS_MODULE"] = "mtifl_eval.settings"
    if not (app := subcommand.standalone_app):
        django.setup()
        app = get_commands()[subcommand.command]
    command = load_command_class(app, subcommand.command)
    command._called_from_command_line = True  # type: ignore[attr-defined]
    options = command.create_parser("mtifl-eval", name).parse_args(arguments)
    gc.freeze()
    gc.set_threshold(50_000)  # the default of 700 allocations suits no bulk work
    gc.enable()
    if subcommand.database:
        from mtifl_eval.operations.startup import prepare_storage

        is_service = name in ("serve", "web", "worker", "scheduler")
        prepare_storage(
            as_service=is_service, is_backup=name == "backup", is_restore=name == "restore"
        )
    command.execute(**vars(options))
    sys.stdout.flush()


def discard_output() -> None:
    """Python would otherwise report the failed write again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main() -> None:
    arguments = sys.argv[1:]
    if "--demo" in arguments:
        arguments.remove("--demo")
        os.environ["MTIFL_DEMO"] = "1"
    if arguments in ([], ["-h"], ["--help"], ["--version"]):
        print(__version__ if arguments == ["--version"] else format_usage())
        return
    name = next((n for n in SUBCOMMANDS if n.split() == arguments[: len(n.split())]), None)
    if name is None:
        similar_names = [each for each in SUBCOMMANDS if each.startswith(f"{arguments[0]} ")]
        hint = " or ".join(f"`{each}`" for each in similar_names) or "`mtifl-eval --help`"
        sys.exit(f"`{' '.join(arguments[:2])}` is not a command; try {hint}.")

    from django.core.exceptions import ImproperlyConfigured
    from django.db import Error

    from mtifl_eval.core.disk import diagnose_full_disk
    from mtifl_eval.core.failures import describe_failure

    try:
        run_subcommand(name, arguments[len(name.split()) :])
    except (UserError, ImproperlyConfigured) as error:
        sys.exit(str(error))
    except Error as error:
        sys.exit(describe_failure(error))
    except BrokenPipeError:
        # The reading process, such as `head`, closed the pipe.
        discard_output()
    except OSError as error:
        if message := diagnose_full_disk(error):
            discard_output()
            sys.exit(message)
        sys.exit(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.")
    except KeyboardInterrupt:
        sys.exit(130)
