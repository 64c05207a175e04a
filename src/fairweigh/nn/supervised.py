"""The supervised contrastive loss: Khosla et al. (2020), eq. 2."""

from torch import Tensor

from fairweigh.nn.contrastive import similarities, unit


def supervised_contrastive_loss(
    embeddings: Tensor, labels: Tensor, temperature: float = 0.5
) -> Tensor:
    """Map embeddings (m, d) and labels (m,) to losses (m,). A row alone in its class scores 0."""
    log_chances = similarities(unit(embeddings), temperature).log_softmax(dim=1)
    same_class = (labels[:, None] == labels).fill_diagonal_(False)
    return -log_chances.where(same_class, 0).sum(dim=1) / same_class.sum(dim=1).clamp(min=1)
