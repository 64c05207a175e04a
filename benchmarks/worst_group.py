"""Worst-group accuracy beside JTT, AFR and DFR on the same features, and the hiding embedding.

    python benchmarks/worst_group.py [faces] [posts] [tables] [hiding] --celeba FOLDER --data FOLDER

Every method gets the same tuning: one setting from its grid, the one with the best mean worst group
on the tuning tasks among those within five points of the plain model's balanced accuracy.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from public_tables import tables
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairweigh import FairClassifier
from fairweigh.data.rows import take
from fairweigh.experiments.jobs import features_of
from fairweigh.files.images import read_image_folder
from fairweigh.methods.last_layer import AFR, DFR, JTT, LayerRows
from fairweigh.modalities.cache import cached_features
from fairweigh.modalities.choosing import modality_of
from fairweigh.modalities.sharing import sharing
from fairweigh.training.network import head_inputs

ROWS, KNOWN_SHARE = 6000, 1 / 12  # for training. Half have a label, and 500 of those a group.
MOST_COST = 5  # points of balanced accuracy
BUDGETS, RIDGES, TOP_SHARES = (0.01, 0.02, 0.03, 0.04, 0.05), (0.3, 1, 3, 10), (0.2, 0.5, 0.8)
PLAIN = "Ours, balanced, unadjusted"
PEERS = {
    "Linear, balanced": (JTT, [{"ridge": ridge, "upweight": 1} for ridge in (0.1, *RIDGES)]),
    "JTT": (JTT, [{"ridge": r, "upweight": u} for r, u in product(RIDGES, (2, 3, 4, 6))]),
    "AFR": (AFR, [{"ridge": r, "gamma": g} for r, g in product(RIDGES, (1, 2, 3, 4))]),
    "DFR": (DFR, [{"ridge": ridge} for ridge in (0.03, 0.1, *RIDGES)]),
}
# CelebA's labels, by the attribute that gives the groups. No label is in both.
REPORTED = {
    "Male": "Blond_Hair Wearing_Earrings Wavy_Hair Arched_Eyebrows Big_Nose Attractive Smiling",
    "Young": "Bags_Under_Eyes Eyeglasses Male",
}
TUNING = {
    "Male": "Wearing_Necklace Pointy_Nose High_Cheekbones Bushy_Eyebrows Chubby Bangs Brown_Hair",
    "Young": "Double_Chin Wearing_Lipstick Receding_Hairline",
}
TARGETS = {"Race": ["African"], "Religion": ["Islam", "Jewish"], "Gender": ["Women"]}
RARE_LABELS = ("bank", "law")
# The rule for the hiding embedding's width was set on Adult, law, bank and credit.
HIDING_TABLES, HIDING_KNOWN = ("adult", "acs", "dutch", "compas", "admissions", "mortgages"), 2000


@dataclass
class Part:
    """Some rows, their true labels and groups, and the pairs of those columns that are scored."""

    X: Any
    truth: pd.DataFrame
    pairs: list[tuple[str, str]]

    def figures(self, selected, label, group):
        truth = self.truth[label].to_numpy(bool)
        right = pd.Series(selected == truth)
        return {
            "worst group": 100 * right.groupby([truth, self.truth[group].to_numpy()]).mean().min(),
            "balanced": 100 * right.groupby(truth).mean().mean(),
            "accuracy": 100 * right.mean(),
            "selected": 100 * selected.mean(),
        }


class Contest:
    """All methods on one training set. Its rows go through any frozen encoder once."""

    def __init__(self, train, top_k, **settings):
        self.train, self.top_k, self.settings, self.features = train, top_k, settings, {}
        self.blind = lru_cache(8)(self.blind)  # several groups may share a label

    def shown(self, label, seed):
        """The labels that a fit gets, the rows that have one, and those whose group is known."""
        order = np.random.default_rng(seed).permutation(len(self.train.truth))
        labelled, known = order < len(order) // 2, order < round(KNOWN_SHARE * len(order))
        return self.train.truth[label].astype(float).where(labelled), labelled, known

    def blind(self, label, seed, class_weight):
        return self.fit(self.shown(label, seed)[0], seed, class_weight=class_weight)

    def fit(self, y, seed, groups=None, **settings):
        settings = {"class_weight": "balanced", "max_accuracy_loss": max(BUDGETS)} | settings
        model = FairClassifier(random_state=seed, pos_label=1, **self.settings, **settings)
        return model.fit(self.train.X, y, sensitive_features=groups)

    def features_of(self, model, part):
        if id(part) not in self.features:
            self.features[id(part)] = features_of(model, part.X)
        return self.features[id(part)]

    def selected(self, model, part):
        """`predict`, from the kept features."""
        features, network = torch.from_numpy(self.features_of(model, part)), model.network_
        features = features.to(model.modality_.precision)
        inputs = head_inputs(network.encoder(features), features, network.width).numpy()
        return model.rule_(inputs).scores.argmax(axis=1) == 1

    def decisions(self, part, label, group, seed, chosen):
        """Each method's name, setting and decisions: at every setting, or at the `chosen` one."""

        def grid(name, settings):
            return [one for one in settings if not chosen or chosen.get(name) == str(one)]

        def along_budgets(name, model):
            for budget in grid(name, BUDGETS):
                yield name, budget, self.selected(model.with_accuracy_loss(budget), part)

        y, labelled, known = self.shown(label, seed)
        groups = self.train.truth[group].astype(float)
        blind = self.blind(label, seed, "balanced")
        yield PLAIN, 0, self.selected(blind.with_accuracy_loss(0), part)
        yield from along_budgets("Ours, blind", blind)
        if self.top_k:
            steered = self.fit(y, seed, method_options={"top_k": TOP_SHARES[0]})
            yield from along_budgets("Ours, blind, with Algorithm 1's steps", steered)
            for share in grid(name := "Algorithm 1, top-k head", TOP_SHARES):
                options = {"head_loss": "top_k", "top_k": share}
                model = self.fit(y, seed, method="paper", method_options=options)
                yield name, share, self.selected(model, part)
            return
        yield from along_budgets(
            f"Ours, {known.sum()} known", self.fit(y, seed, groups.where(known))
        )
        if chosen:
            unbalanced = self.blind(label, seed, None).with_accuracy_loss(0.01)
            yield "Ours, not balanced", 0.01, self.selected(unbalanced, part)

        labels = y[labelled].to_numpy(int)
        class_weights = len(labels) / 2 / np.bincount(labels)
        inputs, asked = self.features_of(blind, self.train)[labelled], self.features_of(blind, part)
        peers = [(name, *PEERS[name], known) for name in PEERS if name != "DFR"]
        peers += [(f"DFR, {told.sum()} known", *PEERS["DFR"], told) for told in (known, labelled)]
        for name, method, settings, told in peers:
            if method is DFR and y[told].nunique() < 2:  # as in a tiny trial
                continue
            codes = groups.where(told, -1).to_numpy(int)[labelled, None]
            rows = LayerRows(inputs, labels, np.ones(len(labels)), codes, class_weights)
            for options in grid(name, settings):
                layer = rows.regression(method.emphasis(rows, options), options["ridge"])
                yield name, options, (layer(asked) + np.log(class_weights)).argmax(axis=1) == 1

    def scores(self, part, seeds, chosen=None):
        return pd.DataFrame(
            {"method": name, "setting": str(setting), "task": f"{label} by {group}", "seed": seed}
            | part.figures(selected, label, group)
            for (label, group), seed in product(part.pairs, seeds)
            for name, setting, selected in self.decisions(part, label, group, seed, chosen)
        )

    def report(self, title, tuning, test, seeds):
        with sharing(modality_of(self.train.X, text=self.settings.get("text"))):
            scores = self.scores(test, seeds, tuned(self.scores(tuning, seeds[:1])))
        means = scores.drop(columns=["task", "seed"]).groupby(["method", "setting"], sort=False)
        by_seed = scores.groupby(["method", "setting", "seed"])["worst group"].mean()
        table = means.mean().join(by_seed.groupby(level=[0, 1]).std().rename("sd of seeds"))
        by_task = scores.pivot_table("worst group", "task", "method", sort=False)
        print(
            f"\n{title}\n{table.round(1).to_string()}\n{by_task.round(1).T.to_string()}", flush=True
        )


def tuned(scores):
    """Each method's best setting within the cost, or else its most accurate."""
    means = scores.groupby(["method", "setting"])[["worst group", "balanced"]].mean()
    least = means["balanced"][PLAIN].iloc[0] - MOST_COST
    merit = means["worst group"].where(means["balanced"] >= least, means["balanced"] - 100)
    return dict(merit.groupby("method").idxmax().tolist())


def faces(options):
    """Tuned on other labels and other images, and scored on the validation and test parts."""
    from fairweigh.modalities.vision import read_images

    found = read_image_folder(options.celeba)
    table = found.table.reset_index(drop=True).sample(frac=1, random_state=0)

    def part(rows, labels):
        pairs = [(label, group) for group, names in labels.items() for label in names.split()]
        images = read_images(np.array(found.paths, dtype=object)[rows.index], None)
        return Part(images, rows.reset_index(drop=True), pairs[: options.tasks])

    own, others = table[table["partition"] == 0], table[table["partition"] > 0]
    scored = 4 * options.rows // 3
    train, tuning = part(own[: options.rows], {}), part(own[options.rows :][:scored], TUNING)
    test = part(others[:scored], REPORTED)
    encoder = {"encoder": options.encoder, "encoder_options": {"image_size": options.image_size}}
    Contest(train, options.top_k, **encoder).report("CelebA", tuning, test, options.seeds)


def contest_on(title, X, truth, options, most, **settings):
    """The first column of `truth` is the label. A quarter of the held-out rows serve for tuning."""
    order = truth.reset_index(drop=True).sample(frac=1, random_state=0).index.to_numpy()[:most]
    pairs = [(truth.columns[0], group) for group in truth.columns[1:]][: options.tasks]
    cuts = [options.rows, options.rows + (len(order) - options.rows) // 4]
    train, tuning, test = (
        Part(take(X, rows), truth.iloc[rows], pairs) for rows in np.split(order, cuts)
    )
    Contest(train, options.top_k, **settings).report(title, tuning, test, options.seeds)


def posts(options):
    table = pd.read_parquet(Path(options.data, "hatexplain/hatexplain.parquet"))
    about = {name: table[column] == name for column, names in TARGETS.items() for name in names}
    truth = pd.DataFrame({"hate speech": table["label"] == "hatespeech", **about})
    contest_on(
        "HateXplain", table[["comment"]], truth, options, 7 * options.rows // 3, text=["comment"]
    )


def rare_labels(options):
    for name, table in tables(options.data):
        if name in (RARE_LABELS if options.data else ["adult"]):
            truth = pd.concat([table.label.rename("label"), table.groups], axis="columns")
            contest_on(name, table.features, truth, options, 7 * options.rows)


def hiding(options):
    """A new logistic regression looks for the groups among held-out rows, all of known group."""

    def regression():
        return make_pipeline(StandardScaler(), LogisticRegression(C=100, max_iter=1000))

    found = defaultdict(list)
    for name, table in tables(options.data):
        for seed in options.seeds if name in HIDING_TABLES else ():
            order = np.random.default_rng(seed).permutation(len(table.label))[: 5 * options.rows]
            test, train = np.split(order, [len(order) // 4])
            X, places = table.features.iloc[train], np.arange(len(train))
            y, groups = table.label.iloc[train] * 1.0, table.groups.iloc[train] * 1.0
            labelled = places < len(train) // 5
            groups.iloc[:-HIDING_KNOWN] = np.nan
            for hide in (False, True):
                model = FairClassifier(hide_groups=hide, pos_label=1, random_state=seed)
                model.fit(X, y.where(labelled), sensitive_features=groups)
                known, new = (
                    model.transform(X[labelled]),
                    model.transform(table.features.iloc[test]),
                )
                selected = regression().fit(known, y[labelled]).predict(new)
                for attribute, truth in table.groups.iloc[test].items():
                    guesses = cross_val_predict(
                        regression(), new, truth, method="decision_function"
                    )
                    found[name, attribute, "hiding" if hide else "ordinary"].append(
                        {
                            "AUC": roc_auc_score(truth, guesses),
                            "accuracy": 100 * np.mean(selected == table.label.iloc[test]),
                            "selected": 100 * selected.mean(),
                            "columns": new.shape[1],
                        }
                    )
    means = pd.DataFrame({key: pd.DataFrame(rows).mean() for key, rows in found.items()}).T
    print(f"\nHiding\n{means.round(3).to_string()}")


def main():
    parts = {"faces": faces, "posts": posts, "tables": rare_labels, "hiding": hiding}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help=" ".join(parts))
    parser.add_argument("--celeba", metavar="FOLDER", help="CelebA, in its official layout")
    parser.add_argument("--data", metavar="FOLDER", help="the public tables and HateXplain")
    parser.add_argument("--features", metavar="FOLDER", help="keeps the encoders' outputs")
    parser.add_argument("--encoder", help="for the faces, in place of the default")
    parser.add_argument("--image-size", type=int, help="that this encoder takes")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--top-k", action="store_true", help="try that loss, in the peers' place")
    parser.add_argument("--rows", type=int, default=ROWS, help="to train on")
    parser.add_argument("--tasks", type=int, help="take only so many, for a trial")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with cached_features(options.features):
        for name in options.parts:
            parts[name](options)


if __name__ == "__main__":
    main()
