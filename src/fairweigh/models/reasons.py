"""From each column's push on a decision to the reasons for it."""

from collections.abc import Collection, Mapping
from numbers import Integral

import numpy as np
import pandas as pd

from fairweigh.common import limits
from fairweigh.common.errors import InputError
from fairweigh.files.spelling import Names

NOISE = 1e-12  # a smaller contribution is rounding
Wording = Mapping[str, str]


def top_reasons(
    pushes: pd.DataFrame, values: pd.DataFrame, n: int, wording: Wording, known: Collection[str]
) -> pd.DataFrame:
    """Each row's `n` largest pushes, then its values there. Where fewer are above zero, the rest
    are missing. `wording` may name any `known` column, used or not."""
    if not (isinstance(n, Integral) and 1 <= n <= limits.COLUMNS):
        raise InputError(f"The number of reasons must be from 1 to {limits.COLUMNS:,}, not {n!r}.")
    wording = {Names(known).find(name): words for name, words in wording.items()}
    owners, names = pd.factorize(np.array([wording.get(name, name) for name in pushes], object))
    summed = (pushes.to_numpy() @ np.eye(len(names))[owners]).round(12)
    ranked = np.argsort(-summed, axis=1, kind="stable")[:, :n]
    ranked[np.take_along_axis(summed, ranked, axis=1) < NOISE] = -1

    held = np.full(ranked.shape, None)
    for reason in range(len(names)):
        rows, places = np.nonzero(ranked == reason)
        texts = {name: _text(values[name].iloc[rows]) for name in pushes.columns[owners == reason]}
        named = [f"{name}: " + text for name, text in texts.items()]
        first, *others = named if len(texts) > 1 else texts.values()
        held[rows, places] = first.str.cat(others, sep="; ") if others else first
    parts = {"reason": np.append(names, [None])[ranked], "value": held}
    frames = [
        pd.DataFrame(cells, pushes.index, dtype="str")
        .reindex(columns=range(n))
        .astype("str")
        .set_axis([f"{part}_{place + 1}" for place in range(n)], axis="columns")
        for part, cells in parts.items()
    ]
    return pd.concat(frames, axis="columns")


def _text(values: pd.Series) -> pd.Series:
    codes, distinct = values.factorize(use_na_sentinel=False)
    needless = {"f": ".0", "M": " 00:00:00"}.get(values.dtype.kind, "")
    text = pd.Series(distinct).astype("str").str.removesuffix(needless).fillna("missing")
    return text.take(codes).reset_index(drop=True)
