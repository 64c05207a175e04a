"""Text: accuracy beside TF-IDF, gaps, mixed tables, and the encoder's speed.

    python benchmarks/text.py --data hatexplain.parquet [accuracy] [gaps] [mixed] [speed]

The file has HateXplain's `comment`, `label`, `Race`, `Religion` and `Gender`. A fifth of the rows
are for testing, and shares are of all rows.
"""

import argparse
import time
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from fairweigh import FairClassifier, FairweighWarning, load_adult
from fairweigh.modalities.base import Setup
from fairweigh.modalities.cache import cached_features
from fairweigh.modalities.text.sentences import Sentences

GROUPS = {"Race": "African", "Religion": "Islam", "Gender": "Women"}
FEW, USUAL, KNOWN, RESAMPLES = 0.02, 0.16, 500, 200


class Split:
    def __init__(self, X, truth, seed, share):
        self.X, self.truth, self.seed = X, np.asarray(truth), seed
        order = np.random.default_rng(seed).permutation(len(X))
        self.test, self.train = np.split(order, [len(X) // 5])
        self.labelled = self.train[: max(int(share * len(X)), 20)]

    def fit(self, columns=("comment",), groups=None, **settings):
        y = np.where(np.isin(self.train, self.labelled), self.truth[self.train], np.nan)
        if "comment" not in columns:
            settings.pop("encoder", None)
        text = ["comment"] if "comment" in columns else None
        model = FairClassifier(text=text, random_state=self.seed, **settings)
        return model.fit(self.X.iloc[self.train][list(columns)], y, sensitive_features=groups)

    def decisions(self, model):
        return model.predict(self.X.iloc[self.test]) == 1

    def accuracy(self, selected):
        return 100 * (selected == self.truth[self.test]).mean()

    def tf_idf(self):
        """Each setting's risks. Whichever does best on the test rows is reported, to be safe."""
        texts = self.X["comment"].to_numpy()
        for longest in (1, 2):
            words = TfidfVectorizer(ngram_range=(1, longest), min_df=2, sublinear_tf=True)
            words.fit(texts[self.train])
            known, asked = (words.transform(texts[rows]) for rows in (self.labelled, self.test))
            for ridge in (1, 3, 10, 30):
                model = LogisticRegression(C=ridge).fit(known, self.truth[self.labelled])
                yield f"{longest}-grams, C={ridge}", model.predict_proba(asked)[:, 1]

    def ordinary(self, model):
        known, asked = self.X.iloc[self.labelled], self.X.iloc[self.test]
        return model.modality_.ordinary_risks(known, self.truth[self.labelled] * 1, asked, 0)[:, 1]


def accuracy(posts, options):
    rows = []
    for share in (FEW, USUAL):
        found, peers = [], []
        for seed in options.seeds:
            split = Split(posts, posts["label"] != "normal", seed, share)
            both, alone = (
                split.fit(encoder=encoder, max_accuracy_loss=0)
                for encoder in (options.encoder, "ngrams")
            )
            selected = {
                "The report's ordinary model": split.ordinary(both) > 0.5,
                "N-grams alone": split.decisions(alone),
                "Encoder and n-grams": split.decisions(both),
            }
            found.append({name: split.accuracy(one) for name, one in selected.items()})
            peers.append({name: split.accuracy(risks > 0.5) for name, risks in split.tf_idf()})
        best = {"TF-IDF": pd.DataFrame(peers).mean().max()}
        rows.append(pd.Series(best | pd.DataFrame(found).mean().to_dict(), name=f"{share:.0%}"))
    return pd.DataFrame(rows).T


def error_gaps(selected, truth, members):
    """Each group's summed error gap against all other posts, in points."""
    sides = [(members & side[:, None], ~members & side[:, None]) for side in (truth, ~truth)]
    rates = [[selected @ (1.0 * one) / np.maximum(one.sum(0), 1) for one in two] for two in sides]
    return 100 * sum(abs(inside - outside) for inside, outside in rates)


def gaps(posts, options):
    """`rise` is the most that a gap grew over the plain model's in a seed, in standard errors."""
    members, rows = pd.DataFrame({one: posts[name] == one for name, one in GROUPS.items()}), []
    for seed in options.seeds:
        split, rng = Split(posts, posts["label"] != "normal", seed, USUAL), np.random.default_rng(0)
        told = members.iloc[split.train].astype(float)
        told.iloc[rng.permutation(len(told))[KNOWN:]] = np.nan
        blind, known = (split.fit(encoder=options.encoder, groups=one) for one in (None, told))
        plain = split.decisions(blind.with_accuracy_loss(0))
        selected = {"Ordinary": split.ordinary(blind) > 0.5, "Plain": plain}
        for name, model in (("Blind", blind), (f"{KNOWN} known", known)):
            for budget in (0.01, 0.02):
                selected[f"{name}, {budget}"] = split.decisions(model.with_accuracy_loss(budget))
        truth, inside = split.truth[split.test], members.to_numpy()[split.test]
        draws = rng.integers(len(truth), size=(RESAMPLES, len(truth)))
        before = [error_gaps(plain[draw], truth[draw], inside[draw]) for draw in draws]
        for name, one in selected.items():
            found = error_gaps(one, truth, inside)
            after = [error_gaps(one[draw], truth[draw], inside[draw]) for draw in draws]
            noise = np.subtract(after, before).std(axis=0) + 1e-9
            rise = ((found - error_gaps(plain, truth, inside)) / noise).max()
            figures = {"accuracy": split.accuracy(one), "selected": 100 * one.mean()}
            figures |= dict(zip(members, found, strict=True)) | {"sum": found.sum(), "rise": rise}
            rows.append(pd.Series(figures, name=name))
    seeds = pd.DataFrame(rows).groupby(level=0, sort=False)
    return seeds.mean().assign(rise=seeds["rise"].max())


def mixed(posts, options):
    """Both parts useful, then useless columns beside the text, then useless text beside a table."""
    adult = load_adult().take(np.arange(len(posts)))
    census = adult.features.reset_index(drop=True)
    toxic = posts["label"] != "normal"
    topics = pd.DataFrame(
        {f"topic {n}": posts[name].factorize()[0] for n, name in enumerate(GROUPS)}
    )
    tables = {
        "Posts and whom they are about": (topics.astype("category"), toxic),
        "Posts and unrelated columns": (census, toxic),
        "Adult and unrelated posts": (census, adult.labels == ">50K"),
    }
    rows = []
    for name, (table, truth) in tables.items():
        X = table.assign(comment=posts["comment"])
        for share in (FEW, USUAL):
            for seed in options.seeds:
                split, figures = Split(X, truth, seed, share), {}
                for part, columns in {"Text": ["comment"], "Columns": table, "Both": X}.items():
                    model = split.fit(list(columns), encoder=options.encoder, max_accuracy_loss=0)
                    figures[part] = split.accuracy(split.decisions(model))
                rows.append(pd.Series(figures, name=f"{name}, {share:.0%}"))
    return pd.DataFrame(rows).groupby(level=0, sort=False).mean()


def speed(posts, options):
    """Texts for each second of processor time. The two take turns, on texts that are all new."""
    from sentence_transformers import SentenceTransformer

    ours = Sentences.asked_for(Setup(torch.device("cpu"), options.encoder))
    theirs, prompt = SentenceTransformer(ours.name, device="cpu"), ours.transformer.recipe.prompt
    work = {
        "fairweigh": lambda texts: ours(texts, "cpu"),
        "sentence-transformers": lambda texts: theirs.encode(texts, prompt=prompt),
    }
    warm, *turns = np.split(posts["comment"].unique()[:4010].to_numpy(), [10, 2010])
    seconds = dict.fromkeys(work, 0.0)
    for texts in filter(len, [warm, *turns]):
        for name, encode in work.items():
            start = time.process_time()
            encode(texts.tolist())
            seconds[name] += (time.process_time() - start) * (texts is not warm)
    return (sum(map(len, turns)) / pd.Series(seconds)).to_frame("texts a second")


def main():
    parts = {part.__name__: part for part in (accuracy, gaps, mixed, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=" ".join(parts))
    parser.add_argument("--data", required=True)
    parser.add_argument("--rows", type=int, help="use only so many posts")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--encoder")
    parser.add_argument("--features", help="a folder that keeps the encoder's vectors")
    options = parser.parse_args()
    posts = pd.read_parquet(options.data).iloc[: options.rows]
    warnings.simplefilter("ignore", FairweighWarning)
    for name in options.parts:
        with nullcontext() if name == "speed" else cached_features(options.features):
            print(f"\n{name}\n{parts[name](posts, options).round(1).to_string()}", flush=True)


if __name__ == "__main__":
    main()
