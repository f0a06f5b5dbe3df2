import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from mtifl_eval.citations.formats import jsonl
from mtifl_eval.citations.formats.files import FilePart
from mtifl_eval.citations.formats.record_resolver import RecordResolver
from mtifl_eval.citations.formats.records import Record, Withdrawal
from mtifl_eval.citations.management.base import MappingCommand
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.file_cache import read_cached_vocabulary

MAX_NAMES_SHOWN = 20


class Command(MappingCommand):
    help = "Print the records in files of any format as JSON Lines, and report skipped ones."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument(
            "--mesh",
            type=Path,
            metavar="FILE",
            help="a MeSH vocabulary, to give each heading its id and preferred name",
        )

    def handle(self, *, files: list[Path], mesh: Path | None, **options: Any) -> None:
        vocabulary = read_cached_vocabulary(mesh) if mesh else None
        resolver = RecordResolver(vocabulary) if vocabulary else None
        self.usable_count = 0
        self.first_skip_message = ""
        for part in self.read_parts(*self.register_files(files, vocabulary)):
            records = self.iter_records(part)
            if resolver:
                records = map(resolver, records)
            jsonl.write_records(records, sys.stdout.buffer)
        self.check_overrides()
        if resolver and (unknown := sorted(resolver.unresolved_names - self.printed_names)):
            shown, omitted = unknown[:MAX_NAMES_SHOWN], unknown[MAX_NAMES_SHOWN:]
            more = f" and {len(omitted):,} more" if omitted else ""
            self.print_note(f"Not in the vocabulary: {'; '.join(shown)}{more}.")
        if not self.usable_count:
            raise UserError(
                f"No record could be used. {self.first_skip_message}", code="no_usable_records"
            )

    def iter_records(self, part: FilePart) -> Iterator[Record]:
        counts: Counter[str] = Counter(read=0)
        for entry in part.entries:
            if isinstance(entry, Record):
                counts["read"] += 1
                counts["of them not indexed"] += entry.terms is None
                yield entry
            elif isinstance(entry, Withdrawal):
                counts["withdrawn"] += 1
                self.print_note(f"{part.name}: PMID {entry.pmid} is withdrawn.")
            else:
                counts["skipped"] += 1
                pmid = f" (PMID {entry.pmid})" if entry.pmid else ""
                message = f"{part.name}, {entry.location}{pmid} was skipped: {entry.reason}."
                self.first_skip_message = self.first_skip_message or message
                self.print_note(message)
        self.usable_count += counts["read"] + counts["withdrawn"]
        kinds = ("read", "of them not indexed", "withdrawn", "skipped")
        self.part_summary = ", ".join(f"{counts[kind]:,} {kind}" for kind in kinds if counts[kind])

    def describe_part(self, part: FilePart) -> str:
        return f"{part.format.name}; {self.part_summary}. {part.format.caution}".strip()
