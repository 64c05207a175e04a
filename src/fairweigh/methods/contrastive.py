"""The contrastive baseline: SimCLR (Chen et al. 2020), then a linear head."""

from collections.abc import Iterable

from torch import Tensor

from fairweigh.methods.base import Method
from fairweigh.nn import info_nce
from fairweigh.training.loop import Phase, Step


class Contrastive(Method):
    def phases(self) -> Iterable[Phase]:
        # As long as Algorithm 1's two phases together, so that the two can be compared.
        steps = self.supervised_phase().steps + self.pool_steps()
        yield Phase("Contrastive", steps, self.options["learning_rate"], self.draw_views, self.step)

    def step(self, views: Tensor) -> Step:
        projections = self.projector(self.encoder(views))
        loss = self.reduce_view_losses(info_nce(projections, self.options["temperature"]))
        return Step(loss, {"contrastive_loss": loss})

    def reduce_view_losses(self, losses: Tensor) -> Tensor:
        return losses.mean()
