"""Texts as training rows. Their views need no second pass of the encoder."""

import numpy as np
import torch
from torch import Tensor

from fairweigh.adjusting.blind import main_factors
from fairweigh.data.features import Features
from fairweigh.data.values import Codes, Floats
from fairweigh.modalities.base import Plain, Source, to_device
from fairweigh.modalities.mixup import noisy

TOPIC_WEIGHT = 2.0  # which gives the first topics about the spread of a number as a trait
LEADING = 32  # topics of each text, in which unknown groups are sought


class TextRows(Source):
    """`own` holds the texts' features, then their leanings. `encoded` holds the other columns."""

    def __init__(
        self,
        own: Floats,
        encoded: Floats,
        topic_ranks: Codes,  # of the texts' features
        features: Features | None,
        device: torch.device,
    ) -> None:
        self.own, self.encoded, self.features, self.device = own, encoded, features, device
        self.width, self.topics = len(topic_ranks), np.flatnonzero(topic_ranks >= 0)
        self.leading = self.topics[topic_ranks[self.topics] < LEADING]
        self.spread = self.clean(torch.randperm(len(own))[:2048]).std(dim=0, correction=0)

    def _joined(self, texts: Floats, encoded: Floats) -> Tensor:
        others = self.features.expand(encoded) if self.features else encoded
        return to_device(
            torch.from_numpy(np.hstack([texts, others], dtype=np.float32)), self.device
        )

    def clean(self, rows: Tensor) -> Tensor:
        return self._joined(self.own[rows.numpy(), : self.width], self.encoded[rows.numpy()])

    def views(self, rows: Tensor) -> Tensor:
        return self._views(self.own[rows.numpy()], self.encoded[rows.numpy()])

    def views_of(self, batch: Tensor) -> Tensor:
        return self._views(*np.split(batch.numpy(), [self.own.shape[1]], axis=1))

    def _views(self, own: Floats, encoded: Floats) -> Tensor:
        """Each view fades out the n-grams that the other stresses. Mix-up and noise follow."""
        texts, leanings = np.split(own, [self.width], axis=1)
        both = np.vstack([texts, texts])
        both[:, self.topics] += np.vstack([leanings, -leanings]) * torch.rand(len(both), 1).numpy()
        return noisy(self._joined(both, np.vstack([encoded, encoded])), self.spread)

    def plain(self, rows: Tensor) -> Plain | None:
        if self.features is None:
            return None
        return Plain(self.encoded[rows.numpy()], self.features.categorical, self.width)

    def blind_proxies(self, rows: Tensor, risks: Floats) -> Floats:
        """The main things that texts are about, and the other columns' own traits."""
        found = [TOPIC_WEIGHT * self.own[rows.numpy()][:, self.leading]]
        if self.features:
            found.append(self.features.traits(self.encoded[rows.numpy()]))
        return main_factors(np.hstack(found), risks)
