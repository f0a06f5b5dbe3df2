"""Invented citations, with invented indexing by people and by machines, from one seed."""

import csv
import random
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

from msgspec.structs import replace

from mtifl_eval.citations.formats.records import Concept, Heading, Record, Subheading, Terms
from mtifl_eval.demo import scope_notes, topics
from mtifl_eval.demo.topics import Topic
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.resolution import resolve_descriptor
from mtifl_eval.mesh.subheadings import SUBHEADING_CODES
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary

MONTH_COUNT = 18
JOURNAL_SIZES = [38, 24, 12, 18, 32, 7]  # citations per month, by journal
FIRST_PMID = 990_000_001  # far beyond any that NLM has issued
FAILING_JOURNAL = "Invented Neurol Rep"  # has FAILING_ERROR_RATE in the last 3 months
ERROR_RATES = [0.17, 0.22, 0.25, 0.20, 0.21, 0.27]  # of the machine indexer, by journal
FAILING_ERROR_RATE = 0.55
ANIMAL_STUDY_RATE = 0.06
# Of studies of people. A machine may then add Mice and omit Humans, which searches filter on.
MOUSE_MENTION_RATE = 0.2

TITLES = [
    "{Treatment} and {outcome} in {people} with {condition}: {design}.",
    "Does {treatment} affect {outcome} in {people} with {condition}? Results of {design}.",
    "Changes in {outcome} among {people} given {treatment} for {condition}: {design}.",
]
ABSTRACT = (
    "BACKGROUND: Little is known of how {treatment} affects {outcome} in {condition}. "
    "{earlier_work}"
    "METHODS: In {design}, {size} {people} with {condition} took {treatment} for {weeks} weeks. "
    "We recorded {outcome} and {other} at the start and at the end. {genetics}"
    "RESULTS: By week {weeks}, {outcome} had {change} (p = 0.0{p}), while {other} had changed "
    "little. {harm}CONCLUSIONS: {Treatment} deserves further study in {condition}. {flourish} "
    "(This citation is invented, and so are its findings.)"
)


def load_demo_vocabulary() -> Vocabulary:
    """Load the real descriptors that the demo uses, with their parents. Courtesy of NLM."""
    with (Path(__file__).parent / "mesh.tsv").open(encoding="utf-8") as file:
        descriptors = [
            Descriptor(
                row["id"],
                row["name"],
                tuple(row["tree_numbers"].split()),
                tuple(filter(None, row["entry_terms"].split("|"))),
                tuple(SUBHEADING_CODES[code] for code in row["subheadings"].split()),
            )
            for row in csv.DictReader(file, delimiter="\t")
        ]
    vocabulary = Vocabulary(descriptors, 2026)
    vocabulary.scope_notes = {
        descriptor.id: f"{note} {scope_notes.DISCLAIMER}"
        for descriptor in descriptors
        if (note := scope_notes.NOTES_BY_NAME.get(descriptor.name))
    }
    return vocabulary


@dataclass
class Corpus:
    today: date
    mesh: Vocabulary = field(default_factory=load_demo_vocabulary)
    rng: random.Random = field(default_factory=lambda: random.Random(2012))
    medline: list[Record] = field(default_factory=list)
    first_line: list[Record] = field(default_factory=list)
    _headings: dict[tuple[str, ...], Heading] = field(default_factory=dict)

    def write(self) -> None:
        for topic, size, error_rate in zip(topics.TOPICS, JOURNAL_SIZES, ERROR_RATES, strict=True):
            for month in (3, 6, 9):
                for _ in range(20):
                    record, _ = self.generate_citation(topic, date(2019, month, 1))
                    self.medline.append(replace(record, method="Manual"))
            for months_ago in range(MONTH_COUNT, 0, -1):
                year, month = divmod(self.today.year * 12 + self.today.month - 1 - months_ago, 12)
                is_failing = topic.journal == FAILING_JOURNAL and months_ago <= 3
                rate = FAILING_ERROR_RATE if is_failing else error_rate
                for _ in range(size + self.rng.randint(-2, 2)):
                    self.add_machine_indexed(topic, date(year, month + 1, 1), rate)

    def add_machine_indexed(self, topic: Topic, month: date, error_rate: float) -> None:
        record, distractor = self.generate_citation(topic, month)
        assert record.terms
        suggested = [
            Heading(
                each.id, each.name, score=round(self.rng.uniform(min_score, min_score + 0.5), 3)
            )
            for each in self.add_errors(record.terms.headings, topic, distractor, error_rate)
            for min_score in [0.5 if each in record.terms.headings else 0.25]
        ]
        self.first_line.append(Record(pmid=record.pmid, terms=Terms(tuple(suggested))))
        if self.rng.random() < 0.6:
            self.medline.append(replace(record, method="Curated"))
        else:
            headings = self.add_errors(record.terms.headings, topic, distractor, error_rate / 2)
            terms = replace(record.terms, headings=headings)
            if self.rng.random() < error_rate:
                record.publication_types = record.publication_types[:1]
            self.medline.append(replace(record, method="Automated", terms=terms))

    def build_heading(self, name: str, *subheadings: str) -> Heading:
        """Build a heading. A leading "*" on `name` or a subheading marks a major topic."""
        key = name, *subheadings
        if key not in self._headings:
            descriptor = resolve_descriptor(self.mesh, name=name.lstrip("*"))
            assert descriptor, name
            parts = tuple(Subheading(each.lstrip("*"), each[0] == "*") for each in subheadings)
            self._headings[key] = Heading(descriptor.id, descriptor.name, name[0] == "*", parts)
        return self._headings[key]

    def generate_citation(self, topic: Topic, month: date) -> tuple[Record, Heading]:
        """Return a correctly indexed record, and a wrong heading that its text suggests."""
        pick, heading = self.rng.choice, self.build_heading
        condition, treatment = pick(list(topic.conditions)), pick(list(topic.treatments))
        outcome, other = self.rng.sample(list(topic.outcomes), 2)
        design, people = pick(list(topics.DESIGNS)), pick(list(topics.AGES))
        metaphor = pick(list(topics.FIGURES_OF_SPEECH))
        gene, has_adverse_effect = pick([*topic.genes, "", "", ""]), self.rng.random() < 0.3
        population_names = [topics.DESIGNS[design], *topics.AGES[people], "Humans"]
        distractor = heading(topics.FIGURES_OF_SPEECH[metaphor])
        mentions_mice = False
        if self.rng.random() < ANIMAL_STUDY_RATE:
            design, people, population_names = topics.ANIMAL_DESIGN, "rats", ["Animals", "Rats"]
            gene, has_adverse_effect = "", False
        elif mentions_mice := self.rng.random() < MOUSE_MENTION_RATE:
            distractor = heading("Mice")
        words = {
            "condition": condition,
            "treatment": treatment,
            "Treatment": treatment.capitalize(),
            "outcome": outcome,
            "other": other,
            "design": design,
            "people": people,
            "size": self.rng.randint(24, 900),
            "weeks": pick([8, 12, 24, 52]),
            "p": self.rng.randint(1, 4),
            "change": pick(["changed markedly", "changed a little", "changed in one sex alone"]),
            "genetics": gene and f"Each patient was genotyped for a {gene} polymorphism. ",
            "harm": "One in ten stopped because of nausea. " * has_adverse_effect,
            "flourish": metaphor,
            "earlier_work": "Earlier evidence comes from mice. " * mentions_mice,
        }
        uses = ["*therapeutic use", *["adverse effects"] * has_adverse_effect]
        headings = [
            heading(topic.conditions[condition], "*drug therapy", *["genetics"] * bool(gene)),
            heading(topic.treatments[treatment], *uses),
            heading("*" + topic.outcomes[outcome]),
            *map(heading, [topic.outcomes[other], *population_names, "Female", "Male"]),
            *map(heading, self.rng.sample(topics.FULL_TEXT, pick([0, 1, 1, 2]))),
        ]
        if gene:
            headings += [heading(topic.genes[gene], "genetics"), heading("Polymorphism, Genetic")]
        if has_adverse_effect:
            headings.append(heading("Nausea", "chemically induced"))
        completed = month + timedelta(days=self.rng.randrange(28))
        trial_types = ["Randomized Controlled Trial"] * ("randomized" in design)
        record = Record(
            pmid=FIRST_PMID + len(self.medline),
            title=pick(TITLES).format(**words),
            abstract=ABSTRACT.format(**words),
            journal=topic.journal,
            journal_id=f"DEMO{topics.TOPICS.index(topic) + 1}",
            volume=str(month.year - 2000),
            issue=str(month.month),
            year=month.year,
            month=month.month,
            completed=completed,
            revised=completed,
            publication_types=("Journal Article", *trial_types),
            terms=Terms(tuple(headings), substances=(Concept(headings[1].id, headings[1].name),)),
        )
        return record, distractor

    def add_errors(
        self, headings: tuple[Heading, ...], topic: Topic, distractor: Heading, rate: float
    ) -> tuple[Heading, ...]:
        """Omit or broaden `headings` at `rate`, and add related ones and `distractor`."""
        result = []
        for heading in headings:
            if heading.name in topics.FULL_TEXT:
                error_probability = 0.7
            else:
                error_probability = rate / 4 if heading.id in DEFAULT_CHECK_TAGS else rate
            if self.rng.random() >= error_probability:
                result.append(heading)
            elif self.rng.random() < 0.5 and (broader := self.find_parent(heading)):
                result.append(broader)
        related_names = [*topic.conditions.values(), *topic.outcomes.values()]
        for extra in [distractor, *map(self.build_heading, self.rng.sample(related_names, 4))]:
            if self.rng.random() < rate:
                result.append(extra)
        if distractor.name == "Mice" and distractor in result:
            result.append(self.build_heading("Animals"))
            if self.rng.random() < 0.6:
                result = [each for each in result if each.name != "Humans"]
        return tuple({each.id: each for each in reversed(result)}.values())[::-1]

    def find_parent(self, heading: Heading) -> Heading | None:
        descriptor = resolve_descriptor(self.mesh, heading.id)
        if not descriptor or heading.id in DEFAULT_CHECK_TAGS:
            return None
        parent = self.mesh.find_by_tree_number(descriptor.tree_numbers[0].rpartition(".")[0])
        if parent is None:
            return None
        allowed = [each for each in heading.subheadings if each.name in (parent.subheadings or ())]
        return Heading(parent.id, parent.name, heading.starred, tuple(allowed))
