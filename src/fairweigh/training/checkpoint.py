"""The state of a long fit, kept on disk so that the same fit can resume from it."""

import json
import time
import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from fairweigh.common.atomic import replacing
from fairweigh.common.errors import FairweighWarning, InputError
from fairweigh.training import distributed

SECONDS_BETWEEN = 30.0
History = list[dict[str, Any]]


@dataclass
class Position:
    phase: int = 0
    step: int = 0
    history: History = field(default_factory=list)


class Checkpoint:
    """`fingerprint` names the fit. Another fit's progress is ignored, and then replaced."""

    def __init__(self, path: str | Path | None, fingerprint: str, device: torch.device) -> None:
        self.path = Path(path) if path and distributed.leads() else None
        self.fingerprint, self.device, self._saved_at = fingerprint, device, time.monotonic()
        self.position, self._tensors = distributed.from_leader(self._read())

    def _read(self) -> tuple[Position, dict[str, Tensor]]:
        if self.path is None or not self.path.exists():
            return Position(), {}
        try:
            with safe_open(self.path, framework="pt") as file:
                metadata = file.metadata() or {}
                if metadata["fairweigh_checkpoint"] != self.fingerprint:
                    return Position(), {}
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, KeyError) as error:
            raise InputError(f'"{self.path}" is not a checkpoint. Move it first.') from error
        message = f'Resuming the same fit, which was stopped, from "{self.path}".'
        warnings.warn(message, FairweighWarning, stacklevel=2)
        return Position(**json.loads(metadata["position"])), tensors

    def restore(self, layers: nn.Module, moments: list[Tensor]) -> None:
        """Put back what was read, once."""
        if not self._tensors:
            return
        layers.load_state_dict({key: self._tensors[f"layers/{key}"] for key in layers.state_dict()})
        for number, moment in enumerate(moments):
            moment.copy_(self._tensors[f"moments/{number}"])
        torch.set_rng_state(self._tensors["random"])
        if self.device.type == "cuda":
            torch.cuda.set_rng_state(self._tensors["gpu_random"], self.device)
        self._tensors = {}

    def save_if_due(self, position: Position, layers: nn.Module, moments: list[Tensor]) -> None:
        if self.path is None or time.monotonic() - self._saved_at < SECONDS_BETWEEN:
            return
        tensors = {f"layers/{name}": value for name, value in layers.state_dict().items()}
        tensors |= {f"moments/{number}": moment for number, moment in enumerate(moments)}
        tensors["random"] = torch.get_rng_state()
        if self.device.type == "cuda":
            tensors["gpu_random"] = torch.cuda.get_rng_state(self.device)
        metadata = {"fairweigh_checkpoint": self.fingerprint}
        metadata["position"] = json.dumps(asdict(position))
        copies = {name: value.cpu().contiguous().clone() for name, value in tensors.items()}
        with replacing(self.path) as scratch:
            save_file(copies, scratch, metadata)
        self._saved_at = time.monotonic()

    def remove(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)
