from metrics.search_loss.actions import create_analysis
from metrics.search_loss.models import Kind


def populate_demo() -> None:
    create_analysis(kind=Kind.TITLES, name="Named in the title but not indexed")
