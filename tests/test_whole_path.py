"""The main job in a browser: upload a batch, set up Roy's design, rate it, read the results."""

import gzip
import re

import pytest
from playwright.sync_api import expect

from mtifl_eval.accounts.models import Role
from tests.browser import assert_accessible

JOURNALS = ["Zymurgy Letters", "Quagga Reports"]
# The only thing that a rater can see to tell the arms apart.
WRONG_TERM = "Horses"
SECRETS = re.compile(r"Manual|Automated|Zymurgy|Quagga|\b3141\d{4}\b|\b(1987|1993)\b")


def build_pubmed_xml():
    """Two journals by two methods, each with three issues of three invented citations."""
    articles = []
    for journal in JOURNALS:
        for method, year, extra in [("Manual", 1987, "Lung"), ("Automated", 1993, WRONG_TERM)]:
            headings = "".join(
                f'<MeshHeading><DescriptorName MajorTopicYN="{major}">{name}</DescriptorName>'
                "</MeshHeading>"
                for name, major in [("Asthma", "Y"), ("Humans", "N"), (extra, "N")]
            )
            for number in range(9):
                articles.append(
                    f"""<PubmedArticle><MedlineCitation Status="MEDLINE" IndexingMethod="{method}">
                    <PMID>{31_410_000 + len(articles)}</PMID>
                    <Article>
                      <Journal>
                        <JournalIssue><Volume>1</Volume><Issue>{number // 3 + 1}</Issue>
                          <PubDate><Year>{year}</Year></PubDate></JournalIssue>
                        <ISOAbbreviation>{journal}</ISOAbbreviation>
                      </Journal>
                      <ArticleTitle>Wheezing in cohort {len(articles)}</ArticleTitle>
                      <Abstract><AbstractText>We counted wheezes.</AbstractText></Abstract>
                    </Article>
                    <MedlineJournalInfo><MedlineTA>{journal}</MedlineTA></MedlineJournalInfo>
                    <MeshHeadingList>{headings}</MeshHeadingList>
                    </MedlineCitation></PubmedArticle>"""
                )
    return f"<PubmedArticleSet>{''.join(articles)}</PubmedArticleSet>".encode()


def click_and_wait(page, role, name):
    page.get_by_role(role, name=name, exact=True).click()
    page.wait_for_load_state()


def upload_a_batch(page, path, run_jobs):
    page.goto("/")
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Import").click()
    page.get_by_role("link", name="Upload files").first.click()
    page.locator("input[type=file]").set_input_files(path)
    assert_accessible(page)
    click_and_wait(page, "button", "Upload and preview")
    run_jobs()
    expect(page.locator(".headline")).to_contain_text("records can be imported")
    click_and_wait(page, "button", "Import")
    run_jobs()
    expect(page.locator(".headline")).to_contain_text("records accounted for")
    assert_accessible(page)


def set_up_roys_design(page, raters):
    page.goto("/")
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Rating studies").click()
    click_and_wait(page, "link", "New study")
    click_and_wait(page, "link", "Start a small pilot")
    page.locator("[name=name]").fill("People against the machine")
    for number, method in enumerate(["Manual", "Automated"], 1):
        arm = page.get_by_role("region", name=f"Arm {number}")
        arm.get_by_label("Name").fill(method)
        arm.get_by_label(method).check()
    for rater in raters:
        page.get_by_label(rater, exact=True).check()
    assert_accessible(page)
    click_and_wait(page, "button", "Save and check the draft")
    expect(page.locator(".headline")).to_contain_text("Ready to open")
    assert_accessible(page)
    click_and_wait(page, "button", "Open the study")
    expect(page.locator(".headline")).to_contain_text("0 of 96")


def rate_by_keyboard(page, keys_for):
    page.goto("/")
    for done in range(24):
        expect(page.locator("#count")).to_have_text(f"{done} of 24 done")
        page.keyboard.type("".join(keys_for(page.inner_text("body"))) + "\n")
    expect(page.locator(".headline")).to_contain_text("All done")


def close_and_open_the_results(page, run_jobs):
    page.reload()
    expect(page.locator(".headline")).to_contain_text("All 96 answers are in")
    assert_accessible(page)
    page.once("dialog", lambda dialog: dialog.accept())
    click_and_wait(page, "button", "Close the study")
    run_jobs()
    click_and_wait(page, "link", "Results")


def choose_ratings(screen):
    """Return two ratings: MeSH terms, 3 points worse if `WRONG_TERM` is shown, and IM, always 1."""
    assert not SECRETS.search(screen)
    odd = int(re.search(r"cohort (\d+)", screen)[1]) % 2
    return str(1 + odd + 3 * (WRONG_TERM in screen)), "1"


@pytest.fixture
def long_timeout():
    """Extend Playwright's timeout: pages poll a job once a second, and CI machines are slow."""
    expect.set_options(timeout=30_000)
    yield
    expect.set_options(timeout=None)


def test_upload_rate_and_read(make_page, admin, head, make_user, run_jobs, tmp_path, long_timeout):
    indexers = [make_user(f"indexer{number}", Role.INDEXER) for number in range(1, 5)]
    batch = tmp_path / "batch.xml.gz"
    batch.write_bytes(gzip.compress(build_pubmed_xml()))

    upload_a_batch(make_page(admin), batch, run_jobs)
    page = make_page(head)
    set_up_roys_design(page, [indexer.username for indexer in indexers])
    rating = make_page(indexers[0])
    rating.goto("/")
    assert_accessible(rating)
    for indexer in indexers:
        rate_by_keyboard(make_page(indexer), choose_ratings)
    close_and_open_the_results(page, run_jobs)

    headline = page.locator(".headline")
    expect(headline).to_contain_text("Automated is worse than Manual for MeSH terms")
    expect(headline).to_contain_text("inconclusive for Major topics (the ratings do not vary)")
    expect(headline).to_contain_text("From 192 ratings of 24 citations by 4 raters")
    page.locator(".chart svg").first.wait_for()
    assert_accessible(page)
    for tab in ["Differences", "Average ratings", "Raters", "Citations", "Design and export"]:
        page.get_by_role("navigation", name="Results").get_by_role("link", name=tab).click()
        expect(page).to_have_title(re.compile(tab))
        assert_accessible(page)
        if tab == "Average ratings":
            # Each journal, question and arm has six citations, rated by four people.
            rows = page.get_by_role("table", name="Average ratings").get_by_role("row")
            expect(rows.filter(has_text=re.compile("(Manual|Automated)24"))).to_have_count(8)

    with page.expect_download() as download:
        page.get_by_role("link", name="HTML report").click()
    download.value.save_as(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".finding").first).to_contain_text("Automated is worse than Manual")
    assert_accessible(page)
