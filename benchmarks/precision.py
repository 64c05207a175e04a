"""Algorithm 1's weights in bfloat16 against float32: python benchmarks/precision.py CELEBA_FOLDER

It runs on a GPU if there is one. A CPU rounds to the same format, with its own kernels.
"""

from collections.abc import Iterator

import numpy as np
import torch
from faces import Faces, parser
from timing import DEVICE
from torch import Tensor, nn
from torch.nn import functional

from fairweigh.modalities.base import Setup
from fairweigh.modalities.vision.backbones import DEFAULT, PAPER
from fairweigh.modalities.vision.modality import Vision
from fairweigh.nn import reweighted_loss, top_k_loss

BATCHES = 5


def agreements(name: str, X: np.ndarray, labels: Tensor) -> Iterator[Tensor]:
    """Cosines with the float32 weights: in bfloat16, and in float32 from other labelled images."""
    images = Vision.fit(X, Setup(DEVICE, name, None, {"train_all": True}))
    source, encoder = images.source(X, images.stem(), DEVICE), images.encoder().train()
    projected = nn.Sequential(encoder, images.projector()).to(DEVICE)
    head = nn.Linear(images.embedding_width, 2).to(DEVICE)

    def weights(known: Tensor, views: Tensor, half: bool) -> Tensor:
        with torch.autocast(DEVICE.type, torch.bfloat16, half, cache_enabled=False):
            logits = head(encoder(source.clean(known)))
            losses = functional.cross_entropy(logits, labels[known], reduction="none")
            return reweighted_loss(projected, views, top_k_loss(losses, 0.2))[1]

    for known, others, pool in torch.arange(len(X) - len(X) % (3 * BATCHES)).view(BATCHES, 3, -1):
        views = source.views(pool)
        rivals = torch.stack([weights(known, views, True), weights(others, views, False)])
        yield functional.cosine_similarity(weights(known, views, False), rivals)


if __name__ == "__main__":
    torch.manual_seed(0)
    arguments = parser(__doc__, images=3 * 32 * BATCHES)
    arguments.add_argument("--encoders", nargs="+", default=[DEFAULT, PAPER])
    options = arguments.parse_args()
    faces = Faces(options)
    labels = torch.tensor(faces.train["Male"].to_numpy(int), device=DEVICE)
    print(f"| Encoder, on {DEVICE.type} | bfloat16 | Another labelled batch |\n|---|---|---|")
    for name in options.encoders:
        half, other = torch.stack(list(agreements(name, faces.X, labels))).mean(dim=0)
        print(f"| {name} | {half:.2f} | {other:.2f} |", flush=True)
