import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping
from itertools import compress
from pathlib import Path
from typing import Any

from metrics.scoring.evaluation import Evaluation, compare_evaluations, require_shared_labels
from metrics.scoring.exclusions import format_machine_warning
from metrics.scoring.inputs import ScoringInputs, ScoringSettings, Source
from metrics.scoring.options import DEFAULT_MAX_DROP, ScoringOptions
from metrics.scoring.profiles import compute_record_profile
from metrics.summaries.printing import ScoringCommand
from mtifl_eval.citations.formats import label_files
from mtifl_eval.citations.formats.files import LatestRecords
from mtifl_eval.citations.formats.label_tables import LabelTable
from mtifl_eval.citations.management.base import InputFile, MappingCommand
from mtifl_eval.citations.renames import VocabularyRequiredError
from mtifl_eval.citations.term_spool import SpooledRecord
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.text import format_count
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.file_cache import read_cached_vocabulary
from mtifl_eval.mesh.resolution import resolve_id_or_name
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary

MAX_PRINTED_SKIPS = 5


class Command(MappingCommand, ScoringCommand):
    help = "Score suggested terms against a reference. Either file can be in any format we read."
    target_help = "apply the options that follow only to first-line, final or the named file"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("first_line", metavar="FIRST_LINE", type=Path)
        parser.add_argument("final", metavar="FINAL", type=Path)
        parser.add_argument(
            "--mesh", metavar="FILE", type=Path, help="a vocabulary, for renames and reasons"
        )
        parser.add_argument(
            "--names-as-text",
            action="store_true",
            help="compare heading names as text even across MeSH years; a rename is then an edit",
        )
        parser.add_argument(
            "--also",
            metavar="FILE",
            type=Path,
            action="append",
            default=[],
            help="other suggested terms, to set side by side and test against; can be repeated",
        )
        parser.add_argument(
            "--check-tags",
            metavar="LIST",
            help="ids or names, separated by semicolons, in place of the usual 33",
        )
        self.add_output_arguments(parser, "a column of FINAL")
        group = self.add_measure_arguments(parser)
        group.add_argument(
            "--grades",
            metavar="FILE",
            type=Path,
            help="a table of doc_id, label_id and grade (0 to 3), for graded measures",
        )
        self.add_gate_arguments(parser, "FILE", Path)

    def handle(self, *, first_line: Path, final: Path, mesh: Path | None, **options: Any) -> None:
        self.check_options(options)
        self.skipped: list[dict[str, Any]] = []
        self.reference_warning: str | None = None
        first_lines, baseline = [first_line, *options["also"]], options["baseline"]
        if repeated := [path for path in first_lines if first_lines.count(path) > 1]:
            raise UserError(
                f"{repeated[0]} is given twice as suggested terms.", code="duplicate_first_line"
            )
        settings = _build_settings(read_cached_vocabulary(mesh) if mesh else None, options)
        others = options["also"] + [baseline] * bool(baseline and baseline not in first_lines)
        files = self.register_files(
            [first_line, final, *others], settings.vocabulary, roles=("first-line", "final")
        )
        if options["profile"]:
            firsts, finals = (records.values() for records in self.iter_records(files))
            self.check_overrides()
            result = compute_record_profile(firsts, finals)
            self.print_profile(result, [str(first_line), str(final)], as_json=options["json"])
            return
        inputs = self.read_inputs(files, settings)
        evaluations = {name: self.evaluate(inputs, name, final) for name in inputs.systems}
        evaluation = evaluations[str(first_line)]
        report = evaluation.build_report(options["by"])
        report["skipped"], report["reference_warning"] = self.skipped, self.reference_warning
        if options["also"]:
            compared = [evaluations[str(path)] for path in first_lines]
            report["side_by_side"] = compare_evaluations(compared)
        if baseline:
            require_shared_labels([evaluation, evaluations[str(baseline)]])
            max_drop = DEFAULT_MAX_DROP if options["max_drop"] is None else options["max_drop"]
            report["baseline"], report["gate"] = evaluation.compare_with_baseline(
                evaluations[str(baseline)], max_drop, options["by"]
            )
            if not report["baseline"]["citations"]:
                raise UserError(
                    f"{first_line} and {baseline} share no scored citation.",
                    code="no_shared_citations",
                )
        self.print_input_notes(evaluation, files)
        self.print_report(report, lambda: _iter_count_rows(evaluation), options)
        if baseline and not report["gate"]["passed"]:
            self.stdout.flush()
            sys.exit(1)

    def read_inputs(self, files: list[InputFile], settings: ScoringSettings) -> ScoringInputs:
        first_line, final, *others = files
        table = label_files.read_label_file(final.path, is_prediction=False, prefer_citations=True)
        tables = [
            table
            if file is final
            else label_files.read_label_file(
                file.path, is_prediction=True, prefer_citations=table is None
            )
            for file in files
        ]
        records = self.iter_records(list(compress(files, (each is None for each in tables))))

        def read_source(source: LabelTable | None) -> Source:
            if source is None:
                return next(records)
            self.print_note(
                f"{source.name}: labels of {format_count(len(source.ids), 'document')}."
            )
            return source

        first_source, reference, *other_sources = map(read_source, tables)
        self.check_overrides()
        names = (str(file.path) for file in (first_line, *others))
        systems = dict(zip(names, (first_source, *other_sources), strict=True))
        return ScoringInputs(systems, reference, settings)

    def evaluate(self, inputs: ScoringInputs, name: str, final: Path) -> Evaluation:
        try:
            evaluation = Evaluation(inputs, name)
        except VocabularyRequiredError as issue:
            raise UserError(
                f"{name} and {final}: {issue}; give one with --mesh, or add --names-as-text.",
                code="vocabulary_required",
            ) from None
        evaluation.require_citations(final)
        for note in evaluation.notes:
            self.print_note(note)
        return evaluation

    def print_input_notes(self, evaluation: Evaluation, files: list[InputFile]) -> None:
        (first_line, final, *_), inputs = files, evaluation.inputs
        is_same_mapping = first_line.options.overrides == final.options.overrides
        # One of Annif's files or directories can hold both sides.
        is_table = isinstance(inputs.reference, LabelTable)
        if is_same_mapping and first_line.path.samefile(final.path) and not is_table:
            self.print_note("Both sides are the same file, so they agree by definition.")
        if mismatch := evaluation.describe_label_mismatch():
            self.print_note(mismatch)
        if not inputs.settings.vocabulary and inputs.uses_mesh(evaluation.pairing.encoder):
            self.print_note(
                "Without --mesh a renamed heading counts as an edit, and there are no reasons."
            )
        if isinstance(finals := inputs.reference, LabelTable):
            return
        if count := sum(finals[pmid].method == "Automated" for pmid in evaluation.pairing.ids):
            self.print_note(
                f"{final.path}: {count:,} of the scored records were indexed by machine "
                "(Automated)."
            )

    def iter_records(self, files: list[InputFile]) -> Iterator[dict[int, SpooledRecord]]:
        spooled = self.iter_compact_files(files, self.create_spooler)
        for file, latest in zip(files, spooled, strict=True):
            self.report_reading(file, latest)
            yield latest.records

    def report_reading(self, file: InputFile, latest: LatestRecords) -> None:
        path = file.path
        for skipped in latest.skipped[:MAX_PRINTED_SKIPS]:
            self.print_note(f"{path}, {skipped.location}: skipped ({skipped.reason}).")
        if more := len(latest.skipped[MAX_PRINTED_SKIPS:]):
            self.print_note(f"{path}: {more:,} more were skipped; --json lists them.")
        self.skipped += [
            {
                "file": str(path),
                "place": skipped.location,
                "reason": skipped.reason,
                "pmid": skipped.pmid,
            }
            for skipped in latest.skipped
        ]
        if latest.machine_files and file.targets[0] == "final":
            self.reference_warning = format_machine_warning(path)


def _build_settings(vocabulary: Vocabulary | None, options: dict[str, Any]) -> ScoringSettings:
    frequencies, grades = options["label_frequencies"], options["grades"]
    return ScoringSettings(
        vocabulary,
        ScoringOptions(**{name: options[name] for name in ScoringOptions.__struct_fields__}),
        _parse_check_tags(options["check_tags"], vocabulary),
        options["names_as_text"],
        label_files.read_frequency_file(frequencies) if frequencies else None,
        label_files.read_grade_file(grades) if grades else None,
    )


def _parse_check_tags(text: str | None, vocabulary: Vocabulary | None) -> Mapping[str, str]:
    if text is None:
        return DEFAULT_CHECK_TAGS
    known = vocabulary or Vocabulary(Descriptor(*tag) for tag in DEFAULT_CHECK_TAGS.items())
    tags = {}
    for term in filter(None, map(str.strip, text.split(";"))):
        if not (descriptor := resolve_id_or_name(known, term)):
            where = "the vocabulary" if vocabulary else "the usual list, and there is no --mesh"
            raise UserError(f"--check-tags: “{term}” is not in {where}.", code="unknown_check_tag")
        tags[descriptor.key] = descriptor.name
    return tags


def _iter_count_rows(evaluation: Evaluation) -> Iterator[tuple]:
    for id, counts in zip(evaluation.pairing.ids, evaluation.counted.counts, strict=True):
        groups = evaluation.groups_by_pmid.get(id)
        cells = (groups.journal.name, groups.issue, groups.month) if groups else ("", "", "")
        yield id, *cells, counts.ravel().tolist()
