"""The model file and the experiment result of each release stay readable."""

import gzip
import json
from pathlib import Path
from zipfile import ZipFile

import msgspec
import pytest

from metrics.recommender.experiment import run_experiment
from metrics.recommender.methods import Method
from metrics.recommender.storage import load_model, save_model
from metrics.recommender.suggesting import suggest_terms
from mtifl_eval.citations.formats import read_latest_records
from mtifl_eval.mesh.formats import read_vocabulary

RELEASES_DIRECTORY = Path(__file__).parent / "releases"
VERSIONS = ("0.1.0", "0.2.0")
INPUT_DIRECTORY = RELEASES_DIRECTORY / VERSIONS[0]


@pytest.fixture(scope="module", params=VERSIONS)
def release(request):
    return RELEASES_DIRECTORY / request.param


@pytest.fixture(scope="module")
def released_model(release):
    return load_model(release / "invented.model")


@pytest.fixture(scope="module")
def records():
    return list(read_latest_records([INPUT_DIRECTORY / "citations.jsonl"]).records.values())


def parse_with_tolerance(text, tolerance):
    return json.loads(text, parse_float=lambda value: pytest.approx(float(value), abs=tolerance))


@pytest.mark.parametrize("method", Method)
def test_the_released_model_gives_the_released_suggestions(
    release, released_model, records, method
):
    lines = (release / f"{method}.jsonl").read_text().splitlines()

    actual = [
        each.as_dict(released_model) for each in suggest_terms(released_model, records, method)
    ]

    # Scores are rounded to 3 decimals, and the last one can depend on the processor.
    expected = [parse_with_tolerance(line, 0.0011) for line in lines]
    assert json.loads(msgspec.json.encode(actual)) == expected


def test_saving_the_latest_released_model_writes_the_same_keys_and_arrays(tmp_path):
    def read_members(path):
        with ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        structure = json.loads(members.pop("structure.json"))
        structure["genes"]["names"]["full_names"].sort()  # sets are written in any order
        structure["genes"]["names"]["everyday"].sort()
        return structure, members

    released_path = RELEASES_DIRECTORY / VERSIONS[-1] / "invented.model"

    save_model(load_model(released_path), tmp_path / "saved.model")

    assert read_members(tmp_path / "saved.model") == read_members(released_path)


def test_an_experiment_gives_the_released_result(release, released_model, records):
    stored = gzip.decompress((release / "experiment.json.gz").read_bytes())
    vocabulary = read_vocabulary(INPUT_DIRECTORY / "mesh.bin")

    result = run_experiment(released_model, records, vocabulary)

    assert json.loads(json.dumps(result)) == parse_with_tolerance(stored, 1e-6)
