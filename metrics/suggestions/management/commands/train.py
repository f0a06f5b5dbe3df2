import os
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from metrics.recommender.gene_files import GeneOptions, parse_organisms
from metrics.recommender.methods import RECOMMENDED_CITATIONS
from mtifl_eval.citations.management.base import MappingCommand
from mtifl_eval.core.errors import UserError
from mtifl_eval.mesh.file_cache import read_cached_vocabulary


class Command(MappingCommand):
    help = "Train the built-in indexer on files of indexed citations."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("files", nargs="+", type=Path, metavar="FILE", help="citations with text and MeSH")
        add("--mesh", required=True, type=Path, metavar="FILE", help="a MeSH descriptor file")
        add("--out", required=True, type=Path, metavar="MODEL", help="the model file to write")
        add("--genes", type=Path, metavar="FILE", help="NCBI's gene_info, for GRC, Pool and Common")
        add("--gene-links", type=Path, metavar="FILE", help="generifs_basic or gene2pubmed")
        add("--organisms", metavar="IDS", help='taxonomy ids, or "all" (default: 9606, human)')
        add("--gene-frequency", action="store_true", help="weigh genes by how often they are named")

    def handle(self, *, files: list[Path], mesh: Path, out: Path, **options: Any) -> None:
        from metrics.recommender.model import GeneFiles, train_recommender
        from metrics.recommender.storage import save_model

        genes, links = options["genes"], options["gene_links"]
        gene_files = None
        if genes and links:
            organisms = parse_organisms(options["organisms"] or "9606")
            gene_options = GeneOptions(organisms, options["gene_frequency"])
            gene_files = GeneFiles(genes, links, (genes.name, links.name), gene_options)
        elif genes or links or options["organisms"] or options["gene_frequency"]:
            raise UserError(
                "To train with genes, give both --genes and --gene-links.",
                code="incomplete_gene_options",
            )
        _check_destination(out, [*files, mesh, genes, links])

        vocabulary = read_cached_vocabulary(mesh)
        inputs = self.read_latest_records(*self.register_files(files, vocabulary))
        self.check_overrides()
        if inputs.machine_files:
            raise UserError(
                f"{inputs.machine_files[0]}: this file holds a machine's suggestions, which cannot "
                "be training labels; leave it out.",
                code="machine_output_as_labels",
            )
        if count := sum(record.method == "Automated" for record in inputs.records.values()):
            self.print_note(f"{count:,} of these records were indexed by machine (Automated).")
        printed_steps = set()

        def print_step(fraction: float, step: str) -> None:
            if step not in printed_steps:
                printed_steps.add(step)
                self.print_note(f"{step}…")

        model = train_recommender(
            inputs.records.values(),
            vocabulary,
            origin=[file.name for file in files],
            gene_files=gene_files,
            progress=print_step,
        )
        save_model(model, out)
        provenance = model.provenance
        if provenance.excluded_count or inputs.skipped:
            self.print_note(
                f"Left out: {provenance.excluded_count:,} without text or headings, "
                f"{len(inputs.skipped):,} that could not be read."
            )
        if gene_files:
            self.print_note(
                f"{provenance.linked_citation_count:,} training citations are linked to a gene."
            )
        if provenance.citation_count < RECOMMENDED_CITATIONS:
            self.print_note(
                f"Too few citations for good suggestions: use {RECOMMENDED_CITATIONS:,} or more."
            )
        self.stdout.write(
            f"Trained on {provenance.citation_count:,} citations; the model is in {out}."
        )


def _check_destination(out: Path, inputs: list[Path | None]) -> None:
    """Raise UserError if `out` is unusable, so that the error comes before the training."""
    if out.is_dir():
        cause = "this is a directory; give --out the name of a file"
    elif not os.access(out.parent, os.W_OK):
        cause = "its directory does not exist or is not writable"
    elif out.resolve() in [each.resolve() for each in inputs if each]:
        cause = "this is one of the input files; give --out another name"
    else:
        return
    raise UserError(f"{out}: {cause}.", code="invalid_output_path")
