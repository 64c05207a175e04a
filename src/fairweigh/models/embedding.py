"""The embedding that the default method publishes. It carries the adjustment.

It is the adjusted score, then a summary of the encoder's output and its features, with a few
directions erased (LEACE, Belrose et al. 2023): those from which a linear model could learn the
label better than from that score. So a new logistic regression finds the adjusted score again, and
the rest stays for other labels.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fairweigh.adjusting.people import People
from fairweigh.adjusting.regression import main_axes, top_variances
from fairweigh.adjusting.rule import Rule, Scorecard
from fairweigh.data.values import Floats
from fairweigh.files.model_file import Tensors
from fairweigh.risk.linear import Linear, blend, softmax

PREFIX = "embedding."
WIDTH = 64  # of the summary
RARE = 0.05  # a run of features with less variance is not blown up to the others' size
STEEPNESS = 0.3  # leading factors get more of the variance, so that few labels find them
MOST_ROWS = 8000  # of everyone. Every labelled row of the sample is used as well.
FLAT = 1e-8  # a direction with less of the largest one's variance holds only rounding
FAINT = 1e-3  # a column with less of the usual variance is not blown up to the others' size
COLLAPSED = 0.9  # of the variance, in one direction
NARROW = 0.6  # features with this much in one direction have little more to keep


@dataclass(frozen=True)
class Erasure:
    """Each array but the summary has a first axis for the points of the trade-off."""

    summary: Floats  # (inputs, WIDTH), or empty where there is only the encoder's output
    reads: Floats  # (width, directions): how far the summary lies along each
    writes: Floats  # (directions, width): what that much stands for
    scales: Floats  # (columns,), which with the offsets standardise the published columns
    offsets: Floats
    # (columns, fewer): from those columns to ones that hide the groups. Empty if not asked for.
    hiding: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def fit(
        cls, rule: Rule, inputs: Floats, width: int, people: People, rng: np.random.Generator
    ) -> Self:
        """The first `width` of the rule's `inputs` are the encoder's output."""
        data = people.data
        classes, labelled = len(rule.head.offsets), np.flatnonzero(data.label_codes >= 0)
        some = rng.permutation(len(inputs))[:MOST_ROWS]
        weights, truth = data.weights, np.eye(classes)[data.label_codes[labelled]]
        summary = _summary(inputs[some], width, people.blocks, rng)
        outputs = (inputs @ summary if len(summary) else inputs).astype(float)
        shares, width = weights[some] / weights[some].sum(), outputs.shape[1]
        centre = shares @ outputs[some]
        whiten, colour = whitening(outputs[some] - centre, shares)
        white, variances = (outputs - centre) @ whiten, (colour**2).sum(axis=0)
        count, risks = min(3 * (classes - 1), width // 2, len(colour)), softmax(rule.head(inputs))

        def at(point: int) -> tuple[Floats, ...]:
            scores = _adjusted(rule, point)
            odds = inputs @ scores.weights.astype(inputs.dtype) + scores.offsets
            means = shares @ odds[some]
            spreads = np.sqrt(shares @ (odds[some] - means) ** 2) + 1e-9
            found = [
                # The score has its own column, so the others need not repeat it.
                white[some].T @ (shares[:, None] * (odds[some] - means) / spreads),
                _missed(white[some], odds[some], risks[some], shares),
                _missed(white[labelled], odds[labelled], truth, weights[labelled]),
            ]
            basis = np.linalg.svd(np.hstack(found), full_matrices=False)[0][:, :count]
            reads, writes = whiten @ basis, basis.T @ colour
            left = np.maximum(variances - (writes**2).sum(axis=0), FAINT * variances.mean())
            scales = 1 / np.r_[spreads, np.sqrt(left[1:]) + 1e-9]
            centres = np.r_[means, (centre - centre @ reads @ writes)[1:]]
            return reads, writes, scales, -scales * centres

        assert isinstance(rule.adjustment, Scorecard)
        points = map(at, range(len(rule.adjustment.offsets)))
        return cls(summary, *map(np.array, zip(*points, strict=True)))

    def layer(self, rule: Rule) -> Linear:
        """From the rule's inputs to the published columns, at the rule's point.

        The scores take the place of the summary's first column, which the erasure makes needless.
        """
        parts = self.reads, self.writes, self.scales, self.offsets
        reads, writes, scales, offsets = (part[rule.point] for part in parts)
        scores, width = _adjusted(rule, rule.point), len(reads)
        kept = np.eye(width) - reads @ writes
        if len(self.summary):
            kept = self.summary @ kept
        starts = np.r_[scores.offsets, np.zeros(width - 1)]
        layer = Linear(np.c_[scores.weights, kept[:, 1:]] * scales, starts * scales + offsets)
        if not len(self.hiding):
            return layer
        hiding = self.hiding[rule.point]
        return Linear(layer.weights @ hiding, layer.offsets @ hiding)

    def saved(self) -> Tensors:
        return {PREFIX + name: part for name, part in vars(self).items()}

    @classmethod
    def opened(cls, tensors: Mapping[str, Floats], rule: Rule) -> Self | None:
        """None where the model publishes its encoder's own output, as format 1 does."""
        parts = {n.removeprefix(PREFIX): t for n, t in tensors.items() if n.startswith(PREFIX)}
        if not parts:
            return None
        erasure = cls(**parts)
        erasure.layer(rule)  # which proves that the parts fit
        return erasure


def _summary(inputs: Floats, width: int, blocks: list[int], rng: np.random.Generator) -> Floats:
    """The main factors of the encoder's output and of the features, which get equal say.

    They are mixed at random, so that standardising the columns leaves the faint ones faint.
    """
    if inputs.shape[1] == width:
        return np.zeros((0, 0), np.float32)
    centred = inputs - inputs.mean(axis=0)
    variances = centred.var(axis=0)
    squares = 1 / np.maximum(top_variances(centred[:, width:], blocks), RARE)
    own = squares @ variances[width:] / max(variances[:width].sum(), 1e-6)
    scales = np.sqrt(np.r_[np.full(width, own), squares], dtype=np.float32)
    strengths, axes = main_axes(centred * scales, WIDTH)
    mixing = np.linalg.qr(rng.standard_normal((WIDTH, WIDTH)))[0][: len(strengths)]
    axes = axes * (strengths / (strengths[0] or 1)) ** STEEPNESS
    return np.asarray(scales[:, None] * axes @ mixing, np.float32)


def _adjusted(rule: Rule, point: int) -> Linear:
    """The adjusted log-odds of each later class against the first."""
    card = rule.adjustment
    assert isinstance(card, Scorecard)
    weights = rule.head.weights + card.weights[point]
    offsets = rule.head.offsets + card.offsets[point]
    return Linear(weights[:, 1:] - weights[:, :1], offsets[1:] - offsets[0])


def whitening(centred: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The matrix that gives uncorrelated columns of variance 1, and the one that undoes it."""
    variances, axes = np.linalg.eigh(centred.T * shares @ centred)
    kept = variances > max(FLAT * variances[-1], 1e-18)
    spreads, axes = np.sqrt(variances[kept]), axes[:, kept]
    return axes / spreads, (axes * spreads).T


def _missed(white: Floats, odds: Floats, wanted: Floats, weights: Floats) -> Floats:
    """How the columns go with what a logistic regression of `wanted` on the scores misses."""
    logits, weights = np.pad(odds, [(0, 0), (1, 0)])[..., None], weights / weights.mean()
    errors = wanted - softmax(blend(logits, wanted, weights)(logits))
    return np.asarray(white.T @ (weights[:, None] * errors[:, 1:]) / len(white))


def collapse(embedding: Floats, features: Floats | None) -> Iterator[str]:
    """A note if the embedding varies in one direction or none, though its features do in more."""
    share = _first_share(embedding)
    if share < COLLAPSED or embedding.shape[1] < 2:
        return
    if features is None or _first_share(features) < NARROW:
        found = f"One direction holds {share:.0%} of its variance"
        found = found if np.ptp(embedding, axis=0).any() else "It is the same for every row"
        yield (
            f"The embedding has collapsed. {found}, so it can't serve other labels. That matters "
            "only if you use the embedding. More unlabelled rows or more `epochs` may help."
        )


def _first_share(values: Floats) -> float:
    centred = values - values.mean(axis=0, dtype=float)
    total = (centred**2).sum()
    return float(np.linalg.norm(centred, 2) ** 2 / total) if total > 0 else 1.0
