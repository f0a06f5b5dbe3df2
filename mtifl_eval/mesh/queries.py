from functools import lru_cache

from mtifl_eval.jobs.models import Job
from mtifl_eval.mesh.check_tags import DEFAULT_CHECK_TAGS
from mtifl_eval.mesh.models import CheckTagList, Content, Release
from mtifl_eval.mesh.packing import unpack_vocabulary
from mtifl_eval.mesh.search import DescriptorMatch, DescriptorSearchIndex
from mtifl_eval.mesh.vocabulary import Vocabulary


def get_current_release() -> Release | None:
    return Release.objects.filter(current=True).first()


def load_vocabulary(release: Release) -> Vocabulary:
    """Return the vocabulary of `release`. It is cached per process; do not modify it."""
    return _load_stored_vocabulary(release.digest, release.year)


def load_current_vocabulary() -> Vocabulary | None:
    release = get_current_release()
    return load_vocabulary(release) if release else None


def get_current_check_tags() -> dict[str, str]:
    """Return the check tags' names by descriptor id."""
    saved = CheckTagList.objects.order_by("pk").last()
    return dict(saved.tags if saved else DEFAULT_CHECK_TAGS)


def find_descriptors(query: str, limit: int | None = 10) -> list[DescriptorMatch]:
    vocabulary = load_current_vocabulary()
    return _get_search_index(vocabulary).find(query, limit) if vocabulary else []


def get_latest_job() -> Job | None:
    return Job.objects.filter(key__startswith="mesh:").order_by("pk").last()


@lru_cache(maxsize=3)
def _load_stored_vocabulary(digest: str, year: int | None) -> Vocabulary:
    return unpack_vocabulary(bytes(Content.objects.get(release__digest=digest).data), year)


@lru_cache(maxsize=1)
def _get_search_index(vocabulary: Vocabulary) -> DescriptorSearchIndex:
    return DescriptorSearchIndex(vocabulary)
