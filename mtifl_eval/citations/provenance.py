"""What has been imported, and the sentences that describe it in a report's methods."""

from datetime import date

import msgspec
from django.db.models import Q
from django.utils import timezone

from mtifl_eval.citations.formats.detect import PUBMED_XML
from mtifl_eval.citations.models import Citation
from mtifl_eval.citations.queries import CORRECTED_FORMAT, get_imported_batches, get_imported_files
from mtifl_eval.core.text import format_count


class ImportTotals(msgspec.Struct, kw_only=True):
    """Summaries store it as JSON, so a new field needs a default."""

    file_count: int
    formats: list[str]
    import_dates: list[date]  # the first and the last, or one if they are the same
    record_count: int
    skipped_count: int

    def describe(self) -> str:
        """Return a clause such as "We imported 3 records from 1 file (RIS) on 2 May 2026"."""
        if not self.import_dates:
            return "We imported no records"
        dates = " and ".join(map(format_long_date, self.import_dates))
        return (
            f"We imported {format_count(self.record_count, 'record')} from "
            f"{format_count(self.file_count, 'file')} ({', '.join(self.formats)}) "
            f"{'between' if self.import_dates[1:] else 'on'} {dates}"
        )

    def list_method_rules(self) -> list[str]:
        """Return the sentences that say how the indexing method was inferred, if it was."""
        if PUBMED_XML.name not in self.formats:
            return []
        return [
            "In PubMed XML the method was the IndexingMethod attribute. An indexed record without "
            "it was classed as Manual if its status was MEDLINE or OLDMEDLINE, it was completed "
            "before April 2022, and its file's DTD was from 2019 or later."
        ]


def format_long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def read_import_totals() -> ImportTotals:
    """Count the imports. A model's suggestions and corrected copies were derived from those."""
    derived_files = get_imported_files().filter(
        Q(source__is_model=True) | Q(format=CORRECTED_FORMAT)
    )
    # A derived batch counts if it is the only remaining origin of a citation.
    derived_ids = [
        pk
        for pk in set(derived_files.values_list("batch", flat=True))
        if not Citation.objects.filter(batch=pk).exists()
    ]
    batches = list(get_imported_batches().exclude(pk__in=derived_ids))
    files = get_imported_files().exclude(batch__in=derived_ids)
    days = sorted({timezone.localdate(each.finished_at or each.created_at) for each in batches})
    return ImportTotals(
        file_count=files.count(),
        formats=sorted(files.order_by().values_list("format", flat=True).distinct()),
        import_dates=days[:1] + days[1:][-1:],
        record_count=sum(each.total for each in batches),
        skipped_count=sum(each.skipped for each in batches),
    )
