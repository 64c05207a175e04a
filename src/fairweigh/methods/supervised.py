"""The supervised baseline: the loss of Khosla et al. (2020), then a linear head.

It learns from labelled rows alone. Given every label, it is the paper's "fully supervised".
"""

from collections.abc import Iterable
from dataclasses import replace

from fairweigh.methods.base import Method
from fairweigh.training.loop import Phase


class Supervised(Method):
    def phases(self) -> Iterable[Phase]:
        phase = self.supervised_phase(passes=3)
        steps, rate = phase.steps + self.pool_steps(), self.options["learning_rate"]
        yield replace(phase, name="Supervised", steps=steps, learning_rate=rate)
