"""What a model may ask of `export`, to say how its inputs enter a graph."""

from typing import Any, Protocol

from fairweigh.data.columns import InputColumn
from fairweigh.data.features import Features


class GraphInputs(Protocol):
    """Each method gives a placeholder for an array, on which NumPy's operations are recorded."""

    def table(self, features: Features) -> Any:
        """The features of a table's raw columns."""

    def numbers(self, name: str) -> Any:
        """One column of numbers, of which none may be missing."""

    def is_among(self, column: InputColumn, codes: int) -> Any:
        """Whether a category has one of its first `codes`. Any unknown value fails the run."""

    def tensor(self, name: str, dtype: str, shape: list[int]) -> Any:
        """Rows of this shape, as they are."""

    def images(self, height: int, width: int) -> Any:
        """Images of any size, resized to this one."""

    def through(self, module: Any, batch: Any, example: Any) -> Any:
        """A torch module's output for `batch`, which is like `example`."""
