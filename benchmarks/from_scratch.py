"""Accuracy of an encoder trained from scratch on few labels, against plain supervised training."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from faces import Faces, parser
from torch import Tensor, nn

from fairweigh import FairClassifier
from fairweigh.modalities.vision.augmenting import augment, augment_gently, to_unit
from fairweigh.modalities.vision.backbones import SMALL, Backbone

LABELS = ["Attractive", "Male", "Smiling", "Wearing_Lipstick"]
SIDE, BATCH = 32, 64
VIEWS = {"plain, paper's views": augment, "plain, gentle views": augment_gently}


def supervised(faces: Faces, y: np.ndarray, view: Callable[[Tensor], Tensor], steps: int) -> Tensor:
    """Decisions after cross-entropy on views of the labelled images, with AdamW."""
    known = ~np.isnan(y)
    images, labels = to_unit(torch.from_numpy(faces.X[known])), torch.tensor(y[known]).long()
    model = nn.Sequential(Backbone(SMALL, (SIDE, SIDE)), nn.Linear(128, 2))
    optimiser = torch.optim.AdamW(model.parameters(), lr=2e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for rows in torch.randint(len(labels), (steps, BATCH)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(view(images[rows])), labels[rows]).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        batches = torch.from_numpy(faces.X_test).split(256)
        return torch.cat([model.eval()(to_unit(batch)).argmax(dim=1) for batch in batches])


def main() -> None:
    arguments = parser(__doc__, images=20_000)
    arguments.add_argument("--labels", type=int, default=300, help="how many images have one")
    arguments.add_argument("--steps", type=int, default=400, help="of plain supervised training")
    arguments.add_argument("--columns", nargs="+", default=LABELS, help="the labels to learn")
    arguments.add_argument("--epochs", type=int, help="of the default, for a trial")
    options = arguments.parse_args()
    faces, rows = Faces(options, SIDE), []
    for seed in options.seeds:
        for label in options.columns:
            torch.manual_seed(seed)
            y = faces.hidden(label, options.labels, np.random.default_rng(seed))
            found = {k: supervised(faces, y, v, options.steps).numpy() for k, v in VIEWS.items()}
            model = FairClassifier(encoder=SMALL, epochs=options.epochs, random_state=seed)
            model.fit(faces.X, y)
            found["default, unadjusted"] = model.with_accuracy_loss(0).predict(faces.X_test)
            found["default"] = model.predict(faces.X_test)
            group = "Young" if label == "Male" else "Male"
            for name, selected in found.items():
                figures = faces.figures(selected, label, group)
                rows.append({"task": f"{label} by {group}", "training": name, **figures})
    table = pd.DataFrame(rows)
    print(table.groupby(["task", "training"], sort=False).agg(["mean", "std"]).round(1).to_string())
    print(table.groupby("training", sort=False)["accuracy"].mean().round(1).to_string())


if __name__ == "__main__":
    main()
