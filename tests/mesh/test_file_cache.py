import pytest

from mtifl_eval.mesh import file_cache, formats
from mtifl_eval.mesh.file_cache import read_cached_vocabulary
from mtifl_eval.mesh.vocabulary import Descriptor

ASTHMA = Descriptor("", "Asthma", ("C08.127",))


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(file_cache, "MIN_CACHED_BYTES", 0)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def path(tmp_path, cache_directory):
    (tmp_path / "mtrees2021.bin").write_text("Asthma;C08.127\n")
    return tmp_path / "mtrees2021.bin"


def test_a_second_read_does_not_parse_the_file(path, monkeypatch):
    read_cached_vocabulary(path)
    monkeypatch.delattr(formats, "read_vocabulary")

    vocabulary = read_cached_vocabulary(path)

    assert (vocabulary.descriptors[-1], vocabulary.year) == (ASTHMA, 2021)


def test_other_content_or_another_name_is_parsed_again(path):
    read_cached_vocabulary(path)
    path.write_text("Eczema;C17.800\n")

    assert read_cached_vocabulary(path).descriptors[-1].name == "Eczema"
    assert read_cached_vocabulary(path.rename(path.with_name("mtrees2015.bin"))).year == 2015


def test_a_damaged_entry_is_replaced(path, cache_directory):
    read_cached_vocabulary(path)
    [entry_path] = cache_directory.iterdir()
    data = entry_path.read_bytes()

    for damaged in (b"", data[:-9], data[:20] + bytes(8) + data[28:]):
        entry_path.write_bytes(damaged)
        assert read_cached_vocabulary(path).descriptors[-1] == ASTHMA
        assert entry_path.read_bytes() == data


def test_an_unwritable_cache_is_ignored(path, cache_directory):
    cache_directory.write_text("a file in the place of the directory")

    assert read_cached_vocabulary(path).descriptors[-1] == ASTHMA
