"""Label columns to NORMAL, attack names and families. What is unclear is asked about."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from jaxids.data.columns import limits, values
from jaxids.data.columns.batch import Column, arrow, text
from jaxids.data.columns.layouts import Layout
from jaxids.data.columns.names import (
    KNOWN,
    field_of,
    is_measure,
    key,
    listed,
    lookup,
    role_by_name,
    words,
)
from jaxids.errors import InputError

NORMAL = "normal"
"""The label of normal traffic in `Flows.labels`, whatever the source calls it."""
NO_LABELS = "no label column was found"
ALL_NORMAL = "the commands train, evaluate and calibrate take --all-normal"  # and others do not
_RULES = KNOWN["labels"]
_YES_OR_NO = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_FEW_CLASSES = 50
_FEWEST_FOR_A_COPY = 5  # rows on each side: with fewer, a real feature may agree by chance


@lru_cache(maxsize=4096, typed=True)
def _tidy(value: Hashable) -> str:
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
    for name, count in zip(names, counts.tolist(), strict=True):
        totals[name] += count
    usual = {name.casefold(): name for name in sorted(totals, key=lambda n: (totals[n], n))}
    return codes, [usual[n.casefold()] if c else "" for n, c in zip(names, counts, strict=True)]


@lru_cache(maxsize=4096)
def _is(rule: str, name: str) -> bool:
    return re.fullmatch(_RULES[rule], name.casefold()) is not None


def is_normal(value: Hashable) -> bool:
    """Whether a label is a word for normal traffic."""
    return _is("normal", _tidy(value))


def _family(name: str, layout: Layout) -> str | None:
    patterns = layout.families.items()
    return next((f for f, pattern in patterns if re.fullmatch(pattern, name.casefold())), None)


def _is_attack(name: str, layout: Layout) -> bool:
    return bool(re.search(_RULES["attack"], name) or _family(name, layout))


def _given(normal: str | None) -> set[str]:
    return set() if normal is None else {_tidy(value).casefold() for value in normal.split(",")}


def _verdicts(title: str, names: list[str], normal: str | None, layout: Layout) -> list[str | None]:
    """For each name: NORMAL, the attack's name, or None where it says neither."""
    given = _given(normal)
    known = {name.casefold() for name in names if not _is("unknown", name)}
    normals = given | {name for name in known if _is("normal", name)}
    normals = normals or known & {"none"}  # as the name of an attack
    # What the user said of a training file's names says nothing about a test file's 0 and 1.
    is_answered = given & set(_YES_OR_NO) if known <= set(_YES_OR_NO) else given
    if known and not is_answered and not given & known:
        if known <= set(_YES_OR_NO):
            is_clear = not re.search("normal|benign|legit", title.lower().replace("abnormal", ""))
            normals = {name for name in known if not _YES_OR_NO[name]}
        elif normals:
            is_clear = not any(re.search(r"(?<!ab)normal|benign|^0$", n) for n in known - normals)
        else:
            is_clear = all(_is_attack(name, layout) for name in known)
        if not is_clear:
            raise InputError(
                f"it is not clear which values of column {title!r} mean normal traffic: it holds "
                f"{listed(sorted(set(names) - {''}))}. Say which with --normal VALUE, or name "
                f"another column with --label. If this is no label, {ALL_NORMAL}"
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


def _usual_values(column: Column) -> list[str]:
    """The values in a sample of the column, in lower case, or nothing if they are many."""
    names = [_tidy(cell).casefold() for cell in values.sample(column, most=4 * _FEW_CLASSES)]
    return [name for name in names if not _is("unknown", name)]


def is_label(name: str, column: Column, layout: Layout) -> bool:
    """Whether a column whose name does not settle it holds classes of traffic.

    The word "normal" is not enough, as a flow may have ended normally: the other values must be
    attacks, or the name must suggest a label.
    """
    is_suggested = role_by_name(name) == "label"
    if not is_suggested and values.is_numeric(column):
        return False
    names = _usual_values(column)
    if lookup(name, _RULES["verdict"]):
        return 0 < len(names) <= _FEW_CLASSES
    others = [name for name in names if not _is("normal", name)]
    attacks = [name for name in others if _is_attack(name, layout)]
    has_normal, are_attacks = len(others) < len(names), 2 * len(attacks) >= len(others)
    if is_suggested:
        return has_normal or (bool(attacks) and are_attacks)
    return has_normal and are_attacks


class Labelling(NamedTuple):
    column: str
    labels: pd.Categorical
    families: pd.Categorical


@dataclass(frozen=True)
class Labeller:
    """Finds and reads the labels of some flows."""

    carried: Mapping[str, Column]  # the columns that are no features
    roles: Mapping[str, str]
    layout: Layout
    normal: str | None  # the user's word on which labels are normal, joined by commas
    has_many_files: bool

    def candidates(self) -> list[str]:
        """The columns that may well be the label, best first."""
        if not self._label_columns:
            return []
        named = [found for name in _RULES["verdict"] if (found := self._column([name]))]
        refiners = {self._column(_RULES["name"]), self._column(_RULES["family"])} - {None}
        others = [
            name
            for name in self.carried
            if self.roles.get(name) == "label" and not re.search(_RULES["guess"], words(name))
        ]
        evident = [name for name in others if name not in named and self._is_evident(name)]
        evident.sort(key=lambda name: -len(_usual_values(self.carried[name])))
        if best := list(dict.fromkeys(named + [n for n in evident if n not in refiners])):
            return best
        says_none = [n for n in others if "none" in map(str.lower, self._cells(n))]
        return evident[:1] or [name for name in says_none if name in refiners][:1]

    def choose(self, features: Mapping[str, Any]) -> tuple[str | None, str]:
        """The label column if that is evident, or else None and the reason."""
        candidates = self.candidates()
        doubtful = {}
        if not any(lookup(name, _RULES["verdict"]) for name in candidates):
            doubtful = {n: c for n, c in features.items() if _holds_a_normal_word(c)}
        columns = {name: self.carried[name] for name in candidates} | doubtful
        if len(columns) > 1 and self._disagree(columns):
            return None, f"{listed(list(columns))} could each be the label, but they disagree"
        if candidates:
            return candidates[0], ""
        if hints := [*doubtful, *filter(self._varies, self._label_columns)]:
            flags = [name for name, column in features.items() if _is_yes_or_no(column)]
            return None, f"no column is clearly the label; it may be {listed([*hints, *flags])}"
        return None, NO_LABELS

    def read(self, title: str) -> Labelling:
        """The labels in column `title`, with the attacks' names from the columns beside it."""
        labels = self._classes(title, self._across_files(title))
        family_column = self._column(_RULES["family"], besides=title)
        if all(name == NORMAL or _is("unspecific", name) for name in labels.categories.tolist()):
            labels = self._refined(labels, family_column)
            labels = self._refined(labels, self._name_column(title))
        families = self._refined(labels, family_column)
        joined = [_family(name, self.layout) or name for name in families.categories.tolist()]
        if joined != families.categories.tolist():
            families = values.categorical(families.codes, [*joined, None])
        return Labelling(title, labels, families)

    def check_normal_occurs(self, title: str) -> None:
        names = _names(self._across_files(title), title)[1]
        if not _given(self.normal) & {name.casefold() for name in names}:
            found = listed(sorted(set(names) - {""}))
            raise InputError(
                f"no row has the label {self.normal!r} given as normal; there are {found}"
            )

    @cached_property
    def _label_columns(self) -> list[str]:
        return [name for name in self.carried if self.roles.get(name) in ("label", "copy")]

    def _classes(self, title: str, column: Column) -> pd.Categorical:
        codes, names = _names(column, title)
        return values.categorical(codes, _verdicts(title, names, self.normal, self.layout))

    def _column(self, names: list[str], besides: str | None = None) -> str | None:
        """The first of `names` that is a column of labels here."""
        own = [name for name in self._label_columns if name != besides]
        return next((found for name in names if (found := lookup(name, own))), None)

    def _name_column(self, title: str) -> str | None:
        """The column that names the attacks: by its own name, or as the only one that could."""
        if named := self._column(_RULES["name"], besides=title):
            return named
        others = [
            name
            for name in self._label_columns
            if name != title and not re.search(_RULES["guess"], words(name))
            if not values.is_numeric(self.carried[name]) and self._is_evident(name)
        ]
        return others[0] if len(others) == 1 else None

    def _cells(self, name: str) -> list[str]:
        return [_tidy(value) for value in values.distinct(self.carried[name])[1][: limits.CLASSES]]

    def _varies(self, name: str) -> bool:
        return len(set(self._cells(name))) > 1

    def _is_evident(self, name: str) -> bool:
        cells = {cell.casefold() for cell in self._cells(name) if not _is("unknown", cell)}
        is_verdict = re.search(_RULES["verdict_words"], words(name)) and len(cells) > 1
        return any(map(is_normal, cells)) or bool(is_verdict and cells <= set(_YES_OR_NO))

    def _disagree(self, columns: Mapping[str, Column]) -> bool:
        """Whether some row is normal by one of these columns and an attack by another."""
        is_normal_row, is_attack_row = np.False_, np.False_
        for name, column in columns.items():
            try:
                classes = self._classes(name, values.as_column(column))
            except InputError:
                continue  # what cannot be read as a label contradicts nothing
            is_normal_row = is_normal_row | (classes == NORMAL)
            is_attack_row = is_attack_row | (classes.notna() & (classes != NORMAL))
        return bool(np.any(is_normal_row & is_attack_row))

    def _refined(self, classes: pd.Categorical, title: str | None) -> pd.Categorical:
        """`classes` with each attack renamed by column `title`, where that has a name for it."""
        if title is None or values.is_numeric(self.carried[title]):
            return classes
        codes, names = _names(self.carried[title], title)
        is_name = np.array(
            [not (_is("unknown", n) or _is("normal", n) or _is("nameless", n)) for n in names]
        )
        renamed = is_name[codes] & classes.notna() & (classes != NORMAL)
        positions = np.where(renamed, codes, len(names) + 1 + classes.codes.astype(int))
        merged = values.categorical(positions, [*names, None, *classes.categories])
        return merged.remove_unused_categories()

    def _across_files(self, title: str) -> Column:
        """Column `title`, filled in from files that call their label column something else."""
        column = self.carried[title]
        if self.has_many_files:
            for name in filter(None, (lookup(name, self.carried) for name in _RULES["verdict"])):
                ours, theirs = arrow(column), arrow(self.carried[name])
                is_shared = pc.any(pc.and_(ours.is_valid(), theirs.is_valid())).as_py()
                if ours.null_count and not is_shared:
                    column = pc.coalesce(text(ours), text(theirs))
        return column


def _holds_a_normal_word(feature: Any) -> bool:
    return isinstance(feature, pd.Categorical) and any(map(is_normal, feature.categories))


def _is_yes_or_no(feature: Any) -> bool:
    if isinstance(feature, pd.Categorical):
        return len(feature.categories) == 2 and set(feature.categories) <= set(_YES_OR_NO)
    return bool(feature.any() and not feature.all() and np.isin(feature, (0, 1)).all())


def copies(features: Mapping[str, Any], labelling: Labelling, layout: Layout) -> list[str]:
    """The features that are the label under another name, or codes for its classes.

    A measurement may tell the classes apart as well, but it varies within one of them.
    """
    classes = labelling.labels.codes
    is_normal_row = np.asarray(labelling.labels == NORMAL)
    sides = [np.flatnonzero(is_normal_row), np.flatnonzero(~is_normal_row & (classes >= 0))]
    if min(map(len, sides)) < _FEWEST_FOR_A_COPY or sum(map(len, sides)) < 4 * _FEWEST_FOR_A_COPY:
        return []
    samples = [rows[:: len(rows) // 200 + 1] for rows in sides]
    return [
        name
        for name, feature in features.items()
        if key(name) not in layout.roles
        and all(_is_copy(name, feature, labelling, *rows) for rows in (samples, sides))
    ]


def _is_copy(
    name: str, feature: Any, labelling: Labelling, normal: np.ndarray, attacks: np.ndarray
) -> bool:
    is_text = isinstance(feature, pd.Categorical)
    if field_of(name) in ("dest_port", "proto") or (is_text and field_of(name)):
        return False  # all of a file's attacks may well be alike in these
    column = feature.codes if is_text else feature
    usual, others = np.unique(column[normal]), np.unique(column[attacks])
    is_suggested = role_by_name(name) == "label"
    if len(usual) > (_FEW_CLASSES if is_suggested else 1) or len(others) > _FEW_CLASSES:
        return False
    if len(np.unique(np.r_[usual, others])) < len(usual) + len(others):
        return False
    if is_text or is_suggested:
        return True
    if is_measure(name):
        return {*usual, *others} == {0, 1}
    codes = np.sort(np.r_[usual, others])
    if codes[0] in (0, 1) and (np.diff(codes) == 1).all():
        return True  # numbered classes, which may be finer than the label's
    pairs = pd.DataFrame({"label": labelling.labels.codes[attacks], "value": column[attacks]})
    return pairs.drop_duplicates()["label"].is_unique
