import sys
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.base import CommandParser

from metrics.recommender.methods import Method, validate_min_neighbors
from mtifl_eval.citations.management.base import MappingCommand
from mtifl_eval.core.text import format_count
from mtifl_eval.mesh.file_cache import read_cached_vocabulary


class Command(MappingCommand):
    help = "Suggest MeSH terms for the citations in files, and print them as JSON Lines."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("model", type=Path, metavar="MODEL", help="a file made by train")
        add("files", nargs="+", type=Path, metavar="FILE", help="citations with a title")
        add("--mesh", type=Path, metavar="FILE", help="a vocabulary, to recognize columns of terms")
        add("--method", type=str.lower, choices=[each.value for each in Method], default="ranked")
        add(
            "--min-neighbors",
            "--min-neighbours",
            type=int,
            default=1,
            metavar="N",
            help="keep terms that at least N of the ten neighbours carry (not for ranked)",
        )

    def handle(self, *, model: Path, files: list[Path], **options: Any) -> None:
        from metrics.recommender.storage import load_model
        from metrics.recommender.suggesting import suggest_terms

        method, min_neighbors = Method(options["method"]), options["min_neighbors"]
        validate_min_neighbors(method, min_neighbors)
        recommender = load_model(model)
        vocabulary = read_cached_vocabulary(options["mesh"]) if options["mesh"] else None
        inputs = self.read_latest_records(*self.register_files(files, vocabulary))
        self.check_overrides()
        notes: Counter[str] = Counter()
        for suggestion in suggest_terms(
            recommender, list(inputs.records.values()), method, min_neighbors
        ):
            line = suggestion.as_dict(recommender)
            notes.update(line.get("notes", ()))
            sys.stdout.buffer.write(msgspec.json.encode(line) + b"\n")  # UTF-8 in any locale
        if inputs.skipped:
            notes["could not be read"] = len(inputs.skipped)
        for note, count in notes.items():
            self.print_note(f"{format_count(count, 'citation')}: {note}.")
