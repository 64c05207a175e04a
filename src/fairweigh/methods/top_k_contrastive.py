"""The idea that the paper rejects in its section 3.3: SimCLR on the hardest views alone."""

from typing import Any, ClassVar

from torch import Tensor

from fairweigh.methods.contrastive import Contrastive
from fairweigh.nn import top_k_loss


class TopKContrastive(Contrastive):
    defaults: ClassVar[dict[str, Any]] = {**Contrastive.defaults, "top_share": 0.2}

    def reduce_view_losses(self, losses: Tensor) -> Tensor:
        return top_k_loss(losses, float(self.options["top_share"]))
