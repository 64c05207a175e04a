import warnings

import numpy as np
import pandas as pd
import pytest

from fairweigh import FairClassifier, FairweighWarning


@pytest.fixture(autouse=True)
def _quiet():
    with warnings.catch_warnings(action="ignore", category=FairweighWarning):
        yield


@pytest.fixture(scope="session")
def made_up(filler):
    def applicants(rows=400, seed=0):
        """One word of the note tells the label. Nothing else does."""
        rng = np.random.default_rng(seed)
        truth, words = rng.integers(2, size=rows), rng.choice(filler, (rows, 7)).astype(object)
        words[np.arange(rows), rng.integers(7, size=rows)] = np.where(truth, "strong", "weak")
        table = {"years": rng.integers(30, size=rows), "note": [*map(" ".join, words)]}
        return pd.DataFrame(table | {"team": rng.choice(["a", "b", "c"], rows)}), truth

    return applicants


@pytest.fixture(scope="session")
def fitted(encoder, made_up):
    X, truth = made_up()
    y = np.where(np.arange(len(X)) < 150, truth, np.nan)
    return FairClassifier(text=["note"], encoder=encoder, random_state=0).fit(X, y)


@pytest.fixture
def encoded(monkeypatch):
    """Every text that a transformer is given."""
    from fairweigh.modalities.text.transformer import Running

    seen, run = [], Running.__call__

    def counting(self, texts):
        seen.extend(text for text in texts if "Monday" not in text)  # but for the probe
        return run(self, texts)

    monkeypatch.setattr(Running, "__call__", counting)
    return seen
