"""What the store held when a summary was computed, for its report's methods and counts."""

import msgspec
from django.db.models import Count, Q

from mtifl_eval.citations.provenance import ImportTotals, read_import_totals
from mtifl_eval.citations.queries import get_stored_citations
from mtifl_eval.mesh.queries import get_current_release


class SummaryInputs(ImportTotals, kw_only=True):
    """It is stored as JSON, so a new field needs a default."""

    citation_count: int  # distinct PMIDs, including the withdrawn
    withdrawn_count: int
    summarized_count: int  # distinct PMIDs in the summary's groups
    vocabulary: str  # empty if none was loaded


def read_inputs(summarized_count: int) -> SummaryInputs:
    return SummaryInputs(
        **msgspec.structs.asdict(read_import_totals()),
        summarized_count=summarized_count,
        vocabulary=str(get_current_release() or ""),
        **get_stored_citations().aggregate(
            citation_count=Count("pk"), withdrawn_count=Count("pk", filter=Q(withdrawn=True))
        ),
    )
