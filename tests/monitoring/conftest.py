import pytest

from mtifl_eval.mesh.actions import store_vocabulary
from mtifl_eval.mesh.vocabulary import Descriptor, Vocabulary

# These compare names from different MeSH years, so their comparisons wait for a vocabulary.
CROSS_YEAR_TESTS = (
    "test_bulk_corrections.py",
    "test_flags_need_nothing_but_automated_and_curated_snapshots",
    "test_a_saved_query_leads_to_a_flag_a_digest_and_a_round",
)


@pytest.fixture(autouse=True)
def load_vocabulary_for_cross_year_tests(request):
    if any(name in request.node.nodeid for name in CROSS_YEAR_TESTS):
        request.getfixturevalue("db")
        names = [f"{prefix} {index}" for prefix in ("Heading", "Wrong") for index in range(10)]
        names.append("Emblems and Insignia")
        descriptors = [Descriptor(f"D{index}", name) for index, name in enumerate(names)]
        store_vocabulary(Vocabulary(descriptors), file_name="invented.xml")
