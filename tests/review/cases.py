"""Builders for invented citations, an excerpt of real MeSH descriptors, and reviews."""

from datetime import date

from django.urls import reverse

from mtifl_eval.citations.actions import import_records
from mtifl_eval.citations.formats.notation import parse_heading
from mtifl_eval.citations.formats.records import Record, Terms
from mtifl_eval.citations.models import TermSet
from mtifl_eval.mesh.actions import store_vocabulary
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary
from mtifl_eval.reporting.pages import iter_elements
from mtifl_eval.reporting.tables import Table
from surveys.review import actions, judging, reasons
from surveys.review.items import build_items
from surveys.review.models import Kind, Review
from surveys.review.terms import GradingDesign, ScreeningSubject
from surveys.review.verdicts import TermAnswer

DISEASE_SUBHEADINGS = ("drug therapy", "genetics")
MESH = Vocabulary(
    [
        Descriptor(
            "D008171", "Lung Diseases", ("C08.381",), ("Pulmonary Disease",), DISEASE_SUBHEADINGS
        ),
        Descriptor(
            "D001249", "Asthma", ("C08.381.495.108",), ("Asthma, Bronchial",), DISEASE_SUBHEADINGS
        ),
        Descriptor("D011014", "Pneumonia", ("C08.381.677",), (), DISEASE_SUBHEADINGS),
        Descriptor(
            "D000420", "Albuterol", ("D02.033.100.291.057",), ("Salbutamol",), ("analysis",)
        ),
        Descriptor(
            "D027845", "Malus", ("B01.875.800.575.912.250.859.937.500.444",), ("Apple",), ()
        ),
        Descriptor("D003371", "Cough", ("C08.618.248",), (), DISEASE_SUBHEADINGS),
        Descriptor("D006801", "Humans", ("B01.050.150.900.649.313.988.400.112.400.400",), (), ()),
        Descriptor("D000818", "Animals", ("B01.050",), (), ()),
        Descriptor("D002648", "Child", ("M01.060.406",), ("Children",), ()),
    ],
    2026,
)
FIRST_LINE = ["Lung Diseases", "Malus", "Humans"]
FINAL = ["Humans", "Asthma/*drug therapy", "Albuterol"]
# A critical analysis of the two lists the deleted Lung Diseases and Malus, then the added
# Albuterol and Asthma.
ANSWERS = ["too_general", "incorrect", "title_concept", "point_of_article"]
PMID = 990_123_450
QUESTION = "Is this a study of people?"


def parse_terms(*headings):
    return Terms(tuple(map(parse_heading, headings)))


def make_record(number, headings=FINAL, **fields):
    defaults = {
        "title": f"Salbutamol for children, trial {'ABCDEFGHIJKLM'[number % 13]}.",
        "abstract": "An apple a day did not help bronchial asthma. Salbutamol did.",
        "journal": "Invented Lung J",
        "year": 2023,
        "completed": date(2023, 5, 17),
        "method": "Curated",
    }
    return Record(pmid=PMID + number, terms=parse_terms(*headings), **defaults | fields)


def store_records(records, source="MEDLINE", **options):
    """Import `records` and return the ids of their term sets, in order of PMID."""
    batch = import_records(records, source=source, **options)
    return list(
        TermSet.objects.filter(batch=batch).order_by("citation").values_list("pk", flat=True)
    )


def load_mesh():
    store_vocabulary(MESH, file_name="Test excerpt")


def store_pairs(count=2):
    load_mesh()
    finals = store_records([make_record(number) for number in range(count)])
    firsts = store_records(
        [Record(pmid=PMID + n, terms=parse_terms(*FIRST_LINE)) for n in range(count)], "MTI"
    )
    return list(zip(firsts, finals, strict=True))


def make_analysis(reviewers, count=2):
    return actions.create_analysis(name="Twelve", pairs=store_pairs(count), reviewers=reviewers)


def make_audit(reviewers, records=None, create=actions.create_audit, **options):
    """By default, the terms are Albuterol, Asthma and Humans, in that order."""
    load_mesh()
    ids = store_records(
        records or [make_record(0, method="Automated"), make_record(1, method="Manual")]
    )
    return create(name="Automated or not", term_set_ids=ids, reviewers=reviewers, **options)


def create_heading_audit(term_set_ids, heading="Asthma", **fields):
    """Store an audit of one heading, a kind that only release 0.1.0 creates."""
    review = Review(kind=Kind.HEADING, error_codes=list(reasons.DEFAULT_ERROR_CODES))
    pairs = [(None, pk) for pk in term_set_ids]
    return actions.save_review(review, pairs, build_items(pairs, parse_heading(heading)), **fields)


def make_screening(reviewers, records=None, subject=None, **options):
    load_mesh()
    ids = store_records(
        records or [make_record(0, method="Automated"), make_record(1, method="Manual")]
    )
    return actions.create_screening(
        name="Automated or not",
        subject=subject or ScreeningSubject(QUESTION),
        term_set_ids=ids,
        reviewers=reviewers,
        **options,
    )


def make_grading(reviewers, term_set_ids, systems=("MTI",), **design):
    """With `store_pairs`, the terms are Albuterol, Asthma, Humans, Lung Diseases and Malus."""
    return actions.create_grading(
        name="MTI or not",
        design=GradingDesign(systems, **design),
        term_set_ids=term_set_ids,
        reviewers=reviewers,
    )


def store_system(name, headings, count=2):
    store_records([Record(pmid=PMID + n, terms=parse_terms(*headings)) for n in range(count)], name)


def list_assignments(review, reviewer):
    return list(review.assignments.filter(reviewer=reviewer).order_by("item__citation"))


def save_answers(assignment, codes=(), missed=(), *, submit=True, note=None):
    """Save `codes[i]` for term i. None skips the term, and a trailing "!" marks it critical."""
    answers = {
        index: TermAnswer(code.rstrip("!"), code.endswith("!"))
        for index, code in enumerate(codes)
        if code is not None
    }
    change_set = judging.ChangeSet(
        answers, dict.fromkeys(missed, TermAnswer("missing")), note, submit
    )
    judging.save_changes(pk=assignment.pk, change_set=change_set)
    assignment.refresh_from_db()


def list_tables(results):
    return {it.key: it for it in iter_elements(results) if isinstance(it, Table)}


def remove_manual_link(html):
    """Remove the menu's link to the manual, whose label is also an indexing method."""
    return html.replace(">Manual</a></li>", "")


def get_results_url(review):
    return reverse("findings:review", args=[review.pk])


def get_unblind_url(review):
    return reverse("findings:unblind", args=[review.pk])


def post_unblind(client, review, **fields):
    return client.post(get_unblind_url(review), {"confirm": "on", **fields})


def fetch_screen(client, assignment):
    return client.get(assignment.get_absolute_url(), follow=True).text
