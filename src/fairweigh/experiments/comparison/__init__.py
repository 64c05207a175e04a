"""Every method on the same splits: of the user's data, or of the paper's."""

from fairweigh.experiments.comparison.comparing import CompareResult, compare
from fairweigh.experiments.comparison.reproducing import reproduce

__all__ = ["CompareResult", "compare", "reproduce"]
