"""A network, from a model file."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from fairweigh.common.errors import InputError, listing
from fairweigh.files.model_file import Tensors
from fairweigh.modalities.base import Modality
from fairweigh.modalities.choosing import modality_named
from fairweigh.models.embedding import PREFIX
from fairweigh.training.network import Network


def holder(modality: Modality, network: Network) -> nn.Module:
    """All the weights that come before the rule, under the names that a model file gives them."""
    return nn.ModuleDict({"fixed": modality.fixed(), **dict(network.named_children())})


def rebuilt(
    described: Mapping[str, Any], tensors: Tensors, encoder: nn.Module | None
) -> tuple[Modality, Network]:
    """Put the file's tensors in place, if each has the size and type that the network needs."""
    kind, width = modality_named(described["modality"]), tensors["head.weight"].shape[1]
    # Nothing is allocated on the meta device, so a declared size costs nothing until it is
    # checked against the tensors that the file really holds.
    with torch.device("meta"):
        modality = kind.from_config(described["modality_config"], encoder)
        network = Network(modality.stem(), modality.encoder().to(modality.precision), width)
    if width - modality.embedding_width not in (0, modality.feature_width):
        raise ValueError("the head doesn't fit the encoder")
    later = ("head.", "rule.", PREFIX)
    state = {n: torch.from_numpy(t) for n, t in tensors.items() if not n.startswith(later)}
    needed, held = (
        {name: (value.shape, value.dtype) for name, value in one.items()}
        for one in (holder(modality, network).state_dict(), state)
    )
    if wrong := sorted(name for name in needed | held if needed.get(name) != held.get(name)):
        if encoder is not None and all(name.startswith("encoder.") for name in wrong):
            raise InputError(
                "The module isn't the one that this model was trained with: "
                f"they differ in {listing(wrong, most=3)}."
            )
        raise ValueError("its tensors aren't those that it declares")
    holder(modality, network).load_state_dict(state, assign=True)
    return modality, network.eval().requires_grad_(False)
