from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from metrics.rating_results import descriptions, detail_tables, tables
from metrics.rating_results.margin import check_margin
from metrics.rating_results.reader import RatingsFile, read_ratings
from mtifl_eval.citations.formats.mapping import AmbiguousFileError, FileMapper
from mtifl_eval.citations.management.base import CITATION_OPTIONS, MappingCommand
from mtifl_eval.core.errors import UserError
from mtifl_eval.core.text import format_count
from mtifl_eval.reporting.tables import sanitize_text
from surveys.rating.planner import DEFAULT_MARGIN


class Command(MappingCommand):
    excluded_options = CITATION_OPTIONS
    help = (
        "Analyze ratings from a CSV or Excel file with the columns rater, pmid, journal, arm, "
        "question and rating, or with a column for each question."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("ratings", metavar="RATINGS")
        parser.add_argument(
            "--reference",
            metavar="ARM",
            default="",
            help="the arm that the others are compared with "
            "(default: Reference, Control, Human or Manual, or else the first in the file)",
        )
        parser.add_argument(
            "--margin",
            type=float,
            default=DEFAULT_MARGIN,
            metavar="POINTS",
            help="how much worse still counts as good enough (default: %(default)s)",
        )
        parser.add_argument("--json", action="store_true")

    def _read_file(self, path: Path) -> RatingsFile:
        (input_file,) = self.register_files([path])
        mapper = FileMapper(path.name, input_file.options)
        try:
            file = read_ratings(path, mapper)
        except UserError as error:
            # The base class prints the mapping of an ambiguous file.
            if mapper.mapping.settings and not isinstance(error, AmbiguousFileError):
                self.print_mapping(mapper.mapping, "not read.")
            raise
        rating_count = sum(answer.rating is not None for answer in file.answers)
        self.print_mapping(mapper.mapping, f"{format_count(rating_count, 'rating')}.")
        input_file.mappings.append(mapper.mapping)
        self.check_overrides()
        return file

    def handle(self, *, ratings: str, reference: str, margin: float, **options: Any) -> None:
        check_margin(margin)
        file = self._read_file(Path(ratings))
        plan = file.build_plan(reference, margin)
        if not reference and len(plan.arms) > 1:
            self.print_note(f"The reference is {plan.arms[0]}; --reference chooses another.")

        from metrics.stats.analysis import analyze_ratings

        analysis = analyze_ratings(file.answers, plan)
        if options["json"]:
            self.print_json(descriptions.serialize_analysis(analysis))
            return
        cells = analysis.pooled + analysis.cells
        self.stdout.write(sanitize_text(descriptions.format_headline(analysis)) + "\n\n")
        self.print_tables(
            tables.build_difference_table(analysis, cells),
            tables.build_satisfaction_table(analysis, cells),
            tables.build_average_table(analysis, analysis.distributions),
            tables.build_agreement_table(analysis, cells),
            detail_tables.build_rater_table(analysis, {}),
        )
