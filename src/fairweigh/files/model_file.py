"""The model file: safetensors, with JSON in its metadata. Opening one runs no code."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fairweigh.common.atomic import replacing
from fairweigh.common.errors import InputError

FORMAT = 3
FILE_NAME = "model.safetensors"
# What JSON of the wrong shape can raise.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)
Tensors = dict[str, np.ndarray]


def model_path(path: str | Path) -> Path:
    """The model file that a file or a folder stands for."""
    return Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)


def write_model(path: str | Path, described: Mapping[str, Any], tensors: Tensors) -> None:
    tensors = {name: np.asarray(value, order="C") for name, value in tensors.items()}
    text = json.dumps(described)
    metadata = {"fairweigh_format": str(FORMAT), "fairweigh": text}
    with replacing(model_path(path)) as scratch:
        # save_file would leave it readable by its owner only, whatever the umask.
        scratch.write_bytes(save(tensors, metadata | {"sha256": _checksum(text, tensors)}))


@contextmanager
def opened_model(path: str | Path) -> Iterator[tuple[dict[str, Any], Tensors]]:
    """Its description, in today's format, and its tensors. A fault in the block means damage."""
    path = model_path(path)
    if not path.is_file():
        raise InputError(f'There is no model at "{path}".')
    try:
        with safe_open(path, framework="np") as file:
            metadata = file.metadata() or {}
            if (version := int(metadata["fairweigh_format"])) > FORMAT:
                raise InputError(
                    f'"{path}" has model format {version}, and this release reads up to {FORMAT}. '
                    "Upgrade fairweigh."
                )
            tensors = {name: file.get_tensor(name).copy() for name in file.keys()}  # noqa: SIM118
        described = json.loads(text := metadata["fairweigh"])
        if version == 1:
            described = _from_format_1(described)
        elif version < 1 or metadata["sha256"] != _checksum(text, tensors):
            raise ValueError("its checksum differs")
        if version <= 2:
            described |= {"cut_offs": [], "spellings": {}}  # which format 3 added
        # An encoder's attention mask may hold minus infinity.
        if not all(
            (np.isfinite(t) | (t == -np.inf) & n.startswith("encoder.")).all()
            for n, t in tensors.items()
        ):
            raise ValueError("its weights are not finite")
        yield described, tensors
    except InputError:
        raise
    except (SafetensorError, *MALFORMED) as error:
        raise InputError(f'"{path}" is not a fairweigh model, or it is damaged.') from error


def _checksum(text: str, tensors: Tensors) -> str:
    digest = sha256(text.encode())
    for name, value in sorted(tensors.items()):
        digest.update(f"{name} {value.dtype} {value.shape}".encode() + value.tobytes())
    return digest.hexdigest()


def _from_format_1(described: dict[str, Any]) -> dict[str, Any]:
    """Its tensors stay as they are, and `Rule` applies the adjustment that they hold."""
    rest = described.pop("estimator")
    data, used_groups = rest["data"], described["rule"]["groups"]
    data["learned_from"] = data["attributes"] if used_groups else []
    return {
        **described,
        **rest,
        "model": "FairClassifier",
        "reading": data.pop("reading", {}),
        "profiles": {},
    }
