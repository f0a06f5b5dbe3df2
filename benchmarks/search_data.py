"""The steps of the search benchmark that run inside a site, on SQLite.

The real corpus is imported, and SQL copies its rows under other PMIDs. Each word is therefore as
frequent as in the corpus, but there are fewer distinct words than in as many real citations.
"""

import json
import time
from statistics import median, quantiles

from django.db import connection, transaction
from django.db.models import Model

from benchmarks.harness import measure_milliseconds
from benchmarks.inputs import FIRST_COPIED_PMID, get_data_path
from metrics.summaries.actions import get_or_create_default_summary
from metrics.summaries.updating import update_summary
from mtifl_eval.accounts.actions import create_user
from mtifl_eval.accounts.models import Role, User
from mtifl_eval.citations.consistency import ignore_progress
from mtifl_eval.citations.models import Batch, Citation, Entry, TermSet
from mtifl_eval.citations.queries import get_last_entry_id
from mtifl_eval.mesh.queries import load_current_vocabulary
from mtifl_eval.search.index.execution import Matches
from mtifl_eval.search.index.stored import open_search
from mtifl_eval.search.index.updating import get_index_directory, update_index
from mtifl_eval.search.syntax.strategy import parse_strategy

QUERY_REPEAT_COUNT = 5
QUERIES = [
    "Humans[mh]",
    "Neoplasms[majr]",
    "exp Animals/ not Humans/",
    '"Kidney Diseases/chemically induced"[mh]',
    "pregnan*[ti] NOT Pregnancy[mh]",
    "child*[tiab]",
    "aspirin",
    '"liver injury"[tiab]',
    '"kidney failure"[tiab:~2]',
    "(adverse adj3 (effect* or event* or reaction*)).mp.",
    "((high or elevat* or rais*) adj2 blood pressure).tw.",
]


def copy_citations(citations: str) -> None:
    create_user(username="head", roles=[Role.HEAD])
    last_id, missing_count = get_last_entry_id(), int(citations) - Citation.objects.count()
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA journal_mode = OFF")
        cursor.execute("PRAGMA synchronous = OFF")
        with transaction.atomic():
            cursor.execute("CREATE TEMP TABLE copies (new_id, old_id, old_pmid)")
            originals = list(TermSet.objects.order_by("pk").values_list("pk", "citation"))
            rows = [(last_id + 1 + n, *originals[n % len(originals)]) for n in range(missing_count)]
            cursor.executemany("INSERT INTO copies VALUES (%s, %s, %s)", rows)
            pmid = f"{FIRST_COPIED_PMID} + new_id"
            copy_rows(Citation, "pmid = old_pmid", pmid=pmid)
            copy_rows(TermSet, "id = old_id", id="new_id", citation_id=pmid)
            copy_rows(Entry, "id = old_id", id="new_id", pmid=pmid, term_set_id="new_id")
            Batch.objects.update(last_entry_id=last_id + len(rows), added=last_id + len(rows))


def copy_rows(model: type[Model], condition: str, **changed: str) -> None:
    table, columns = model._meta.db_table, [str(f.column) for f in model._meta.concrete_fields]
    values = ", ".join(changed.get(name, name) for name in columns)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({', '.join(columns)}) "
            f"SELECT {values} FROM copies CROSS JOIN {table} ON {condition}"
        )


def print_results(title: str, rows: list[list[str]], columns: list[str]) -> None:
    print(json.dumps([title, rows, columns]))


def time_indexing() -> None:
    cpu_start = time.process_time()
    milliseconds, _ = measure_milliseconds(update_index)
    cpu_seconds = time.process_time() - cpu_start
    megabytes = sum(path.stat().st_size for path in get_index_directory().iterdir()) / 1e6
    values = [Citation.objects.count(), milliseconds / 1000, cpu_seconds, megabytes]
    columns = ["Citations", "Seconds", "CPU seconds", "MB"]
    print_results("Building the index", [[f"{value:,.0f}" for value in values]], columns)


def time_summary() -> None:
    summary = get_or_create_default_summary()
    milliseconds, _ = measure_milliseconds(update_summary, summary, ignore_progress)
    print_results("Computing the summary", [[f"{milliseconds / 1000:,.0f}"]], ["Seconds"])


def count_lines(text: str) -> list[int]:
    """Parse and run `text` as a request does. Return the count of each line that has one."""
    strategy = parse_strategy(text, load_current_vocabulary())
    search = open_search(user=User.objects.get(), includes_unindexed=True)
    results = search.run_lines(strategy.trees)
    return [sum(each.by_method.values()) for each in results if isinstance(each, Matches)]


def time_queries() -> None:
    rows = []
    for query in QUERIES:
        runs = [measure_milliseconds(count_lines, query) for _ in range(QUERY_REPEAT_COUNT)]
        rows.append([query, f"{runs[0][1][0]:,}", f"{median(run[0] for run in runs):.0f}"])
    print_results("One line, with counts by method", rows, ["Query", "Citations", "Median ms"])


def time_strategies() -> None:
    texts = [path.read_text() for path in sorted(get_data_path("strategies").glob("*.txt"))]
    count_lines(QUERIES[0])  # loads the vocabulary and opens the index
    durations = [measure_milliseconds(count_lines, text)[0] for text in texts]
    values = [len(texts), median(durations), quantiles(durations, n=10)[-1], max(durations)]
    print_results(
        "Published strategies, with counts by method for every line",
        [[f"{value:,.0f}" for value in values]],
        ["Strategies", "Median ms", "90th percentile", "Slowest"],
    )
