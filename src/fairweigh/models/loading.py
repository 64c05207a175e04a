"""Open a saved model of either kind. An adjuster's needs no torch."""

from pathlib import Path
from typing import Any

from fairweigh.files.model_file import opened_model
from fairweigh.models.adjuster import FairAdjuster


def load(path: str | Path, encoder: Any = None) -> Any:
    """Open a saved model, or the folder that holds one. Give `encoder` if you trained your own."""
    with opened_model(path) as (described, tensors):
        if described["model"] == "FairAdjuster":
            return FairAdjuster.opened(described, tensors)
        from fairweigh.models.classifier import FairClassifier

        return FairClassifier.opened(described, tensors, encoder)
