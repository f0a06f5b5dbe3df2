"""Keeps parsed vocabulary files in the user's cache directory, keyed by content. No Django."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import platformdirs
from isal import isal_zlib

from mtifl_eval import __version__
from mtifl_eval.mesh.packing import compress_vocabulary, pack_vocabulary, unpack_vocabulary
from mtifl_eval.mesh.vocabulary import Vocabulary

MIN_CACHED_BYTES = 1_000_000  # a smaller file is parsed about as fast as its entry is loaded


def read_cached_vocabulary(path: Path) -> Vocabulary:
    """Return `read_vocabulary(path)`. A damaged or unwritable cache only makes it slower."""
    entry_path = _compute_entry_path(path)
    if entry_path:
        with suppress(OSError, msgspec.DecodeError, isal_zlib.error):  # type: ignore[arg-type]
            entry = msgspec.msgpack.decode(entry_path.read_bytes(), type=tuple[bytes, int | None])
            return unpack_vocabulary(*entry)
    from mtifl_eval.mesh.formats import read_vocabulary

    vocabulary = read_vocabulary(path)
    # The second hash detects a file that was replaced while it was being read.
    if entry_path and entry_path == _compute_entry_path(path):
        with suppress(OSError):
            _write_entry(entry_path, vocabulary)
    return vocabulary


def _compute_entry_path(path: Path) -> Path | None:
    """Return None for a small file, for a pipe, and for a path that `read_vocabulary` refuses."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size >= MIN_CACHED_BYTES:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
            # The name gives the year, and another version can parse the file differently.
            digest.update(os.fsencode(f"/{path.name}/{__version__}"))
            return platformdirs.user_cache_path("mtifl-eval") / f"mesh-{digest.hexdigest()}"
    return None


def _write_entry(entry_path: Path, vocabulary: Vocabulary) -> None:
    """Write atomically, so that a concurrent run reads a complete entry or none."""
    entry = compress_vocabulary(pack_vocabulary(vocabulary)), vocabulary.year
    entry_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=entry_path.parent) as directory:
        temporary_path = Path(directory, "entry")
        temporary_path.write_bytes(msgspec.msgpack.encode(entry))
        temporary_path.replace(entry_path)
