import json
import zipfile

import pytest

from metrics.recommender.methods import Method
from metrics.recommender.storage import load_model, save_model
from metrics.recommender.suggesting import suggest_terms
from tests.recommender.corpus import generate_citations
from tests.support.errors import expect_user_error


@pytest.fixture
def model_path(model, tmp_path):
    save_model(model, tmp_path / "saved.model")
    return tmp_path / "saved.model"


def test_a_stored_model_suggests_the_same(model, training_records, model_path):
    records, reloaded = (
        [*training_records[:3], *generate_citations(1000, 6)],
        load_model(model_path),
    )

    for method in Method:
        before, after = (
            [s.terms for s in suggest_terms(m, records, method)] for m in (model, reloaded)
        )
        assert after == before


def test_the_file_states_its_version_and_what_it_was_trained_on(model_path):
    description = json.loads(zipfile.ZipFile(model_path).read("model.json"))

    assert description["version"] == 2
    assert description["trained_on"]["origin"] == ["invented.jsonl"]
    assert (description["trained_on"]["citations"], description["trained_on"]["mesh_year"]) == (
        160,
        2026,
    )


def test_another_version_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.model", "w") as archive:
        archive.writestr("model.json", '{"format": "mtifl-eval model", "version": 3}')

    with expect_user_error("unsupported_model_version", match="version 3,.* up to 2"):
        load_model(tmp_path / "new.model")


@pytest.mark.parametrize(
    "corrupt", [lambda d: d[: len(d) // 2], lambda d: d[:5000] + b"wrong" + d[5005:], lambda d: b""]
)
def test_a_damaged_file_is_refused(model_path, corrupt):
    model_path.write_bytes(corrupt(model_path.read_bytes()))

    with expect_user_error("invalid_model_file", match=r"saved\.model"):
        load_model(model_path)
