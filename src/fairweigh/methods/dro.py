"""Distributionally robust optimisation (Hashimoto et al. 2018), of the encoder and the head."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from fairweigh.common.errors import Requirement
from fairweigh.methods.contrastive import Contrastive
from fairweigh.nn.robust import robust_loss


class DRO(Contrastive):
    # A smaller group asks for more than noisy labels allow, and the head then gives up.
    defaults: ClassVar[dict[str, Any]] = {**Contrastive.defaults, "smallest_group": 0.7}
    ranks_losses = True

    @staticmethod
    def requirements(options: Mapping[str, Any]) -> dict[str, Requirement]:
        return {"smallest_group": (0 < options["smallest_group"] < 1, "a share between 0 and 1")}

    def reduce_view_losses(self, losses: Tensor) -> Tensor:
        return robust_loss(losses, self.options["smallest_group"])

    def reduce_head_losses(self, losses: Tensor) -> Tensor:
        return self.reduce_view_losses(losses)
