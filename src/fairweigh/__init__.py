"""Fair classifiers from few labels and little or no demographic data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairweigh.auditing import audit as audit
    from fairweigh.auditing import plan_survey as plan_survey
    from fairweigh.common.errors import FairweighWarning as FairweighWarning
    from fairweigh.common.errors import InputError as InputError
    from fairweigh.common.errors import TargetError as TargetError
    from fairweigh.demographics.names import estimate_race as estimate_race
    from fairweigh.demographics.names import estimate_sex as estimate_sex
    from fairweigh.experiments.comparison import compare as compare
    from fairweigh.experiments.datasets import load_adult as load_adult
    from fairweigh.models.adjuster import FairAdjuster as FairAdjuster
    from fairweigh.models.classifier import FairClassifier as FairClassifier
    from fairweigh.models.loading import load as load
    from fairweigh.models.model_selection import LabelledKFold as LabelledKFold
    from fairweigh.models.model_selection import fairness_scorer as fairness_scorer
    from fairweigh.training.distributed import together as together

# Imported on first use, so that `audit` never loads torch and `--help` loads almost nothing.
_HOMES = {
    "FairAdjuster": "models.adjuster",
    "FairClassifier": "models.classifier",
    "FairweighWarning": "common.errors",
    "InputError": "common.errors",
    "LabelledKFold": "models.model_selection",
    "TargetError": "common.errors",
    "audit": "auditing",
    "compare": "experiments.comparison",
    "estimate_race": "demographics.names",
    "estimate_sex": "demographics.names",
    "fairness_scorer": "models.model_selection",
    "load": "models.loading",
    "load_adult": "experiments.datasets",
    "plan_survey": "auditing",
    "together": "training.distributed",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fairweigh' has no attribute {name!r}")
    return getattr(import_module(f"fairweigh.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
