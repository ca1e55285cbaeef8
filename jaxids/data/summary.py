"""What `jaxids inspect` reports: roles, classes, duplicates and shortcuts to the label."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from jaxids.data import splits
from jaxids.data.columns import layouts
from jaxids.data.columns.names import listed
from jaxids.data.flows import NORMAL, Flows

STRONG = 0.7  # a column is listed from this balanced accuracy up,
GIVEAWAY = 0.95  # and from this one it nearly gives the label away
REASONS = {
    "time": "time",
    "address": "address",
    "identifier": "identifier",
    "index": "counter",
    "label": "label",
    "copy": "copy of the label",
    "note": "free text",
    "empty": "empty",
    "other": "no feature in this layout",
}
_MOST_ROWS = 200_000
_ROWS_FOR_A_QUICK_CHECK = 10_000
_NAMES_SHOWN = 6
_FEW_VALUES = 256
_FEWEST_IN_A_CLASS = 10


def summarise(flows: Flows) -> dict[str, Any]:
    """The facts about `flows`, as JSON holds them."""
    is_labelled = flows.labels is not None
    return {
        "layout": flows.schema.layout,
        "meter": layouts.named(flows.schema.layout).title,
        "files": _counts(flows.files),
        "rows": len(flows),
        "features": list(flows.features),
        "roles": flows.roles,
        "attacks": int(flows.attack.sum()) if is_labelled else None,
        "labels": _counts(flows.labels),
        "families": _counts(flows.families),
        "unlabelled": len(flows) - sum(_counts(flows.labels).values()),
        "duplicates": len(flows) - len(splits.distinct(flows)),
        "not_finite": {
            name: count
            for name, column in flows.features.items()
            if isinstance(column, np.ndarray) and (count := int((~np.isfinite(column)).sum()))
        },
        "shortcuts": shortcuts(flows) if is_labelled else {},
        "skipped": sum(record.count for record in flows.skipped),
        "skipped_lines": [vars(record) for record in flows.skipped],
    }


def describe_columns(flows: Flows) -> list[str]:
    """A few lines on how `flows` were read, for whatever trains on them to show.

    They say which column is the label, what was left out and why, and which single columns nearly
    give the label away. They hold users' text, which is not escaped.

    Example:
        >>> describe_columns(jaxids.read(jaxids.simulate(1000)[["time", "ttl", "label"]]))
        ["Label: column 'label'.", "Left out: 'time' (time)."]
    """
    lines = []
    if flows.labels is not None and flows.schema.label is not None:
        lines.append(f"Label: column {flows.schema.label!r}.")
    left_out = defaultdict(list)
    for name, role in flows.roles.items():
        if role in REASONS and name != flows.schema.label:
            left_out[REASONS[role]].append(name)
    if left_out:
        groups = (f"{listed(names, _NAMES_SHOWN)} ({why})" for why, names in left_out.items())
        lines.append(f"Left out: {'; '.join(groups)}.")
    if flows.labels is not None and flows.labels.notna().any():
        scores = shortcuts(flows, _ROWS_FOR_A_QUICK_CHECK)
        if giveaways := [name for name, score in scores.items() if score >= GIVEAWAY]:
            best, others = giveaways[0], giveaways[1:]
            line = f"Column {best!r} alone nearly gives the label away"
            line += f" ({scores[best]:.1%} balanced accuracy)"
            lines.append(line + (f"; also {listed(others, _NAMES_SHOWN)}." if others else "."))
    return lines


def _counts(classes: pd.Categorical | None) -> dict[str, int]:
    if classes is None:
        return {}
    counts = classes.value_counts().sort_values(ascending=False, kind="stable")
    return {str(name): int(count) for name, count in counts.items() if count}


def shortcuts(flows: Flows, most_rows: int = _MOST_ROWS) -> dict[str, float]:
    """The features that alone tell attacks from normal flows, with their balanced accuracy.

    The rule is one threshold, or a verdict for each value where there are few. It is fitted on half
    of the rows and scored on the rest.
    """
    classes = [np.flatnonzero(rows) for rows in (flows.labels == NORMAL, flows.attack)]
    draw = np.random.default_rng(0).choice
    drawn = [draw(rows, min(len(rows), most_rows // 2), replace=False) for rows in classes]
    flows = replace(flows, context={}).take(np.concatenate(drawn))
    order = splits.canonical(flows)
    sides = [order[flows.attack[order] == side] for side in (False, True)]
    if min(map(len, sides)) < _FEWEST_IN_A_CLASS:
        return {}
    scores = {}
    for name, column in flows.features.items():
        numbers = column.codes if isinstance(column, pd.Categorical) else column
        values, codes = np.unique(numbers[np.concatenate(sides)], return_inverse=True)
        normal, attack = np.split(codes, [len(sides[0])])
        # For each value and half: its share of the attacks less its share of the normal flows.
        fitted, held = (
            _shares(attack[half::2], len(values)) - _shares(normal[half::2], len(values))
            for half in (0, 1)
        )
        cut = np.abs(fitted.cumsum()).argmax()
        gains = [held[: cut + 1].sum() * np.sign(fitted[: cut + 1].sum())]
        if len(values) <= _FEW_VALUES or isinstance(column, pd.Categorical):
            gains.append(held[fitted > 0].sum())
        scores[name] = round(float(1 + max(gains)) / 2, 4)
    best = sorted(scores, key=scores.__getitem__, reverse=True)
    return {name: scores[name] for name in best if scores[name] >= STRONG}


def _shares(codes: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(codes, minlength=size) / len(codes)
