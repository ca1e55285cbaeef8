"""Label columns to NORMAL, attack names and families. What is unclear is asked about."""

import re
from collections import Counter
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pyarrow.compute as pc

from jaxids.data.columns import limits, values
from jaxids.data.columns.batch import Column, arrow, text
from jaxids.data.columns.layouts import LAYOUTS, TABLE, Layout
from jaxids.data.columns.names import KNOWN, find, listed, lookup
from jaxids.data.flows import NORMAL, Flows
from jaxids.errors import InputError

_RULES = KNOWN["labels"]
_YES_OR_NO = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


def _tidy(value: object) -> str:
    """One spelling for padding, KDD99's final dot, and a dash in any state of decay."""
    # "ï¿1⁄2" is what is left of U+FFFD after a reading as Latin-1, and then `plain`.
    name = re.sub(r"\s*(ï¿1⁄2|â€“|[\x96\ufffd–—])\s*|\s+-\s*", " - ", values.plain(value))
    name = name.strip().rstrip(". ")
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", name)


def _names(column: Column, title: str) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the names. Names that differ in case take the commonest form."""
    codes, found = values.distinct(column)
    limits.check(len(found), limits.CLASSES, f"distinct labels in column {title!r}")
    names = [_tidy(value) for value in found]
    counts = np.bincount(codes, minlength=len(names))
    totals: Counter[str] = Counter()
    for name, count in zip(names, counts, strict=True):
        totals[name] += count
    usual = {name.casefold(): name for name in sorted(totals, key=lambda n: (totals[n], n))}
    return codes, [usual[n.casefold()] if c else "" for n, c in zip(names, counts, strict=True)]


def _is(rule: str, name: str) -> bool:
    return re.fullmatch(_RULES[rule], name.casefold()) is not None


def is_normal(value: object) -> bool:
    """Whether a label is a word for normal traffic."""
    return _is("normal", _tidy(value))


def _family(name: str, layout: Layout) -> str | None:
    patterns = layout.families.items()
    return next((f for f, pattern in patterns if re.fullmatch(pattern, name.casefold())), None)


def _given(normal: str | None) -> set[str]:
    return set() if normal is None else {_tidy(value).casefold() for value in normal.split(",")}


def _verdicts(title: str, names: list[str], normal: str | None, layout: Layout) -> list[str | None]:
    """For each name: NORMAL, the attack's name, or None where it says neither."""
    given = _given(normal)
    known = {name.casefold() for name in names if not _is("unknown", name)}
    normals = given | {name for name in known if _is("normal", name)}
    # What the user said of a training file's names says nothing about a test file's 0 and 1.
    is_answered = given & set(_YES_OR_NO) if known <= set(_YES_OR_NO) else given
    if known and not is_answered and not given & known:
        if known <= set(_YES_OR_NO):
            is_clear = not re.search("normal|benign|legit", title.lower().replace("abnormal", ""))
            normals = {name for name in known if not _YES_OR_NO[name]}
        elif normals:
            is_clear = not any(re.search(r"(?<!ab)normal|benign|^0$", n) for n in known - normals)
        else:
            is_clear = all(re.search(_RULES["attack"], n) or _family(n, layout) for n in known)
        if not is_clear:
            raise InputError(
                f"it is not clear which values of column {title!r} mean normal traffic: it holds "
                f"{listed(sorted(set(names) - {''}))}. Say which with --normal VALUE, or name "
                "another column with --label"
            )

    def verdict(name: str) -> str | None:
        if name.casefold() in normals:
            return NORMAL
        if name.casefold() not in known:
            return None
        if known <= set(_YES_OR_NO):
            return "attack"
        return re.sub(r"(?i)^flow=(?:from-)?([a-z]+).*", r"\1", name)

    return [verdict(name) for name in names]


def _column(flows: Flows, rule: str, besides: str | None = None) -> str | None:
    carried = [name for name in flows.context if name != besides]
    return next((found for name in _RULES[rule] if (found := lookup(name, carried))), None)


def _label_column(flows: Flows) -> str | None:
    """A column named as labels are, or else one that holds a word for normal traffic."""
    if title := _column(flows, "verdict"):
        return title
    for title in (_column(flows, "name"), _column(flows, "family"), *flows.context):
        if title is not None and flows.roles.get(title) == "label":
            found = values.distinct(flows.context[title])[1][: limits.CLASSES]
            if any(map(is_normal, found)):
                return title
    return None


def _refined(classes: pd.Categorical, flows: Flows, title: str | None) -> pd.Categorical:
    """`classes` with each attack renamed by column `title`, where that has a name for it."""
    if title is None or values.is_numeric(flows.context[title]):
        return classes
    codes, names = _names(flows.context[title], title)
    is_name = np.array([not (_is("unknown", n) or _is("normal", n) or n.isdigit()) for n in names])
    renamed = is_name[codes] & classes.notna() & (classes != NORMAL)
    positions = np.where(renamed, codes, len(names) + 1 + classes.codes.astype(int))
    merged = values.categorical(positions, [*names, None, *classes.categories])
    return merged.remove_unused_categories()


def _across_files(flows: Flows, title: str) -> Column:
    """Column `title`, filled in from files that call their label column something else."""
    column = flows.context[title]
    if len(flows.files.categories) > 1:
        for name in filter(None, (lookup(name, flows.context) for name in _RULES["verdict"])):
            ours, theirs = arrow(column), arrow(flows.context[name])
            if ours.null_count and not pc.any(pc.and_(ours.is_valid(), theirs.is_valid())).as_py():
                column = pc.coalesce(text(ours), text(theirs))
    return column


def _with_labels(
    flows: Flows, label: str | None, normal: str | None, must_occur: bool = False
) -> Flows:
    title = _label_column(flows) if label is None else find(label, flows.context)
    if title is None:
        if must_occur:
            raise InputError(
                "--normal needs a label column, and none was found; use --label COLUMN"
            )
        return flows
    layout = LAYOUTS.get(flows.schema.layout, TABLE)
    codes, names = _names(_across_files(flows, title), title)
    if must_occur and not _given(normal) & {name.casefold() for name in names}:
        found = listed(sorted(set(names) - {""}))
        raise InputError(f"no row has the label {normal!r} given as normal; there are {found}")
    labels = values.categorical(codes, _verdicts(title, names, normal, layout))
    if not len(labels.categories):
        return replace(flows, unlabelled_because=f"column {title!r} holds {listed(names[:1])}")
    family_column = _column(flows, "family", besides=title)
    if all(name == NORMAL or _is("unspecific", name) for name in labels.categories):
        labels = _refined(labels, flows, family_column)
        labels = _refined(labels, flows, _column(flows, "name", besides=title))
    families = _refined(labels, flows, family_column)
    joined = [_family(name, layout) or name for name in families.categories]
    families = values.categorical(families.codes, [*joined, None])
    return replace(flows, labels=labels, families=families)


def attach(flows: Flows, label: str | None, normal: str | None) -> Flows:
    """Label flows for training. The schema remembers the options, for test files."""
    flows = _with_labels(flows, label, normal, must_occur=normal is not None)
    label = flows.schema.label or (None if flows.labels is None else _label_column(flows))
    return replace(flows, schema=msgspec.structs.replace(flows.schema, label=label, normal=normal))


def attach_if_clear(flows: Flows, label: str | None, normal: str | None) -> Flows:
    """Label flows that may only be scored. A doubt is raised once the labels are asked for."""
    try:
        return _with_labels(flows, label, normal)
    except InputError as doubt:
        return replace(flows, unlabelled_because=str(doubt).partition(". Say")[0])


def all_normal(flows: Flows, label: str | None, normal: str | None) -> Flows:
    """Every row as normal, unless the file itself says that some are attacks."""
    stated = attach_if_clear(flows, label, normal)
    if stated.labels is not None and stated.attack.any():
        raise InputError(
            f"--all-normal was given, but {stated.attack.sum():,} of the flows are labelled as "
            f"attacks, the first in {stated.files[stated.attack][0]}"
        )
    labels = values.categorical(np.zeros(len(flows), int), [NORMAL])
    return replace(flows, labels=labels, families=labels)
