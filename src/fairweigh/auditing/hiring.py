"""The tables of a bias audit under New York City's Local Law 144 (6 RCNY 5-300 and 5-301)."""

import pandas as pd

from fairweigh.auditing.figures import Figures
from fairweigh.common.errors import InputError, listing
from fairweigh.data.groups import UNKNOWN_GROUP
from fairweigh.stats.intervals import RATIO_DIGITS

MOST_EXCLUDED = 0.02  # 5-301(d)


def check_hiring(groups: pd.DataFrame, estimated: bool, surveyed: bool, min_share: float) -> None:
    if estimated or surveyed:
        source = "from names or probabilities" if estimated else "from a survey of a few"
        raise InputError(
            "A `hiring` audit counts every applicant under the categories that they gave, and may "
            f"not infer them {source}. Give each applicant's own answers as `sensitive_features`, "
            "or leave out `hiring`."
        )
    if groups.shape[1] < 2:
        raise InputError(
            "A `hiring` audit needs two `sensitive_features` columns: sex, and race or ethnicity."
        )
    if min_share > MOST_EXCLUDED:
        raise InputError(
            f"A `hiring` audit may leave out only categories under 2%, so `min_share` can be at "
            f"most {MOST_EXCLUDED}, but it is {min_share}."
        )


def check_rates(figures: Figures) -> None:
    parity = figures.gaps[figures.gaps["metric"] == "demographic_parity"]
    if lacking := list(parity.loc[parity["value"].isna(), "attribute"].unique()):
        raise InputError(
            f"Selection rates can't be compared by {listing(lacking[:1])}. A `hiring` audit needs "
            "two or more categories, recorded for those who were not selected as well."
        )


def hiring_table(by_group: pd.DataFrame) -> pd.DataFrame:
    """Each category's plain counts, its rate, and that over the most selected category's.

    A category that is not `compared` has no ratio, and the unknown have only a count. There are
    p-values where the most selected category is the audit's reference group.
    """
    keys = [key for key in ("segment", "attribute") if key in by_group]
    table = by_group[[*keys, "group", "count", "selected", "withheld", "compared", "class"]]
    selected = table["selected"].where(table["group"] != UNKNOWN_GROUP)
    rate = selected / table["count"]
    tables = [table[key] for key in (*keys, "class")]
    best = rate.where(table["compared"]).groupby(tables).transform("max")
    ratio = (rate / best.where(best > 0)).where(table["compared"]).round(RATIO_DIGITS)
    measured = by_group.reindex(columns=["impact_ratio", "p_value"])
    best_is_reference = measured["impact_ratio"].groupby(tables).transform("max") == 1
    p_value = measured["p_value"].where(best_is_reference)
    return table.assign(selected=selected, rate=rate, impact_ratio=ratio, p_value=p_value)
