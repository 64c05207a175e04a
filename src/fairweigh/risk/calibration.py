"""From another model's scores, on any scale and running either way, to log-odds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairweigh.data.values import Floats, Mask
from fairweigh.risk.linear import cross_entropy, descend

SEGMENTS = 6
STIFFNESS = 20.0  # against bends, which it takes many labels to show
LEAST_SLOPE = 0.1  # of the straight line's, so that no two scores come to tie
TINY = 1e-12
SCALES: dict[str, Callable[[Floats], Floats]] = {
    "plain": lambda scores: scores,
    "log": lambda scores: np.log(np.maximum(scores, TINY)),
    "logit": lambda scores: np.log(np.maximum(scores, TINY) / np.maximum(1.0 - scores, TINY)),
}


@dataclass(frozen=True)
class Calibration:
    """A bent line through the scores on one of the SCALES. It keeps their order."""

    scale: str
    knots: list[float]  # the first is where the line is at `offset`; it bends at the others
    slopes: list[float]
    offset: float

    def __call__(self, scores: Floats) -> Floats:
        """Log-odds (rows, 1) of scores (rows, 1). `export` traces this."""
        slopes: Floats = np.array(self.slopes)[:, None]
        return self._segments(scores) @ slopes + self.offset

    @property
    def direction(self) -> int:
        return 1 if self.slopes[0] > 0 else -1

    def _segments(self, scores: Floats) -> Floats:
        starts, lengths = np.array(self.knots), np.r_[np.diff(self.knots), np.inf]
        least = np.r_[-np.inf, np.zeros(len(starts) - 1)]
        segments: Floats = np.clip(SCALES[self.scale](scores) - starts, least, lengths)
        return segments

    @classmethod
    def fit(cls, scores: Floats, selected: Mask, weights: Floats, extremes: Floats) -> Self:
        """From labelled rows. `extremes` are the least and greatest score of any row."""
        low, high = extremes
        usable = {"logit": low >= 0 and high <= 1, "log": low > 0, "plain": True}
        scales = [scale for scale in usable if usable[scale]]
        fits = [cls._fit(scale, scores[:, None], selected, weights) for scale in scales]
        # Chances are a line in log-odds unless the labels clearly say otherwise.
        return min(fits, key=lambda fit: fit[0] - 3 * (fit[1].scale == "logit"))[1]

    @classmethod
    def _fit(
        cls, scale: str, scores: Floats, selected: Mask, weights: Floats
    ) -> tuple[float, Self]:
        values = SCALES[scale](scores)[:, 0]
        spread = np.ptp(np.quantile(values, [0.05, 0.95])) or np.ptp(values) or 1.0
        # Rounded, so that the model holds no one's own score.
        knots = np.quantile(values, np.arange(SEGMENTS) / SEGMENTS + 0.02)
        knots = np.unique(knots.round(2 - int(np.floor(np.log10(spread))))).tolist()
        segments = cls(scale, knots, [], 0)._segments(scores) * (3 / spread)
        targets, weights = np.c_[~selected, selected], weights / weights.mean()

        def line(inputs: Floats, start: Floats, bounds: Floats | None) -> tuple[float, Floats]:
            def objective(values: Floats) -> tuple[float, Floats]:
                logits = np.c_[np.zeros(len(inputs)), inputs @ values[1:] + values[0]]
                loss, slopes = cross_entropy(logits, targets, weights)
                bends = np.diff(values[1:]) / (abs(start[1]) or 1)
                pulls = -np.diff(np.r_[0, bends, 0]) * STIFFNESS / (abs(start[1]) or 1)
                slope = np.r_[slopes[:, 1].sum(), slopes[:, 1] @ inputs + pulls] + 0.01 * values
                return loss + STIFFNESS * (bends @ bends) / 2 + 0.005 * values @ values, slope

            best = descend(objective, start, bounds, tolerance=1e-7)
            return objective(best)[0], best

        offset, slope = line(segments.sum(axis=1, keepdims=True), np.zeros(2), None)[1]
        slope = slope or TINY
        bounds = np.sort([LEAST_SLOPE * slope, np.inf * slope])[:, None].repeat(len(knots), 1)
        start = np.r_[offset, np.full(len(knots), slope)]
        loss, best = line(segments, start, np.c_[[-np.inf, np.inf], bounds])
        return loss, cls(scale, knots, (best[1:] * 3 / spread).tolist(), float(best[0]))
