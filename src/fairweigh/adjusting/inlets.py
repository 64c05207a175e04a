"""What a model may ask of `export`, to say how its inputs enter a graph."""

from typing import Any, Protocol

from fairweigh.data.columns import InputColumn
from fairweigh.data.features import Features


class Inlets(Protocol):
    """Each gives a stand-in for an array, on which NumPy's operations are recorded."""

    def table(self, features: Features) -> Any: ...

    def numbers(self, name: str) -> Any: ...

    def is_among(self, column: InputColumn, codes: int) -> Any: ...

    def tensor(self, name: str, dtype: str, shape: list[int]) -> Any: ...

    def images(self, height: int, width: int) -> Any: ...

    def through(self, module: Any, batch: Any, example: Any) -> Any: ...
