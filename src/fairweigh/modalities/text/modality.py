"""A table with one or more columns of free text, alone or beside its other columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from fairweigh.common.errors import InputError, missing_extra
from fairweigh.common.progress import track
from fairweigh.data.columns import InputColumn
from fairweigh.data.features import Features, NothingToLearnError, one_named
from fairweigh.data.graph_inputs import GraphInputs
from fairweigh.data.rows import as_frame
from fairweigh.data.texts import as_texts, parts
from fairweigh.data.values import Codes, Floats
from fairweigh.files.spelling import Names
from fairweigh.modalities.base import Modality, Setup, Source
from fairweigh.modalities.cache import cached_features, spilled
from fairweigh.modalities.text.column import TextColumn
from fairweigh.modalities.text.ordinary import tf_idf_risks
from fairweigh.modalities.text.rows import TextRows
from fairweigh.modalities.text.sentences import NGRAMS, Sentences

MOST_ROWS = 50_000  # that a fit encodes, beyond the labelled ones
SHOWN = "its wording"  # as a reason's value, so that no notice quotes a text


@dataclass
class FreeText(Modality):
    """The texts' features come first, and those of the other columns last."""

    name = "text"
    ordinary_name = "Logistic regression on TF-IDF"
    precision = torch.float64
    embedding_width = 32
    caching = staticmethod(cached_features)

    texts: list[TextColumn]
    sentences: Sentences | None
    features: Features | None
    order: list[str]  # of all the columns that are used
    unused: dict[str, str]  # the reason for each of the others
    notes: Sequence[str] = ()
    device: Any = None

    def __post_init__(self) -> None:
        self.text_width = sum(column.width for column in self.texts)
        self.feature_width = self.text_width + (self.features.width if self.features else 0)

    @staticmethod
    def rows(X: Any) -> pd.DataFrame:
        if isinstance(X, list | tuple) or len(getattr(X, "shape", (0, 0))) != 2:
            raise InputError(
                "`text` names columns, so X must be a table, such as "
                'pandas.DataFrame({"comment": texts}).'
            )
        return as_frame(X)

    @staticmethod
    def most_rows(setup: Setup) -> int:
        return MOST_ROWS

    @classmethod
    def fit(cls, X: pd.DataFrame, setup: Setup) -> Self:
        names = list(dict.fromkeys(map(Names(X).find, setup.text)))
        for name in names:
            if why := setup.ruled_out.get(name):
                raise InputError(f'`text` names "{name}", which is left out: {why}.')
        try:
            features = Features.fit(X.drop(columns=names), setup.ruled_out)
            unused = features.left_out
        except NothingToLearnError as nothing:
            features, unused = None, nothing.left_out
        order = [name for name in X if name not in unused]
        bare = cls([], Sentences.asked_for(setup), features, order, unused, (), setup.device)
        if bare.sentences is None and setup.encoder != NGRAMS:
            bare.notes = [
                f'Text was read by its n-grams alone, as with `encoder="{NGRAMS}"`. A pretrained '
                f"encoder would learn more from few labels. {missing_extra('text')}"
            ]
        columns = [TextColumn.fit(name, _texts(X, name), bare._encode) for name in names]
        return replace(bare, texts=columns)

    def on(self, device: Any) -> Self:
        return replace(self, device=device)

    @property
    def columns(self) -> list[InputColumn]:
        others = {column.name: column for column in super().columns}
        return [others.get(name) or InputColumn(name, "text") for name in self.order]

    @property
    def left_out(self) -> Mapping[str, str]:
        return self.unused

    @property
    def owners(self) -> Codes:
        own = [np.full(column.width, self.order.index(column.name)) for column in self.texts]
        if self.features:
            places = np.array([self.order.index(name) for name in self.features.kinds])
            own.append(places[self.features.owners])
        return np.concatenate(own)

    def select(self, X: pd.DataFrame) -> pd.DataFrame:
        shown = self.features.select(X) if self.features else pd.DataFrame(index=X.index)
        for column in self.texts:
            shown[column.name] = [SHOWN if text else None for text in _texts(X, column.name)]
        return shown[self.order]

    def bounds(self, monotone: Mapping[str, int]) -> Floats:
        for name in monotone:
            if self.features is None or self.kinds.get(name) == "text":
                raise InputError(f'`monotone` needs numbers, dates or yes and no, not "{name}".')
        free = np.tile([[-np.inf], [np.inf]], self.text_width)
        return np.hstack([free, super().bounds(monotone)])

    def feature_blocks(self) -> list[int]:
        own = [size for column in self.texts for size in column.blocks]
        return own + (self.features.blocks if self.features else [])

    @property
    def readings(self) -> Mapping[str, str]:
        by = f'n-grams and "{self.sentences.name}"' if self.sentences else "n-grams alone"
        return {column.name: f"text, by {by}" for column in self.texts}

    def fixed(self) -> nn.Module:
        held = nn.ModuleDict({"columns": nn.ModuleList(self.texts)})
        held.add_module("sentences", self.sentences)
        return held

    def source(self, X: pd.DataFrame, stem: nn.Module, device: torch.device) -> Source:
        rows = spilled(torch.from_numpy(own) for own, _ in self._parts(X, leanings=True))
        encoded = self.features.encode(X) if self.features else np.empty((len(X), 0))
        ranks = np.concatenate([column.topic_ranks for column in self.texts])
        return TextRows(rows, encoded, ranks, self.features, device)

    def batches(self, X: pd.DataFrame) -> Iterator[Tensor]:
        for own, encoded in self._parts(X, leanings=False):
            others = self.features.expand(encoded) if self.features else encoded
            yield torch.from_numpy(np.hstack([own, others], dtype=float))

    def packed(self, X: pd.DataFrame) -> Iterator[Tensor]:
        return (torch.from_numpy(np.hstack(both)) for both in self._parts(X, leanings=True))

    def _parts(self, X: pd.DataFrame, leanings: bool) -> Iterator[tuple[Floats, Floats]]:
        """The texts' features, then any leanings; and the other columns' compact inputs."""
        cells = [one_named(X, column.name) for column in self.texts]
        encoded = np.vstack([*self.features.encoded_parts(X)]) if self.features else None
        texts = [as_texts(one) for one in cells]
        lengths = np.sum([[*map(len, one)] for one in texts], axis=0)
        for part in track(list(parts(lengths)), "Reading text"):
            given = [(column, one[part]) for column, one in zip(self.texts, texts, strict=True)]
            if leanings:
                found = [column.with_leanings(some, self._encode) for column, some in given]
                own = np.hstack([pair[side] for side in (0, 1) for pair in found])
            else:
                own = np.hstack([column(some, self._encode) for column, some in given])
            yield own, np.empty((len(own), 0)) if encoded is None else encoded[part]

    def _encode(self, texts: list[str]) -> Floats:
        if self.sentences is None:
            return np.empty((len(texts), 0), np.float32)
        return np.asarray(self.sentences(texts, self.device))

    def ordinary_risks(self, X: Any, labels: Codes, asked: Any, seed: int) -> Floats:
        texts = [(_texts(X, column.name), _texts(asked, column.name)) for column in self.texts]
        return tf_idf_risks(texts, (self._others(X), self._others(asked)), labels)

    def _others(self, X: pd.DataFrame) -> Floats:
        table = self.features
        return table.expand(table.encode(X)) if table else np.empty((len(X), 0))

    def exported(self, graph: GraphInputs) -> tuple[Any, Tensor]:
        raise InputError(
            "A model that reads text can't be exported, since ONNX can't split text into words "
            "and tokens as the model does. Serve the model file with `fairweigh.load`, which "
            "needs no network."
        )

    def to_config(self) -> dict[str, Any]:
        return {
            "columns": [column.to_config() for column in self.texts],
            "sentences": self.sentences.to_config() if self.sentences else None,
            "features": asdict(self.features) if self.features else None,
            "order": self.order,
            "unused": self.unused,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], encoder: nn.Module | None) -> Self:
        sentences = Sentences.from_config(config["sentences"]) if config["sentences"] else None
        features = Features.from_config(config["features"]) if config["features"] else None
        width = sentences.width if sentences else 0
        columns = [TextColumn.from_config(one, width) for one in config["columns"]]
        names = [*(column.name for column in columns), *(features.kinds if features else ())]
        if not columns or sorted(names) != sorted(set(config["order"])):
            raise ValueError("its columns don't match their order")
        return cls(columns, sentences, features, config["order"], config["unused"])


def _texts(X: pd.DataFrame, name: str) -> list[str]:
    return as_texts(one_named(X, name))
