"""Who is compared, and the settings that each may try."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator, is_classifier

from fairweigh.common.errors import InputError
from fairweigh.methods import method_class

Options = Mapping[str, Any]

SUPERVISED, CONTRASTIVE, DRO, ARL = "Fully supervised", "Contrastive", "DRO", "ARL"
JTT, AFR = "JTT", "AFR"
TOP_K_CONTRASTIVE = "Top-k contrastive"
TOP_K_HEAD, MEAN_HEAD = "Algorithm 1, top-k head", "Algorithm 1, mean head"
BUDGETS = (0.01, 0.02, 0.03)  # of the default, which is never tuned
CANDIDATES = 3
WARMER, FASTER = {"temperature": 1.0}, {"learning_rate": 3e-3}


@dataclass(frozen=True)
class Entry:
    """A method and its candidate settings. The first is used where there is no time to tune."""

    name: str
    method: Any  # a method's name, or the user's own subclass of Method or classifier
    candidates: Sequence[Options]
    every_label: bool = False
    attribute: str | None = None  # whose groups it trains on


def entries(attributes: Iterable[str]) -> list[Entry]:
    """The paper's method and its baselines."""
    # A head on too few of the hardest rows is best off constant, so noisy labels need a large k.
    top_k = [{"head_loss": "top_k", "top_k": share} for share in (0.5, 0.8, 0.2)]
    mean = [{"head_loss": "mean", **more} for more in ({}, {"top_k": 0.5}, {"top_k": 0.8})]
    return [
        # Tuning is by accuracy, which would always pick the weakest loss on gaps: so that is fixed.
        *(Entry(tac(name), "tac", [{}, WARMER, FASTER], True, name) for name in attributes),
        Entry(SUPERVISED, "supervised", [{}, WARMER, FASTER], every_label=True),
        Entry(CONTRASTIVE, "contrastive", [{}, WARMER, FASTER]),
        Entry(TOP_K_CONTRASTIVE, "top_k_contrastive", [{}, {"top_share": 0.5}, FASTER]),
        Entry(DRO, "dro", [{}, {"smallest_group": 0.4}, FASTER]),
        Entry(ARL, "arl", [{}, {"adversary_steps": 100}, FASTER]),
        Entry(TOP_K_HEAD, "paper", top_k),
        Entry(MEAN_HEAD, "paper", mean),
    ]


def successors(attributes: Iterable[str]) -> list[Entry]:
    """Later methods for the worst-off group."""

    # As for TAC-style, the strength of the reweighting is fixed.
    def ridges(*values: float) -> list[Options]:
        return [{"ridge": value} for value in values]

    return [
        Entry(JTT, "jtt", ridges(3.0, 1.0, 10.0)),
        Entry(AFR, "afr", ridges(1.0, 3.0, 0.3)),
        *(Entry(f"DFR ({a})", "dfr", ridges(0.3, 1.0, 0.1), attribute=a) for a in attributes),
    ]


def own_entries(methods: Mapping[str, Any], attributes: Iterable[str]) -> list[Entry]:
    """The user's own. A method that learns from groups runs once for each attribute."""
    if not isinstance(methods, Mapping):
        raise InputError('`methods` must be a dict, such as {"Mine": MyMethod}.')
    found = []
    for given, method in methods.items():
        name = f"{given} (yours)"  # so that it can't take the name of another
        if isinstance(method, type) and (kind := method_class(method)):
            for options in kind.candidates:
                kind.check_options(options)
            if kind.learns_from_groups and not kind.adjusts:
                found += [
                    Entry(f"{given} (yours, {a})", kind, kind.candidates, attribute=a)
                    for a in attributes
                ]
            else:
                found.append(Entry(name, kind, kind.candidates))
        elif isinstance(method, BaseEstimator) and is_classifier(method):
            found.append(Entry(name, method, [{}]))
        else:
            raise InputError(
                f'In `methods`, "{given}" must be a subclass of fairweigh.methods.Method, or a '
                f"scikit-learn classifier such as LogisticRegression(), but it is {method!r}."
            )
    return found


def tac(attribute: str) -> str:
    return f"TAC-style ({attribute})"


def post_processing(attribute: str) -> str:
    return f"Post-processing ({attribute})"


def default(budget: float = BUDGETS[0]) -> str:
    return f"Default, budget {budget:g}"


def matched(ordinary: str, name: str) -> str:
    return f'{ordinary} at the rate of "{name}"'
