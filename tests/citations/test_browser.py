from mtifl_eval.citations.models import Citation
from mtifl_eval.mesh.actions import store_vocabulary
from tests.browser import PHONE, assert_accessible
from tests.citations.factories import select_headings
from tests.citations.test_preview import VOCABULARY

SNAPSHOTS = """PMID- 14
LR  - 20240105
TI  - An invented study of wheeze
MH  - Asthma

PMID- 14
LR  - 20240301
TI  - An invented study of wheeze
MH  - *Lung/pathology
"""


def test_an_admin_uploads_previews_imports_and_finds_a_citation(make_page, admin, run_jobs):
    page = make_page(admin)
    page.goto("/batches/upload/")
    file = {"name": "two.nbib", "mimeType": "text/plain", "buffer": SNAPSHOTS.encode()}
    page.get_by_label("Files").set_input_files(file)
    page.get_by_role("button", name="Upload and preview").click()
    page.get_by_text("Waiting for a worker").wait_for()
    run_jobs()
    page.get_by_text("2 records can be imported").wait_for()
    assert_accessible(page)

    page.get_by_role("button", name="Import", exact=True).click()
    page.get_by_text("Waiting for a worker").wait_for()
    run_jobs()
    page.get_by_role("link", name="Its citations").click()
    page.get_by_role("link", name="An invented study of wheeze").click()

    assert page.locator("td.deleted del").inner_text() == "Asthma"
    assert page.locator("td.added strong").inner_text() == "*Lung/pathology"
    assert_accessible(page)


def test_a_sheet_with_unfamiliar_column_names_is_imported_without_editing_it(
    make_page, admin, run_jobs
):
    store_vocabulary(VOCABULARY, file_name="invented.xml")
    sheet = (
        "Ref no.,Paper,Sujets,Checked by\n"
        "900000001,An invented study of wheeze,Asthama | *Lung,Ann\n"
        "900000002,An invented study of growths,Neoplasms | Lung,Bob\n"
    )
    page = make_page(admin, viewport=PHONE)

    def click_and_run_jobs(button):
        page.get_by_role("button", name=button, exact=True).click()
        page.get_by_text("Waiting for a worker").wait_for()
        url = page.url
        page.goto("about:blank")  # the page reloads itself when the job ends, which aborts a reload
        run_jobs()
        page.goto(url)

    page.goto("/batches/upload/")
    file = {"name": "audit.csv", "mimeType": "text/csv", "buffer": sheet.encode()}
    page.get_by_label("Files").set_input_files(file)
    click_and_run_jobs("Import without a preview")
    page.get_by_label("Column: Ref no.").select_option(label="Yes: PMID")
    page.get_by_label("Column: Paper").select_option(label="Yes: Title")
    assert_accessible(page)
    click_and_run_jobs("Answer and read again")
    page.get_by_label("Term: Asthama", exact=True).select_option(label="Asthma")
    assert_accessible(page)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    click_and_run_jobs("Map these names")
    click_and_run_jobs("Import")

    assert select_headings() == {900000001: ["Asthma", "Lung"], 900000002: ["Neoplasms", "Lung"]}
    assert Citation.objects.get(pk=900000001).title == "An invented study of wheeze"
    assert page.get_by_role("heading", name="How audit.csv was read").is_visible()
