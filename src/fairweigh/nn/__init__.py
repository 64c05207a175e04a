"""The paper's equations, for any `torch.nn.Module` and any training loop."""

from fairweigh.nn.contrastive import info_nce
from fairweigh.nn.reweighting import reweighted_loss
from fairweigh.nn.supervised import supervised_contrastive_loss
from fairweigh.nn.top_k import cutoff_loss, top_k_loss

__all__ = [
    "cutoff_loss",
    "info_nce",
    "reweighted_loss",
    "supervised_contrastive_loss",
    "top_k_loss",
]
