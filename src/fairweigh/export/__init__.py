"""A fitted model as one ONNX file, which onnxruntime runs without torch or fairweigh."""

from importlib.util import find_spec
from pathlib import Path

from sklearn.utils.validation import check_is_fitted

from fairweigh.common.atomic import replacing
from fairweigh.common.errors import missing_extra
from fairweigh.models.model import FairModel


def export(model: FairModel, path: str | Path) -> None:
    """Write a graph from raw columns, or images, to `prediction`, `probabilities` and `risk`."""
    check_is_fitted(model)
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise missing_extra("onnx")
    from fairweigh.export.onnx_model import as_onnx

    content = as_onnx(model).SerializeToString()
    with replacing(path) as scratch:
        scratch.write_bytes(content)
