"""The model file: an uncompressed zip of JSON and .npy arrays, without pickle."""

import os
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import msgspec
import numpy as np
from numpy.lib.format import read_array, write_array
from scipy.sparse import csr_array

from metrics.recommender.model import Provenance, RecommenderModel
from mtifl_eval.core.errors import UserError

FORMAT_NAME = "mtifl-eval model"
# Increment this whenever a stored field or the order or meaning of a feature changes.
FORMAT_VERSION = 2
READABLE_VERSIONS = (1, 2)
DESCRIPTION_MEMBER, STRUCTURE_MEMBER = "model.json", "structure.json"


class _ModelHeader(msgspec.Struct):
    format: str
    version: int


class _ModelDescription(_ModelHeader):
    trained_on: Provenance


def save_model(model: RecommenderModel, path: Path) -> None:
    """Write `model` to `path` atomically."""

    def encode_array(value: Any) -> Any:
        if isinstance(value, csr_array):
            return [value.shape, value.data, value.indices, value.indptr]
        name = f"{len(archive.infolist())}.npy"
        with archive.open(name, "w", force_zip64=True) as member:
            write_array(member, value, allow_pickle=False)
        return name

    description = msgspec.json.encode(
        _ModelDescription(FORMAT_NAME, FORMAT_VERSION, model.provenance)
    )
    temporary_path = path.with_name(f"{path.name}.{os.getpid()}.partial")
    try:
        with ZipFile(temporary_path, "w") as archive:
            archive.writestr(DESCRIPTION_MEMBER, msgspec.json.format(description))
            archive.writestr(STRUCTURE_MEMBER, msgspec.json.encode(model, enc_hook=encode_array))
        temporary_path.replace(path)
    except OSError as error:
        message = f"{path.name}: the model cannot be written ({error.strerror})."
        raise UserError(message, code="model_not_writable") from None
    finally:
        temporary_path.unlink(missing_ok=True)


def load_model(path: Path) -> RecommenderModel:
    def decode_array(kind: type, value: Any) -> Any:
        if kind is csr_array:
            shape, *parts = value
            matrix = csr_array(
                tuple(decode_array(np.ndarray, part) for part in parts), tuple(shape)
            )
            matrix.check_format(full_check=True)
            return matrix
        with archive.open(value) as member:
            return read_array(member, allow_pickle=False)

    try:
        with ZipFile(path) as archive:
            # `save_model` never compresses, so rejecting compressed members stops zip bombs.
            if any(member.compress_type for member in archive.infolist()):
                raise BadZipFile
            header = msgspec.json.decode(archive.read(DESCRIPTION_MEMBER), type=_ModelHeader)
            if header.format != FORMAT_NAME or header.version not in READABLE_VERSIONS:
                raise UserError(
                    f"{path.name}: the model has format version {header.version}, and this "
                    f"release reads versions up to {FORMAT_VERSION}; train it again.",
                    code="unsupported_model_version",
                )
            return msgspec.json.decode(
                archive.read(STRUCTURE_MEMBER), type=RecommenderModel, dec_hook=decode_array
            )
    except OSError as error:
        message = f"{path.name}: the model cannot be opened ({error.strerror})."
        raise UserError(message, code="model_not_readable") from None
    except (BadZipFile, KeyError, ValueError, EOFError, RuntimeError):
        message = f"{path.name}: this is not a model made by train, or it is damaged."
        raise UserError(message, code="invalid_model_file") from None
