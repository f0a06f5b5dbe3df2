"""The demo's model: trained on the manual indexing, run on later citations, and tested."""

from django.core.files.base import ContentFile

from metrics.comparisons.actions import create_system_comparison
from metrics.comparisons.models import Comparison
from metrics.recommender.gene_files import HUMAN_TAXONOMY_ID
from metrics.suggestions import actions, queries
from metrics.suggestions.models import IndexingModel
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.records import Record
from mtifl_eval.citations.models import Citation, Journal
from mtifl_eval.citations.selection import Selection
from mtifl_eval.demo.topics import TOPICS
from mtifl_eval.jobs.runner import run_job_now
from surveys.review.models import ReviewItem

RUN_CITATIONS = 200


def queue_training() -> None:
    admin = User.objects.get(username="admin")
    manual = Selection(source="MEDLINE", methods=("Manual",))
    ids = dict(enumerate(sorted({gene for topic in TOPICS for gene in topic.genes}), 1))
    genes = [f"{HUMAN_TAXONOMY_ID}\t{id}\t{symbol}\t-\t-" for id, symbol in ids.items()]
    links = [
        f"{HUMAN_TAXONOMY_ID}\t{id}\t{record.pmid}"
        for record in queries.iter_indexed_records(manual)
        for id, symbol in ids.items()
        if f" {symbol} " in record.abstract
    ]
    tables = actions.add_gene_tables(
        genes=ContentFile("\n".join(genes).encode(), "invented.gene_info"),
        links=ContentFile("\n".join(links).encode(), "invented.gene2pubmed"),
        user=admin,
    )
    actions.create_model(name="Our model", selection=manual, gene_tables=tables, user=admin)


def populate_demo() -> None:
    admin = User.objects.get(username="admin")
    model = IndexingModel.objects.get()
    assert model.job
    run_job_now(model.job)
    model.refresh_from_db()

    # Include the reviewed citations, so that the review screen shows "possibly missing" headings.
    latest = Citation.objects.order_by("-month", "pk").values_list("pk", flat=True)[:RUN_CITATIONS]
    pmids = sorted({*latest, *ReviewItem.objects.values_list("citation", flat=True)})
    batch = import_records(
        [Record(pmid=pmid) for pmid in pmids], name="Latest and reviewed citations", user=admin
    )
    run = actions.start_run(model=model, batches=[batch], user=admin)
    assert run.job
    run_job_now(run.job)
    run.refresh_from_db()
    mti = Comparison.objects.get(first_line__source="MTI")
    create_system_comparison([mti, actions.score_run(run=run, user=admin)], user=admin)
    journals = Journal.objects.filter(name=TOPICS[0].journal).values_list("pk", flat=True)
    curated = Selection(source="MEDLINE", methods=("Curated",), journals=tuple(journals))
    actions.start_experiment(model=model, selection=curated, naming_a_gene=True, user=admin)
