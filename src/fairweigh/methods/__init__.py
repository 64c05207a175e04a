"""Methods: small strategies for the training loop."""

from fairweigh.methods.base import Method
from fairweigh.methods.contrastive import Contrastive
from fairweigh.methods.fair import Fair
from fairweigh.methods.paper import Paper

METHODS: dict[str, type[Method]] = {"fair": Fair, "paper": Paper, "contrastive": Contrastive}
