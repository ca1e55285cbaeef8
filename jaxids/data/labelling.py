"""Flows get their labels: for training, for scoring, or as normal traffic throughout."""

from collections.abc import Iterable
from dataclasses import replace

import msgspec
import numpy as np

from jaxids.data.columns import labels, values
from jaxids.data.columns.labels import NORMAL, Labeller, Labelling
from jaxids.data.columns.names import find, find_all, listed, lookup
from jaxids.data.flows import Flows
from jaxids.errors import InputError


def for_training(flows: Flows, label: str | None, normal: str | None, keep: Iterable[str]) -> Flows:
    """Label flows and leave out the label's copies, except `keep`. The schema remembers how."""
    labeller = _labeller(flows, normal)
    title, doubt = (find(label, flows.context), "") if label else labeller.choose(flows.features)
    if title is None:
        if normal is not None:
            raise InputError(f"--normal needs a label column, but {doubt}; use --label COLUMN")
        return replace(flows, unlabelled_because=doubt)
    if normal is not None:
        labeller.check_normal_occurs(title)
    found = labeller.read(title)
    kept = find_all(keep, flows.features | flows.context)
    copies = [n for n in labels.copies(flows.features, found, flows.layout) if n not in kept]
    if len(copies) == len(flows.features):
        copies = []
    if copies:
        flows = flows.keep(name for name in flows.features if name not in copies)
        flows = replace(flows, roles=flows.roles | dict.fromkeys(copies, "copy"))
        found = _labeller(flows, normal).read(title)  # a copy may name the attacks
    carried = flows.schema.carried | dict.fromkeys(copies, "copy")
    schema = msgspec.structs.replace(flows.schema, label=title, normal=normal, carried=carried)
    return _with_labels(replace(flows, schema=schema), found)


def for_scoring(flows: Flows, label: str | None, normal: str | None) -> Flows:
    """Label flows as their schema says. A doubt is raised only once the labels are asked for."""
    if not flows.context:
        return flows
    labeller = _labeller(flows, flows.schema.normal if normal is None else normal)
    try:
        if label is not None:
            title: str | None = find(label, flows.context)
        else:
            title = flows.schema.label and lookup(flows.schema.label, flows.context)
        if not title:
            title, doubt = labeller.choose({})
            if title is None:
                return replace(flows, unlabelled_because=doubt)
        return _with_labels(flows, labeller.read(title))
    except InputError as error:
        return replace(flows, unlabelled_because=str(error).partition(". Say")[0])


def all_normal(flows: Flows, label: str | None, normal: str | None) -> Flows:
    """Every row as normal, unless a label column says that some are attacks."""
    titles = [label] if label else [None, *_labeller(flows, normal).candidates()]
    for title in titles:
        stated = for_scoring(flows, title, normal)
        if stated.labels is not None and stated.attack.any():
            raise InputError(
                f"--all-normal was given, but {stated.attack.sum():,} of the flows are labelled as "
                f"attacks, the first in {stated.files[stated.attack][0]}"
            )
    everything = values.categorical(np.zeros(len(flows), int), [NORMAL])
    return replace(flows, labels=everything, families=everything)


def _labeller(flows: Flows, normal: str | None) -> Labeller:
    layout, roles = flows.layout, dict(flows.roles)
    for name, column in flows.context.items():
        is_new = roles[name] == "other" and name not in flows.schema.carried
        if is_new and labels.is_label(name, column, layout):
            roles[name] = "label"
    return Labeller(flows.context, roles, layout, normal, len(flows.files.categories) > 1)


def _with_labels(flows: Flows, found: Labelling) -> Flows:
    if not len(found.labels.categories):
        cells = list(values.sample(flows.context[found.column])) or [""]
        reason = f"column {found.column!r} holds {listed(cells[:1])}"
        return replace(flows, unlabelled_because=reason)
    return replace(flows, labels=found.labels, families=found.families)
