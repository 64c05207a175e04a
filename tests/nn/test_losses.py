"""Each loss against a naive computation."""

from math import exp, log
from statistics import fmean

import pytest
import torch

from fairweigh.nn import cutoff_loss, info_nce, supervised_contrastive_loss, top_k_loss

EMBEDDINGS = torch.randn(8, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
LOSSES = [0.3, 2.0, 0.1, 5.0, 1.0]


def surprise(row, other, temperature):
    """−log of the chance that `row` picks `other` from all the rest."""
    cosines = torch.cosine_similarity(EMBEDDINGS[row, None], EMBEDDINGS).tolist()
    odds = [exp(cosine / temperature) for cosine in cosines]
    return -log(odds[other] / sum(odds[:row] + odds[row + 1 :]))


@pytest.mark.parametrize("temperature", [0.05, 0.5, 2])
def test_info_nce(temperature):
    expected = [surprise(row, (row + 4) % 8, temperature) for row in range(8)]
    assert info_nce(EMBEDDINGS, temperature).tolist() == pytest.approx(expected)
    half = info_nce(100 * EMBEDDINGS.half(), temperature)
    assert half.tolist() == pytest.approx(expected, abs=0.05)


def test_supervised_contrastive_loss():
    labels = [0, 1, 0, 0, 1, 2, 1, 0]
    expected = [
        fmean([surprise(row, j, 0.2) for j in range(8) if j != row and labels[j] == label] or [0])
        for row, label in enumerate(labels)
    ]
    embeddings = EMBEDDINGS.clone().requires_grad_()
    losses = supervised_contrastive_loss(embeddings, torch.tensor(labels), 0.2)
    assert losses.tolist() == pytest.approx(expected)
    assert torch.autograd.grad(losses.sum(), embeddings)[0].isfinite().all()


@pytest.mark.parametrize(("k", "count"), [(1, 1), (3, 3), (5, 5), (1.0, 5), (0.4, 2), (0.001, 1)])
def test_top_k_loss(k, count):
    assert top_k_loss(torch.tensor(LOSSES), k).item() == pytest.approx(
        fmean(sorted(LOSSES)[-count:])
    )


@pytest.mark.parametrize("k", [0, -1, 6, 0.0, 1.5, float("nan")])
def test_top_k_out_of_range(k):
    with pytest.raises(ValueError, match="count from 1 to 5"):
        top_k_loss(torch.tensor(LOSSES), k)


@pytest.mark.parametrize(
    ("cutoff", "value", "slopes"), [(1.5, 3.5, [0, 0.5, 0, 0.5, 0]), (9, 9, [0, 0, 0, 0, 0])]
)
def test_cutoff_loss(cutoff, value, slopes):
    losses = torch.tensor(LOSSES, requires_grad=True)
    loss = cutoff_loss(losses, cutoff)
    assert loss.item() == pytest.approx(value)
    assert torch.autograd.grad(loss, losses)[0].tolist() == slopes
