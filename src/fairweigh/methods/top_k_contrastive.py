"""The idea that the paper rejects in its section 3.3: SimCLR on the hardest views alone."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from fairweigh.common.errors import Requirement
from fairweigh.methods.contrastive import Contrastive
from fairweigh.nn import top_k_loss


class TopKContrastive(Contrastive):
    defaults: ClassVar[dict[str, Any]] = {**Contrastive.defaults, "top_share": 0.2}

    @staticmethod
    def requirements(options: Mapping[str, Any]) -> dict[str, Requirement]:
        return {"top_share": (0 < options["top_share"] <= 1, "a share in (0, 1]")}

    def reduce_view_losses(self, losses: Tensor) -> Tensor:
        return top_k_loss(losses, float(self.options["top_share"]))
