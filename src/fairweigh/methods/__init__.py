"""Methods: small strategies for the training loop."""

from fairweigh.methods.arl import ARL
from fairweigh.methods.base import Method
from fairweigh.methods.contrastive import Contrastive
from fairweigh.methods.dro import DRO
from fairweigh.methods.fair import Fair
from fairweigh.methods.gap_weighted import GapWeighted
from fairweigh.methods.last_layer import AFR, DFR, JTT
from fairweigh.methods.paper import Paper
from fairweigh.methods.supervised import Supervised
from fairweigh.methods.tac import TAC
from fairweigh.methods.top_k_contrastive import TopKContrastive
from fairweigh.training.loop import Phase, Step

__all__ = ["METHODS", "Method", "Phase", "Step", "method_class"]

METHODS: dict[str, type[Method]] = {
    "fair": Fair,
    "paper": Paper,
    "supervised": Supervised,
    "contrastive": Contrastive,
    "top_k_contrastive": TopKContrastive,
    "dro": DRO,
    "arl": ARL,
    "tac": TAC,
    "gap_weighted": GapWeighted,
    "jtt": JTT,
    "afr": AFR,
    "dfr": DFR,
}


def method_class(method: object) -> type[Method] | None:
    """The method of this name, or the user's own subclass. None if it is neither."""
    if isinstance(method, type):
        return method if issubclass(method, Method) else None
    return METHODS.get(str(method))
