"""Saving a judgement and a screening answer, compared with a rating cycle, on real MTI output."""

import argparse
import re
from statistics import median

from benchmarks.harness import DATABASES, measure_milliseconds, print_table
from benchmarks.inputs import MESH, get_data_path
from tests.support.raters import OutOfCitations, Rater, open_study, run_raters
from tests.support.services import Site, create_temporary_site

ROUND_COUNT = 4
TERM_PATTERN = re.compile(r'data-field="(\d+)"[^>]*data-likely="(\w+)"')
NEXT_PATTERN = re.compile(r'name="next_position" value="(\d+)"')


def create_reviews() -> None:
    """Create an analysis and a screening, and print their ids. Runs in the site's process."""
    from mtifl_eval.accounts.actions import create_user
    from mtifl_eval.accounts.models import Role
    from mtifl_eval.citations.selection import Selection
    from surveys.review import actions, selection
    from surveys.review.terms import ScreeningSubject

    sides = Selection(source="MTI"), Selection(source="MEDLINE")
    review = actions.create_analysis(
        name="Benchmark",
        pairs=selection.draw_pairs(*sides, selection.DrawOptions()).pairs,
        reviewers=[create_user(username="senior", roles=[Role.SENIOR])],
    )
    screening = actions.create_screening(
        name="Benchmark",
        subject=ScreeningSubject("Is this a study of humans?"),
        term_set_ids=selection.choose_term_sets(sides[1], selection.DrawOptions()),
        reviewers=[create_user(username="screener", roles=[Role.SENIOR])],
    )
    create_user(username="head", roles=[Role.HEAD])
    print(review.pk, screening.pk)


class SimulatedReviewer:
    """Accepts each suggested reason, with the requests that the review screen's script sends."""

    def __init__(self, site: Site, review: str, username: str = "senior") -> None:
        self.site, self.http = site, site.sign_in(username)
        self.save_times: list[float] = []
        self.submit_times: list[float] = []
        self.open(f"/review/{review}/1/")

    def open(self, path: str) -> None:
        self.url = self.site.url + path
        page = self.http.get(self.url).text
        self.terms = TERM_PATTERN.findall(page)
        self.submit_fields = {"submit": "on", "next_position": "".join(NEXT_PATTERN.findall(page))}

    def post(self, fields: dict[str, str]) -> str:
        fields["csrfmiddlewaretoken"] = self.http.cookies["csrftoken"]
        response = self.http.post(self.url, fields, headers={"Accept": "application/json"})
        response.raise_for_status()
        return response.json()["next"]

    def submit_answer(self) -> None:
        if self.terms:
            field, reason = self.terms.pop()
            self.save_times.append(measure_milliseconds(self.post, {f"reason:{field}": reason})[0])
        elif "/done/" in self.url:
            raise OutOfCitations
        else:
            duration, _ = measure_milliseconds(lambda: self.open(self.post(self.submit_fields)))
            self.submit_times.append(duration)


class SimulatedScreener(SimulatedReviewer):
    """Answers and submits each citation in one request, as the script does, and opens the next."""

    def submit_answer(self) -> None:
        if "/done/" in self.url:
            raise OutOfCitations
        save_time, path = measure_milliseconds(self.post, {"reason:0": "yes"} | self.submit_fields)
        self.save_times.append(save_time)
        self.submit_times.append(save_time + measure_milliseconds(self.open, path)[0])


def measure_site(site: Site, citations: int, seconds: float) -> dict[str, str]:
    site.run("mesh", "load", get_data_path(MESH))
    site.run("import", get_data_path("mti/final.nbib.gz"), get_data_path("mti/mti.out.gz"))
    [cookie] = open_study(site, citations=citations, raters=1)
    review, screening = site.call("benchmarks.review:create_reviews").split()
    with site.serve():
        rater, reviewer = Rater(site.url, cookie), SimulatedReviewer(site, review)
        screener = SimulatedScreener(site, screening, "screener")
        head = site.sign_in("head")
        # Alternate the three, so that varying machine load affects them equally.
        rating, errors = [], []
        for _ in range(ROUND_COUNT):
            rated = run_raters([rater], seconds=seconds / ROUND_COUNT)
            reviewed = run_raters([reviewer], seconds=seconds / ROUND_COUNT)
            screened = run_raters([screener], seconds=seconds / ROUND_COUNT)
            rating += rated.milliseconds
            errors += rated.errors + reviewed.errors + screened.errors
        url = f"{site.url}/reviews/{review}/"
        results = [
            measure_milliseconds(lambda: head.get(url).raise_for_status())[0] for _ in range(9)
        ]
    cycle, saving = median(rating), median(reviewer.save_times)
    return {
        "Rating cycle": f"{cycle:.1f} ms",
        "Saving a judgement": f"{saving:.1f} ms",
        "Ratio": f"{saving / cycle:.2f}",
        "Submit and next screen": f"{median(reviewer.submit_times):.0f} ms",
        "Results page": f"{median(results):.0f} ms for {len(reviewer.submit_times)} citations",
        "Saving a screening answer": f"{median(screener.save_times):.1f} ms",
        "Answer and next screen": f"{median(screener.submit_times):.1f} ms",
        "Errors": str(len(errors)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--citations", type=int, default=10_000, help="in the rating study")
    parser.add_argument("--seconds", type=float, default=12, help="for each of the three")
    options = parser.parse_args()

    rows = []
    for database in DATABASES:
        with create_temporary_site(database) as site:
            rows.append({"": database} | measure_site(site, options.citations, options.seconds))
    print_table("Senior review of MTI's output on 999 citations; medians", rows)
