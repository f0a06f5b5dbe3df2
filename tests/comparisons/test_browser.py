from mtifl_eval.citations.actions import import_records
from mtifl_eval.reporting.charts import Chart
from tests.browser import assert_accessible
from tests.scoring.examples import generate_records


def test_a_count_links_to_its_citations_in_a_browser(
    release, head, make_page, run_jobs, monkeypatch
):
    monkeypatch.setattr(
        Chart, "render_svg", lambda *args: '<svg xmlns="http://www.w3.org/2000/svg"/>'
    )
    import_records(generate_records(range(1, 9), 1).values())
    import_records(generate_records(range(1, 9), 2, first_line=True).values(), source="MTI")
    page = make_page(head)
    page.goto("/comparisons/new/")
    page.get_by_role("button", name="Compare").click()
    page.wait_for_url(lambda url: "new" not in url)
    run_jobs()

    page.reload()
    page.get_by_role("row", name="Unrelated").get_by_role("link").click()

    page.get_by_role("heading", name="removed heading shares no MeSH category").wait_for()
    page.wait_for_load_state()
    citations = page.get_by_role("article").all_inner_texts()
    assert citations and all("Unrelated" in text for text in citations)
    assert_accessible(page)
