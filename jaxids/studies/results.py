"""A study's finished runs, and the views of them that tables and figures share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pandas as pd
from msgspec import Struct

from jaxids.studies import statistics
from jaxids.studies.outcome import Chosen, Outcome

Metric = Literal[
    "accuracy", "precision", "recall", "specificity", "f1", "far", "fnr", "auc", "recall_unseen"
]


class Measure(NamedTuple):
    title: str
    is_share: bool = True  # shown in per cent
    sign: int = 1  # −1 where lower is better


MEASURES = {
    "accuracy": Measure("accuracy"),
    "precision": Measure("precision"),
    "recall": Measure("recall"),
    "specificity": Measure("specificity"),
    "f1": Measure("F1"),
    "far": Measure("false-alarm rate", sign=-1),
    "fnr": Measure("miss rate", sign=-1),
    "auc": Measure("AUC"),
    "recall_unseen": Measure("unseen recall"),
}
# The papers' names for the mean, standard deviation, best and worst of the training MSE.
MSE_SUMMARIES = {"mmse": "mean", "sdmse": "std", "bmse": "min", "wmse": "max"}
CLAIMS = (
    MEASURES
    | {key: Measure(key.upper(), False, -1) for key in MSE_SUMMARIES}
    | {"seconds": Measure("seconds", False, -1)}
)


class Question(Struct, frozen=True):
    """What a report is to answer."""

    title: str
    description: str = ""
    metric: Metric = "f1"
    reference: str = ""  # the method that every other is tested against
    level: float = 0.05
    plotted: list[str] = []  # the methods drawn among the curves
    paper: str = ""  # where the claims are from
    claims: dict[str, dict[str, float]] = {}
    notes: list[str] = []
    quick: bool = False


class About(Struct, frozen=True):
    """A dataset and how it was split."""

    name: str
    protocol: str
    hash: str
    credit: str = ""
    simulated: bool = False
    notes: list[str] = []


class StoredRun(Struct, frozen=True, kw_only=True):
    """One run as it is stored: all that decided it, and its outcome or its error."""

    data: str
    method: str
    seed: int
    fold: str = ""
    data_hash: str
    config: dict[str, Any]
    versions: dict[str, str]
    outcome: Outcome | None = None
    error: str | None = None


@dataclass(frozen=True)
class Comparison:
    """The runs on one dataset."""

    question: Question
    about: About
    records: list[StoredRun]

    @cached_property
    def outcomes(self) -> dict[str, list[Outcome]]:
        """For each method that has any, in the study's order."""
        found: dict[str, list[Outcome]] = {record.method: [] for record in self.records}
        for record in self.records:
            found[record.method] += [record.outcome] if record.outcome else []
        return {method: outcomes for method, outcomes in found.items() if outcomes}

    @property
    def plotted(self) -> dict[str, list[Outcome]]:
        return {m: runs for m, runs in self.outcomes.items() if m in self.question.plotted}

    @cached_property
    def selections(self) -> dict[str, list[Chosen]]:
        """Each run's selection, once for all the methods that share it."""
        found: dict[str, list[Chosen]] = {}
        for method, runs in self.outcomes.items():
            chosen = [run.chosen for run in runs if run.chosen]
            if chosen and chosen not in found.values():
                found[f"{chosen[0].selector} ({method})"] = chosen
        return found

    def scores(self, metric: str) -> pd.DataFrame:
        """[seeds, methods]. Folds share rows, so a seed's folds are averaged into one score.

        A seed with a failed fold has none, or the methods' means would cover different folds.
        """
        values = pd.Series(
            [record.outcome and record.outcome.value(metric) for record in self.records],
            pd.MultiIndex.from_tuples((record.seed, record.method) for record in self.records),
            float,
        )
        by_seed = values.groupby(level=[0, 1])
        means = by_seed.mean().where(by_seed.count() == by_seed.size())
        return means.unstack()[list(self.outcomes)]

    @cached_property
    def tests(self) -> dict[str, statistics.Difference]:
        """Each method against the reference, on the study's metric."""
        scores, reference = self.scores(self.question.metric), self.question.reference
        if reference not in scores:
            return {}
        return statistics.against(
            scores[reference], scores.drop(columns=reference), self.confidence
        )

    @property
    def confidence(self) -> float:
        return 1 - self.question.level


@dataclass(frozen=True)
class Results:
    question: Question
    data: list[About]
    records: list[StoredRun]
    missing: int = 0  # runs that other workers have still to do

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [
            Comparison(self.question, about, [r for r in self.records if r.data == about.name])
            for about in self.data
        ]

    @property
    def failed(self) -> list[StoredRun]:
        return [record for record in self.records if record.outcome is None]

    def frame(self) -> pd.DataFrame:
        """One row for each run, with rates as fractions."""
        facts = ["tp", "fp", "tn", "fn", *MEASURES, "recall_seen", "train_loss", "test_mse"]
        facts += ["threshold", "rows", "evaluations", "seconds"]
        return pd.DataFrame(
            {name: getattr(record, name) for name in ("data", "method", "seed", "fold")}
            | {fact: record.outcome and record.outcome.value(fact) for fact in facts}
            | {"error": record.error}
            for record in self.records
        )
