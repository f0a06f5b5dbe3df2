"""The base class of the management commands behind `mtifl-eval`."""

import argparse
import json
from contextlib import suppress
from typing import Any

import msgspec
from django.core.management.base import BaseCommand, CommandParser

from mtifl_eval.reporting.tables import Table, sanitize_text

DJANGO_OPTIONS = {
    "version",
    "verbosity",
    "settings",
    "pythonpath",
    "traceback",
    "no_color",
    "force_color",
}


class Command(BaseCommand):
    """Prints results to standard output and notes to standard error. Raise UserError to fail."""

    requires_system_checks: list[str] = []

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        for action in parser._actions:
            if action.dest in DJANGO_OPTIONS:
                action.help = argparse.SUPPRESS
        return parser

    def print_note(self, text: str) -> None:
        self.stderr.write("\n".join(map(sanitize_text, text.splitlines())), style_func=str)

    def print_json(self, value: Any) -> None:
        # With `indent`, the standard library uses its Python encoder, which is far slower.
        text = json.dumps(value, allow_nan=False, default=str)
        with suppress(msgspec.DecodeError):  # a lone surrogate, from a file name that is not UTF-8
            text = msgspec.json.format(text, indent=1)
        self.stdout.write(text)

    def print_tables(self, *tables: Table) -> None:
        self.stdout.write("\n".join(table.as_text() for table in tables))
