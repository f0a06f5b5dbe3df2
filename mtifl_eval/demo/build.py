"""Populates the demo's database with invented users, citations and results."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from importlib import import_module

from django.db import connection
from django.utils import timezone

from mtifl_eval.accounts.actions import create_user
from mtifl_eval.accounts.models import Role
from mtifl_eval.citations.actions import import_records
from mtifl_eval.demo.corpus import Corpus
from mtifl_eval.jobs.models import Job
from mtifl_eval.jobs.runner import execute_job, get_claimable_jobs, run_job_now
from mtifl_eval.mesh.actions import store_vocabulary

ROLES_BY_USERNAME = {
    "admin": Role.ADMIN,
    "head": Role.HEAD,
    "senior": Role.SENIOR,
    **{f"indexer{number}": Role.INDEXER for number in range(1, 5)},
}
# Each app has a `demo.populate_demo()`, which may use the data of the apps before it.
DEMO_APPS = [
    "surveys.rating",
    "metrics.comparisons",
    "metrics.rating_results",
    "surveys.review",
    "surveys.corrections",
    "metrics.suggestions",
    "metrics.summaries",
    "metrics.search_loss",
    "metrics.monitoring",
]
# Another process runs these meanwhile. An app that needs the result of one calls `run_job_now`.
BACKGROUND_JOB_TYPES = (
    "suggestions.train_model",
    "suggestions.run_experiment",
    "summaries.update_summary",
    "summaries.update_journal_profile",
    "search_loss.update_analysis",
    "ratings.analyze_study",
    "ratings.analyze_upload",
)


def populate_with_worker() -> None:
    """Call `populate_database` with a forked process for the background jobs."""
    connection.close()  # the child must not share it
    with multiprocessing.get_context("fork").Pool(1, _prepare_worker) as pool:
        populate_database(lambda job_id: pool.apply_async(execute_job, [job_id]))


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its threads would compete with the parent process
    import_module("sklearn.neural_network")  # while the parent process writes the citations


def populate_database(send_job: Callable[[int], object] = lambda job_id: None) -> None:
    """`send_job` receives the ids of background jobs. Those that it does not run are run last."""
    admin, *_ = [
        create_user(username=name, roles=[role]) for name, role in ROLES_BY_USERNAME.items()
    ]
    corpus = Corpus(timezone.localdate())
    corpus.write()
    store_vocabulary(corpus.mesh, file_name="The demo's excerpt of MeSH", user=admin)
    import_records(corpus.medline, source="MEDLINE", name="Invented citations", user=admin)
    import_records(corpus.first_line, source="MTI", name="Invented suggestions", user=admin)
    import_module("metrics.suggestions.demo").queue_training()
    dispatch_jobs(send_job)
    for app in DEMO_APPS:
        import_module(f"{app}.demo").populate_demo()
        dispatch_jobs(send_job)
    # From the end of the queue, since the worker starts at its beginning.
    while job := Job.objects.exclude(state=Job.State.DONE).order_by("pk").last():
        run_job_now(job)


def dispatch_jobs(send_job: Callable[[int], object]) -> None:
    """Send the queued background jobs, newest first, and run the others."""
    queued = get_claimable_jobs().order_by("pk")
    for job in queued.filter(type_name__in=BACKGROUND_JOB_TYPES).reverse():
        send_job(job.pk)
    while next_job := queued.exclude(type_name__in=BACKGROUND_JOB_TYPES).first():
        run_job_now(next_job)
