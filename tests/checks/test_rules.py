import io
import json
from collections import Counter

import pytest
from django.core.management import call_command

from mtifl_eval.citations.formats.records import Heading, Terms
from mtifl_eval.citations.management import base
from mtifl_eval.core.errors import UserError
from surveys.checks.rules import RuleChecker, classify_marking, has_major_topic_marks
from tests.review.cases import MESH, parse_terms


def list_violated_rules(*headings, mesh=MESH, **options):
    return [
        violation.rule for violation in RuleChecker(mesh).check(parse_terms(*headings), **options)
    ]


def run_check_command(*arguments):
    call_command(
        "check_rules", *arguments, "--json", stdout=(out := io.StringIO()), stderr=io.StringIO()
    )
    return json.loads(out.getvalue())


@pytest.mark.parametrize("mesh", [MESH, None])
@pytest.mark.parametrize(
    ("headings", "rules"),
    [
        (["Child", "Humans"], []),
        (["Aged, 80 and over", "Animals"], ["age_without_humans"]),
        (["D002648"], ["age_without_humans"]),
        (["child", "D006801"], []),
        (["Pregnancy", "Female", "Animals"], []),
        (["Pregnancy", "Humans"], ["pregnancy_without_female"]),
        (["Pregnancy", "Female"], ["pregnancy_without_species"]),
        (["*Humans"], ["starred_check_tag"]),
        (["*Male", "*Female"], ["starred_check_tag"]),
        (["*Pregnancy", "*Child", "*Mice", "Female", "Humans"], []),
    ],
)
def test_check_tag_rules_need_no_vocabulary(headings, rules, mesh):
    assert list_violated_rules("*Asthma", *headings, mesh=mesh) == rules


@pytest.mark.parametrize(
    ("pair", "year", "allowed"),
    [
        ("Asthma/*genetics", 2024, True),
        ("Asthma/*toxicity", 2024, False),
        ("Asthma, Bronchial/*toxicity", None, False),
        ("Asthma/*analysis", 2024, False),
        ("Asthma/*analysis", 1978, True),
        ("Asthma/*analysis", None, True),
        ("Asthma/*toxicity", 1978, False),
        ("Asthma/*radiography", 2015, True),
        ("Asthma/*radiography", None, True),
        ("Asthma/*radiography", 2024, False),
        ("Malus/*toxicity", 2024, True),  # this vocabulary lists nothing for it
        ("Unknown Heading/*toxicity", 2024, True),
    ],
)
def test_a_subheading_must_be_allowed_for_its_heading(pair, year, allowed):
    assert list_violated_rules(pair, year=year) == ([] if allowed else ["subheading_not_allowed"])


def test_only_a_biography_may_lack_a_major_topic():
    assert list_violated_rules("Asthma") == ["no_major_topic"]
    assert list_violated_rules("Asthma", publication_types=["Biography"]) == []
    assert list_violated_rules() == []


def test_a_large_or_scored_source_without_stars_marks_no_major_topics():
    assert has_major_topic_marks(map(classify_marking, [parse_terms("Asthma")] * 3))
    assert has_major_topic_marks(
        map(classify_marking, [parse_terms("Asthma")] * 30 + [parse_terms("*Asthma")])
    )
    assert not has_major_topic_marks(map(classify_marking, [parse_terms("Asthma")] * 30))
    assert not has_major_topic_marks(
        map(classify_marking, [Terms((Heading(name="Asthma", score=0.9),))])
    )


def test_check_prints_each_finding(tmp_path):
    file = tmp_path / "two.nbib"
    file.write_text(
        "PMID- 1\nMH  - *Asthma\nMH  - Aged\n\nPMID- 2\nMH  - *Asthma\n\nPMID- 3\nTI  - New\n"
    )
    report = run_check_command(file)

    assert report["findings"] == [
        {"pmid": 1, "rule": "age_without_humans", "message": "Humans is missing beside Aged."}
    ]
    assert (report["citations"], report["not_indexed"]) == (2, 1)
    assert report["rules"]["subheading_not_allowed"] == {"checked": 0, "found": 0}


def test_the_rules_have_few_false_positives_on_real_citations(shared):
    data = shared / "data"
    files = [data / "corpus/test/1970s.xml.gz", data / "mti/mti.out.gz", data / "mti/final.nbib.gz"]
    report = run_check_command(*files, "--mesh", data / "mesh/desc.xml.gz")
    found = Counter(finding["rule"] for finding in report["findings"])

    assert report["rules"]["no_major_topic"]["checked"] > 1000
    assert found["no_major_topic"] == 0
    # By today's lists alone, 8% of citations from the 1970s and 6% of undated ones fail.
    assert found["subheading_not_allowed"] <= 0.005 * report["citations"]


def write_json_lines(path, *records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


@pytest.mark.parametrize("min_parallel_bytes", [0, 10**9])
def test_check_reports_only_the_latest_record_in_each_file(
    tmp_path, monkeypatch, min_parallel_bytes
):
    monkeypatch.setattr(base, "MIN_PARALLEL_BYTES", min_parallel_bytes)
    revisions = write_json_lines(
        tmp_path / "revisions.jsonl",
        {"pmid": 1, "revised": "2024-02-01", "headings": ["*Asthma"]},
        {"pmid": 1, "revised": "2024-01-01", "headings": ["*Asthma", "Aged"]},
        {"pmid": 2, "revised": "2024-01-01", "headings": ["*Asthma"]},
        {"pmid": 2, "revised": "2024-02-01", "headings": ["Asthma"]},
    )
    scored = {"pmid": 1, "headings": [{"name": "Aged", "score": 0.9}]}
    report = run_check_command(revisions, write_json_lines(tmp_path / "scored.jsonl", scored))

    assert [(each["pmid"], each["rule"]) for each in report["findings"]] == [
        (2, "no_major_topic"),
        (1, "age_without_humans"),
    ]
    assert report["rules"]["no_major_topic"] == {"checked": 2, "found": 1}


def test_check_refuses_labelled_term_sets_of_one_pmid_unless_they_are_equal(tmp_path):
    first = {"pmid": 1, "labels": {"arm": "A"}, "headings": ["*Asthma"]}
    second, path = first | {"labels": {"arm": "B"}}, tmp_path / "arms.jsonl"

    assert run_check_command(write_json_lines(path, first, second))["citations"] == 1
    with pytest.raises(UserError, match="differ in “arm”"):
        run_check_command(write_json_lines(path, first, second | {"headings": ["*Cough"]}))
