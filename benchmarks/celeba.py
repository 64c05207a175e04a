"""Gaps and accuracy on CelebA: trained on its official training part, scored on its test part."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from faces import Faces, parser

from fairweigh import FairClassifier
from fairweigh.modalities.vision import cached_features

# The paper's two pairs of label and group, then two that were never used in tuning.
PAIRS = [
    ("Attractive", "Male"),
    ("Male", "Young"),
    ("Bags_Under_Eyes", "Male"),
    ("Big_Nose", "Young"),
]
LABELLED_SHARE, KNOWN_ROWS, BUDGET = 0.16, 500, 0.025


def gaps(faces: Faces, seed: int, pairs: int) -> Iterator[dict[str, object]]:
    """Each fair model beside the plain one, which is made to select just as many people."""
    for label, group in PAIRS[:pairs]:
        rng = np.random.default_rng(seed)
        y = faces.hidden(label, round(LABELLED_SHARE * len(faces.X)), rng)
        known = faces.hidden(group, KNOWN_ROWS, rng)
        for name, groups in {"nobody": None, f"{KNOWN_ROWS} rows": known}.items():
            model = FairClassifier(max_accuracy_loss=BUDGET, random_state=seed)
            decided = model.fit(faces.X, y, sensitive_features=groups).decide(faces.X_test)
            fair = decided["prediction"].to_numpy() == 1
            plain = decided["risk"].rank(method="first", ascending=False).to_numpy() <= fair.sum()
            before = faces.figures(plain, label, group)
            yield {
                "task": f"{label} by {group}",
                "groups known for": name,
                "plain accuracy": before["accuracy"],
                "plain gap": before["gap"],
                **faces.figures(fair, label, group),
            }


def main() -> None:
    arguments = parser(__doc__, images=200_000)
    arguments.add_argument("--features", help="a folder that keeps the trunk's features")
    arguments.add_argument("--pairs", type=int, default=len(PAIRS), help="how many to take")
    options = arguments.parse_args()
    faces = Faces(options)
    with cached_features(options.features):
        rows = [row for seed in options.seeds for row in gaps(faces, seed, options.pairs)]
    table = pd.DataFrame(rows).groupby(["task", "groups known for"], sort=False).mean()
    table["cut, %"] = 100 * (1 - table["gap"] / table["plain gap"])
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
