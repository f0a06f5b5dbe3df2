"""The base class of commands that read files: it prints mappings and accepts overrides."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import groupby, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from django.core.management.base import CommandParser
from more_itertools import side_effect

from mtifl_eval import commands
from mtifl_eval.citations.formats.files import (
    FilePart,
    LatestRecords,
    collect_compact_records,
    collect_latest_records,
    read_parts,
)
from mtifl_eval.citations.formats.mapping import (
    DROP,
    KEEP,
    OPTIONS,
    AmbiguousFileError,
    FileMapping,
    ReadOptions,
    Setting,
    format_argument,
)
from mtifl_eval.citations.formats.ordering import RecordT
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.term_spool import SpooledRecord, TermSpool
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.subprocesses import ForkedWorker
from mtifl_eval.mesh.vocabulary import Vocabulary
from mtifl_eval.reporting.tables import sanitize_text

RATING_OPTIONS = frozenset({"scale", "scale-label", "agreement"})
CITATION_OPTIONS = frozenset(
    {"separator", "comma", "notation", "term-set", "date-order", "key", "select", "term"}
)
MAX_NAMES_SHOWN = 10
MIN_PARALLEL_BYTES = 1_000_000  # a smaller file is read faster than a subprocess returns it


@dataclass(frozen=True)
class OverrideArgument:
    option: str
    text: str  # "VALUE" or "SUBJECT=VALUE"
    target: str  # the preceding --for, or "" for every file

    def get_overrides(self) -> dict[str, str]:
        """Return a value by key for each "=" in `text`, since both sides can contain one."""
        if not OPTIONS[self.option].subject:
            return {self.option: self.text}
        return {
            f"{self.option}:{self.text[:index]}": self.text[index + 1 :]
            for index, character in enumerate(self.text)
            if character == "="
        }

    def __str__(self) -> str:
        return format_argument(self.option, self.text)


class _AppendOverride(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, text: Any, option_string: Any = None) -> None:
        if OPTIONS[self.const].subject and "=" not in text:
            raise argparse.ArgumentError(self, f"expected {self.metavar}, got “{text}”")
        argument = OverrideArgument(self.const, text, namespace.override_target)
        namespace.override_arguments = (*namespace.override_arguments, argument)


@dataclass
class InputFile:
    """A file on the command line, with the options to read it with."""

    path: Path
    targets: tuple[str, ...]  # the values of --for that select it
    options: ReadOptions
    mappings: list[FileMapping] = field(default_factory=list)  # one per archive member read


class MappingCommand(commands.Command):
    """Call `register_files`, read them, then call `check_overrides` before using the records."""

    excluded_options = RATING_OPTIONS
    target_help = "apply the options that follow to this file only"

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        group = parser.add_argument_group(
            "mapping", "Override the mapping that is printed for each file. Each can be repeated."
        )
        parser.set_defaults(override_target="")
        if "for" not in self.excluded_options:
            group.add_argument(
                "--for", dest="override_target", metavar="FILE", help=self.target_help
            )
        for name, option in OPTIONS.items():
            if name not in self.excluded_options:
                group.add_argument(
                    f"--{name}",
                    action=_AppendOverride,
                    dest="override_arguments",
                    const=name,
                    default=(),
                    metavar=f"{option.subject}=VALUE" if option.subject else "VALUE",
                    help=option.description.replace("%", "%%"),
                )
        return parser

    def execute(self, *args: Any, **options: Any) -> Any:
        self.override_arguments: Sequence[OverrideArgument] = options["override_arguments"]
        self.input_files: list[InputFile] = []
        self.printed_names: set[str] = set()  # the unknown names that mappings have listed
        self.incomplete_mapping: FileMapping | None = None  # of the part that is being read
        try:
            with ExitStack() as self.resources:
                return super().execute(*args, **options)
        except AmbiguousFileError as error:
            self.print_mapping(error.mapping, "not read.")
            # A mistyped answer would otherwise only repeat the question.
            options_asked = {setting.option for setting in error.mapping.questions}
            for argument in self._find_unmatched(error.mapping.settings):
                if argument.option in options_asked:
                    self.print_note(_describe_unmatched(argument, error.mapping.settings))
            raise
        except UserError:
            # Other settings may make the file readable.
            if self.incomplete_mapping and self.incomplete_mapping.settings:
                self.print_mapping(self.incomplete_mapping, "not read.")
            raise

    def register_files(
        self,
        paths: Sequence[Path],
        vocabulary: Vocabulary | None = None,
        *,
        roles: Sequence[str] = (),
        defaults: ReadOptions | None = None,
    ) -> list[InputFile]:
        """Return an InputFile per path. `roles` are further --for values for the first paths."""
        defaults = defaults or ReadOptions(get_vocabulary=lambda: vocabulary)
        has_targets = len(paths) > 1 and "for" not in self.excluded_options
        for index, path in enumerate(paths):
            targets = (*roles[index : index + 1], str(path), path.name)
            overrides: dict[str, str] = {}
            for argument in self.override_arguments:
                if _is_applicable(argument, targets):
                    overrides |= argument.get_overrides()
            prefix = format_argument("for", targets[0]) + " " if has_targets else ""
            options = replace(defaults, overrides=overrides, argument_prefix=prefix)
            self.input_files.append(InputFile(path, targets, options))
        for argument in self.override_arguments:
            if not any(_is_applicable(argument, file.targets) for file in self.input_files):
                expected = ", ".join(file.targets[0] for file in self.input_files)
                raise UserError(
                    f"{format_argument('for', argument.target)} names no input file; "
                    f"expected one of {expected}.",
                    code="unknown_override_target",
                )
        return self.input_files

    def read_parts(self, *files: InputFile) -> Iterator[FilePart]:
        """Yield the parts of `files`, and print each one's mapping once it is consumed."""
        for file in files:
            for part in read_parts(file.path, options=file.options):
                self.incomplete_mapping = part.mapping
                yield part
                self.incomplete_mapping = None
                self._record_mapping(file, part.mapping, self.describe_part(part))

    def _record_mapping(self, file: InputFile, mapping: FileMapping, description: str) -> None:
        file.mappings.append(mapping)
        self.print_mapping(mapping, description)

    def read_latest_records(self, *files: InputFile) -> LatestRecords[Record]:
        return collect_latest_records(self.read_parts(*files))

    def create_spooler(self) -> Callable[[Record], SpooledRecord]:
        """Return a function that drops a record's text and moves its terms to a temporary file."""
        return TermSpool(self.resources.enter_context(TemporaryFile()).fileno()).add_record

    def iter_compact_files(
        self,
        files: Sequence[InputFile],
        create_compactor: Callable[[], Callable[[Record], RecordT]],
    ) -> Iterator[LatestRecords[RecordT]]:
        """Yield `collect_compact_records` of each file. A subprocess reads a large last file."""

        def read_file(file: InputFile) -> LatestRecords[RecordT]:
            return collect_compact_records(self.read_parts(file), create_compactor())

        if len(files) < 2 or not all(map(_is_large_file, files[-2:])):
            yield from map(read_file, files)
            return
        *others, last = files
        compact_record = create_compactor()

        def read_silently(
            _: None,
        ) -> tuple[LatestRecords[RecordT], list[tuple[FileMapping, str]]] | None:
            parts: list[FilePart] = []
            with suppress(UserError):
                reader = side_effect(parts.append, read_parts(last.path, options=last.options))
                latest = collect_compact_records(reader, compact_record)
                return latest, [(part.mapping, self.describe_part(part)) for part in parts]
            return None

        worker = self.resources.enter_context(closing(ForkedWorker(read_silently)))
        worker.submit(None)
        yield from map(read_file, others)
        if result := worker.get_result(is_last=True):
            for mapping, description in result[1]:
                self._record_mapping(last, mapping, description)
        # An invalid file is read again here, which prints its mappings before its error.
        yield result[0] if result else read_file(last)

    def describe_part(self, part: FilePart) -> str:
        return f"{part.format.name}. {part.format.caution}".strip()

    def print_mapping(self, mapping: FileMapping, description: str) -> None:
        check = mapping.term_check
        summary = f" Headings: {check.format_summary()}." if check else ""
        self.print_note(sanitize_text(f"{mapping.file_name}: {description}{summary}"))
        for line in _iter_mapping_lines(mapping):
            self.print_note(sanitize_text(f"  {line}"))
        self.printed_names.update(each.subject for each in _get_unknown_name_settings(mapping))

    def check_overrides(self) -> None:
        """Raise UserError for an override that matches no setting in the files' `mappings`."""
        for argument in self._find_unmatched():
            message = _describe_unmatched(argument, self._get_settings(argument))
            raise UserError(sanitize_text(message), code="unmatched_override")

    def _get_settings(self, argument: OverrideArgument) -> list[Setting]:
        return [
            setting
            for file in self.input_files
            if _is_applicable(argument, file.targets)
            for mapping in file.mappings
            for setting in mapping.settings
        ]

    def _find_unmatched(self, other_settings: Sequence[Setting] = ()) -> list[OverrideArgument]:
        return [
            argument
            for argument in self.override_arguments
            if argument.get_overrides()
            .keys()
            .isdisjoint(
                key
                for setting in (*self._get_settings(argument), *other_settings)
                for key in (setting.key, setting.single_line_key)
            )
        ]


def _is_large_file(file: InputFile) -> bool:
    return file.path.is_file() and file.path.stat().st_size >= MIN_PARALLEL_BYTES


def _is_applicable(argument: OverrideArgument, targets: Sequence[str]) -> bool:
    return not argument.target or str(Path(argument.target)) in targets


def _describe_unmatched(argument: OverrideArgument, settings: Sequence[Setting]) -> str:
    message = f"{argument} matches no setting of {argument.target or 'any file'}"
    same_option = [setting for setting in settings if setting.option == argument.option]
    if argument.option == "term" and not same_option:
        return f"{message}; it applies to typed or generated names that a vocabulary lacks."
    if argument.option == "select" and not same_option:
        return f"{message}; no record has that label (`mtifl-eval read` prints labels)."
    if not settings:
        return f"{message}; the format has no settings."
    key, value = list(argument.get_overrides().items())[-1]
    by_key = {setting.key.lower(): setting for setting in same_option or settings}
    nearest = by_key[get_close_matches(key.lower(), by_key, n=1, cutoff=0)[0]]
    value = value if same_option else nearest.value or "VALUE"
    return f"{message}; the nearest is {nearest.format_argument(value)}"


def _iter_mapping_lines(mapping: FileMapping) -> Iterator[str]:
    """Yield the settings as arguments, one line per option, and then the notes."""
    order = list(OPTIONS)
    settings = sorted(mapping.settings, key=lambda setting: order.index(setting.option))
    for _, group in groupby(settings, key=lambda setting: setting.option):
        arguments = [
            setting.format_argument(setting.value)
            for setting in group
            if setting.value is not None and (setting.option != "term" or setting.is_overridden)
        ]
        if arguments:
            yield " ".join(arguments)
    yield from (f"Not read: {text}" for text in mapping.unused)
    yield from mapping.notes
    if mapping.has_untrusted_terms:
        yield "Its terms are unreliable; fetch its PMIDs on the PubMed page instead."
    if not (check := mapping.term_check):
        return
    if check.folded:
        pairs = [f"{name} → {preferred}" for name, preferred in check.folded.items()]
        yield f"Respelled: {_format_truncated(pairs, check.folded_count)}."
    unknown = _get_unknown_name_settings(mapping)
    for setting in unknown:
        nearest = next((value for value in setting.choices if value not in (KEEP, DROP)), None)
        hint = f" Nearest: {setting.format_argument(nearest)}" if nearest else ""
        yield f"“{setting.subject}”: {setting.explanation}{hint}"
    if unknown and check.unknown_count > len(unknown):
        yield f"Not in MeSH: {check.unknown_count - len(unknown):,} more."


def _get_unknown_name_settings(mapping: FileMapping) -> list[Setting]:
    settings = (each for each in mapping.settings if each.option == "term" and each.value == KEEP)
    return list(islice(settings, MAX_NAMES_SHOWN))


def _format_truncated(items: list[str], total_count: int) -> str:
    shown = items[:MAX_NAMES_SHOWN]
    more = f" and {total_count - len(shown):,} more" if total_count > len(shown) else ""
    return "; ".join(shown) + more
