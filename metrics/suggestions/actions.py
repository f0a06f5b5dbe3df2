import shutil
from collections.abc import Iterable
from uuid import uuid4

import msgspec
from django.conf import settings
from django.core.files import File
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet

from metrics.comparisons.actions import create_comparison
from metrics.comparisons.models import Comparison
from metrics.comparisons.references import resolve_source
from metrics.recommender.gene_files import GeneOptions, check_headers
from metrics.recommender.methods import (
    MAX_CITATIONS,
    Method,
    require_min_citations,
    validate_min_neighbors,
)
from metrics.suggestions.models import Experiment, GeneTables, IndexingModel, Run
from mtifl_eval.accounts import audit
from mtifl_eval.accounts.models import User
from mtifl_eval.citations.models import Batch, Source
from mtifl_eval.citations.selection import Selection, select_term_sets
from mtifl_eval.core.errors import UserError
from mtifl_eval.jobs.actions import enqueue_job
from mtifl_eval.mesh.queries import get_current_release


def add_gene_tables(*, genes: File, links: File, user: User | None) -> GeneTables:
    directory = f"uploads/genes-{uuid4().hex}"
    paths = [f"{directory}/genes", f"{directory}/links"]
    names = str(genes.name), str(links.name)
    (settings.DATA_DIR / directory).mkdir(parents=True)
    try:
        for file, path in zip((genes, links), paths, strict=True):
            with (settings.DATA_DIR / path).open("wb") as copy:
                copy.writelines(file.chunks())
        check_headers(settings.DATA_DIR / paths[0], settings.DATA_DIR / paths[1], names)
    except BaseException:
        shutil.rmtree(settings.DATA_DIR / directory)
        raise
    tables = GeneTables.objects.create(
        genes_name=names[0], genes_path=paths[0], links_name=names[1], links_path=paths[1]
    )
    audit.record_event(user, "genes.added", f"Added the gene tables {tables}.")
    return tables


def remove_gene_tables(*, tables: GeneTables, user: User | None) -> None:
    """Delete `tables`. Trained models keep working, because each stores its own gene index."""
    if IndexingModel.objects.filter(gene_tables=tables, path="").exists():
        raise UserError(
            "A model that is not yet trained needs these tables.", code="gene_tables_in_use"
        )
    audit.record_event(user, "genes.removed", f"Removed the gene tables {tables}.")
    tables.delete()
    shutil.rmtree((settings.DATA_DIR / tables.genes_path).parent, ignore_errors=True)


def get_model_sources(name: str) -> QuerySet[Source]:
    """Return the sources that have the names of the runs of a model called `name`."""
    return Source.objects.filter(Q(name__iexact=name) | Q(name__istartswith=f"{name} ("))


def validate_model_name(name: str, own_sources: Iterable[Source] = ()) -> None:
    # The model's suggestions are stored under its name, so no existing source may have that name.
    if set(get_model_sources(name)) - set(own_sources):
        message = f"There is already a source called “{name}”; choose another name."
        raise UserError(message, code="duplicate_source_name")
    if "(" in name:
        message = "A model's name cannot contain “(”, which its sources use to show the method."
        raise UserError(message, code="invalid_model_name")


def create_model(
    *,
    name: str,
    selection: Selection,
    gene_tables: GeneTables | None = None,
    gene_options: GeneOptions | None = None,
    user: User | None = None,
) -> IndexingModel:
    if not get_current_release():
        message = "Load a MeSH vocabulary first: a model matches its entry terms."
        raise UserError(message, code="no_vocabulary")
    validate_model_name(name)
    selection = resolve_source(selection)
    require_min_citations(_count_indexed(selection), "with MeSH headings")
    model = IndexingModel(
        name=name,
        selection=selection.to_json(),
        description=selection.describe(),
        gene_tables=gene_tables,
        gene_options=msgspec.to_builtins(gene_options or GeneOptions()) if gene_tables else None,
        created_by=user,
    )
    try:
        with transaction.atomic():
            _save_and_enqueue(model, "suggestions.train_model", f"Training {name}")
            audit.record_event(user, "model.created", f"Started to train the model {name}.")
    except IntegrityError:
        message = f"There is already a model called “{name}”; choose another name."
        raise UserError(message, code="duplicate_model_name") from None
    return model


def start_run(
    *,
    model: IndexingModel,
    batches: Iterable[Batch],
    method: Method = Method.RANKED,
    min_neighbors: int = 1,
    user: User | None = None,
) -> Run:
    _require_trained(model, method)
    validate_min_neighbors(method, min_neighbors)
    run = Run(model=model, method=method, min_neighbors=min_neighbors, created_by=user)
    with transaction.atomic():
        _save_and_enqueue(run, "suggestions.suggest_terms", f"Running {run.source_name}")
        run.batches.set(batches)
    return run


def start_experiment(
    *,
    model: IndexingModel,
    selection: Selection,
    naming_a_gene: bool = False,
    genetics_journals: bool = False,
    user: User | None = None,
) -> Experiment:
    _require_trained(model, Method.GRC)
    selection = resolve_source(selection)
    if not _count_indexed(selection):
        raise UserError("No indexed citation matches this selection.", code="no_test_citations")
    experiment = Experiment(
        model=model,
        selection=selection.to_json(),
        description=selection.describe(),
        naming_a_gene=naming_a_gene,
        genetics_journals=genetics_journals,
        created_by=user,
    )
    with transaction.atomic():
        _save_and_enqueue(experiment, "suggestions.run_experiment", f"Experiment with {model}")
    return experiment


def score_run(*, run: Run, user: User | None = None) -> Comparison:
    """Create a comparison of `run` with the source that its model was trained on."""
    if not run.output or run.output.state != Batch.State.DONE:
        raise UserError("This run has no stored suggestions.", code="run_without_output")
    first_line = Selection(source=run.source_name, batches=(run.output.pk,))
    final = Selection(source=resolve_source(run.model.training_selection).source)
    name = f"{run.source_name} against {final.source}"
    return create_comparison(first_line=first_line, final=final, name=name, user=user)


def delete_model(*, model: IndexingModel, user: User | None) -> None:
    """Delete `model` and its file. Its term sets stay, since ratings may refer to them."""
    instances = [model, *model.runs.all(), *model.experiments.all()]
    if any(each.job and each.job.is_active for each in instances):
        message = f"{model} has queued or running jobs; cancel them or wait until they finish."
        raise UserError(message, code="model_has_active_jobs")
    audit.record_event(user, "model.deleted", f"Deleted the model {model}.")
    model.delete()
    if model.path:
        model.file_path.unlink(missing_ok=True)


def _count_indexed(selection: Selection) -> int:
    count = select_term_sets(selection).filter(heading_count__gt=0).count()
    if count > MAX_CITATIONS:
        message = f"{count:,} citations match, and the limit is {MAX_CITATIONS:,}; select fewer."
        raise UserError(message, code="too_many_citations")
    return count


def _require_trained(model: IndexingModel, method: Method) -> None:
    if not model.path:
        raise UserError(f"{model} is not trained yet.", code="model_not_trained")
    if method not in model.methods:
        message = f"{method.label} needs genes, and {model} was trained without gene tables."
        raise UserError(message, code="model_without_genes")


def _save_and_enqueue(
    instance: IndexingModel | Run | Experiment, type_name: str, title: str
) -> None:
    instance.save()
    instance.job = enqueue_job(type_name, title=title, user=instance.created_by, pk=instance.pk)
    instance.save(update_fields=["job"])
