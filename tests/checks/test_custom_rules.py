from datetime import date

import pytest

from mtifl_eval.citations.actions import import_records, remove_batch
from mtifl_eval.mesh.actions import store_vocabulary
from mtifl_eval.mesh.vocabulary import Vocabulary
from surveys.checks import actions, custom_rules, queries
from surveys.checks.models import CustomRule, Result
from surveys.review.queries import get_queued_term_set_ids
from tests.review.cases import MESH, PMID, load_mesh, make_record, store_records
from tests.support.errors import expect_user_error

QUERY = "salbutamol.ti. not Albuterol/"
COMPLETE, INCOMPLETE = ["*Albuterol", "Humans"], ["*Asthma", "Humans"]


def list_finding_numbers():
    return sorted(it.pmid - PMID for it in Result.objects.filter(failing=1))


def read_rates():
    return [row[2:] for row in queries.list_monthly_rates()]


@pytest.fixture
def rule(run_jobs):
    """Citations 1 and 2 break the rule. Citations 2 and 3 break a built-in one."""
    load_mesh()
    headings = [COMPLETE, INCOMPLETE, ["*Asthma", "Child"], ["*Albuterol", "Child"]]
    store_records([make_record(number, each) for number, each in enumerate(headings)])
    run_jobs()
    rule = custom_rules.create_rule(name="Drug not indexed", query=QUERY)
    run_jobs()
    return rule


def test_findings_are_counted_listed_and_sent_to_review(rule, head, make_client):
    client, url = make_client(head), f"/checks/?rule={rule.key}"
    page = client.get(url)

    assert read_rates() == [(4, 3)]
    assert [finding.pmid - PMID for finding in page.context["page"]] == [2, 1]
    assert "Humans is missing beside Child. Drug not indexed." in page.text
    assert ["Drug not indexed", 2 / 4] in page.context["by_rule"].values()
    header, row = page.context["by_journal"].values()
    assert (header[-2], row[-2]) == ("Drug not indexed", 2 / 4)

    client.post(url, {"term_sets": ",".join(map(str, page.context["unsent"]))})
    assert get_queued_term_set_ids().count() == 2


def test_findings_follow_imports_removals_and_the_deletion_of_the_rule(rule, run_jobs, admin):
    corrected = make_record(1, COMPLETE, revised=date(2024, 1, 1))
    later = import_records([corrected, make_record(4, INCOMPLETE)])
    run_jobs()
    assert (list_finding_numbers(), read_rates()) == ([2, 3, 4], [(5, 3)])

    remove_batch(batch=later, user=admin)
    run_jobs()
    assert (list_finding_numbers(), read_rates()) == ([1, 2, 3], [(4, 3)])

    custom_rules.delete_rule(rule=rule)
    run_jobs()
    assert (list_finding_numbers(), read_rates()) == ([2, 3], [(4, 2)])


def test_a_rule_that_a_new_vocabulary_breaks_is_reported(rule, head, make_client):
    descriptors = [each for each in MESH if each.name != "Albuterol"]
    store_vocabulary(Vocabulary(descriptors, 2027), file_name="desc2027.xml", user=head)
    actions.update_check_results()

    page = make_client(head).get("/checks/")
    assert "“Albuterol” is not a heading" in page.text
    assert "Drug not indexed" not in [row[0] for row in page.context["by_rule"].values()]
    assert list_finding_numbers() == [2, 3]


def test_the_form_refuses_an_invalid_or_unblinding_query_and_a_used_name(head, make_client):
    load_mesh()
    client = make_client(head)
    assert client.get("/checks/rules/", {"q": QUERY}).context["form"]["query"].value() == QUERY

    page = client.post("/checks/rules/", {"name": "Drug", "query": "Albuterl/"})
    assert "Nearest: Albuterol" in page.text
    for query in ("Asthma[mh] NOT indexingmethod_manual", "Asthma/\nlimit 1 to yr=2024"):
        page = client.post("/checks/rules/", {"name": "Drug", "query": query})
        assert page.context["form"].has_error("query", "rule_reveals_method")
    assert client.post("/checks/rules/", {"name": "Drug", "query": QUERY}).url == "/checks/"
    for name in ("DRUG", "No major topic"):
        with expect_user_error("duplicate_rule_name"):
            custom_rules.create_rule(name=name, query=QUERY)

    client.post(f"/checks/rules/{CustomRule.objects.get().pk}/delete/")
    assert not CustomRule.objects.exists()


def test_renaming_a_rule_updates_its_findings(rule, head, make_client, run_jobs):
    client, url = make_client(head), f"/checks/rules/{rule.pk}/rename/"

    assert "already a rule called" in client.post(url, {"name": "no major TOPIC"}).text
    client.post(url, {"name": "Albuterol lacking"})
    run_jobs()

    assert Result.objects.get(pmid=PMID + 1).message == "Albuterol lacking."
    assert read_rates() == [(4, 3)]
