"""A study's finished runs, and the views of them that tables and figures share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from msgspec import Struct
from msgspec.structs import replace

from jaxids.detector import metrics
from jaxids.detector.metrics import Measure
from jaxids.studies import statistics
from jaxids.studies.outcome import DEFAULT_FAR, Chosen, Outcome
from jaxids.studies.store import FORMAT

# What a study can test: the figures of any detector, and two that need a study's settings or run.
MEASURES = metrics.MEASURES | {
    "recall_at_far": Measure("recall at {far} false alarms"),
    "train_loss": Measure("training loss", None, sign=-1, is_share=False),
}
# The papers' names for the mean, standard deviation, best and worst of the training MSE.
MSE_SUMMARIES = {"mmse": "mean", "sdmse": "std", "bmse": "min", "wmse": "max"}
CLAIMS = MEASURES | {
    key: Measure(key.upper() if key in MSE_SUMMARIES else key, None, sign=-1, is_share=False)
    for key in (*MSE_SUMMARIES, "seconds")
}

# Programs may read these columns of runs.csv by position, so others come after them.
FIRST_COLUMNS = (
    *("data", "method", "seed", "fold", *metrics.COUNTS),
    *("accuracy", "precision", "recall", "specificity", "f1", "far", "fnr", "auc"),
    *("recall_unseen", "recall_seen", "train_loss", "test_mse"),
    *("threshold", "rows", "evaluations", "seconds", "error"),
)


class Question(Struct, frozen=True):
    """What a report is to answer."""

    title: str
    description: str = ""
    metric: str = "f1"  # a key of MEASURES
    at_far: float = DEFAULT_FAR  # the false-alarm rate of `recall_at_far`
    classes: str | None = None  # if the study asks for one kind
    reference: str = ""  # the method that every other is tested against
    level: float = 0.05
    plotted: list[str] = []  # the methods drawn among the curves
    paper: str = ""  # where the claims are from
    claims: dict[str, dict[str, float]] = {}
    notes: list[str] = []
    quick: bool = False
    groups: dict[str, list[str]] = {}  # methods that are tested and ranked only among each other
    group: str = ""  # the one that this question is about

    def within(self, group: str) -> Question:
        """The question for one group, whose first method is the reference unless it has ours."""
        methods = self.groups[group]
        reference = self.reference if self.reference in methods else methods[0]
        return replace(self, reference=reference, groups={}, group=group)

    def among(self, text: str) -> str:
        """A title or a sentence, after the name of the group that it is about."""
        return f"{self.group}: {text}" if self.group else text

    @property
    def measure(self) -> Measure:
        return MEASURES[self.metric]

    def title_of(self, key: str, among_many: bool = False) -> str:
        return CLAIMS[key].named(among_many).format(far=f"{100 * self.at_far:g}%")


class About(Struct, frozen=True):
    """A dataset and how it was split."""

    name: str
    protocol: str
    hash: str
    credit: str = ""
    simulated: bool = False
    notes: list[str] = []  # on its columns, and on rows that were left out
    trained_on: str = ""  # these two are set where the test rows come from other files
    tested_on: str = ""
    has_windows: bool = False  # whether its folds follow each other in time
    is_presumed: bool = False  # whether its runs are of format 1, on rows that no hash confirms

    @property
    def where(self) -> str:
        """For a sentence: "on flows.csv", or "trained on a.csv and tested on b.csv"."""
        if not self.tested_on:
            return f"on {self.name}"
        both = f"trained on {self.trained_on} and tested on {self.tested_on}"
        return both if self.name in (self.trained_on, self.tested_on) else f"in {self.name}, {both}"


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
    is_migrated: bool = False  # from format 1


@dataclass(frozen=True)
class Comparison:
    """The runs on one dataset.

    Attributes:
        question: the study's, or that of one group of its methods.
        about: the dataset and how it was split.
        records: its runs, failed ones included.

    Example:
        >>> comparison = run_study(load_study("swarms.toml"), "swarms").comparisons[0]
        >>> comparison.scores("auc").mean(), comparison.tests
    """

    question: Question
    about: About
    records: list[StoredRun]

    @cached_property
    def outcomes(self) -> dict[str, list[Outcome]]:
        """For each method that has any, in the study's order."""
        found: dict[str, list[Outcome]] = {record.method: [] for record in self.records}
        for record in self.records:
            if record.outcome:
                found[record.method].append(record.outcome)
        return {method: outcomes for method, outcomes in found.items() if outcomes}

    @property
    def only_outcome(self) -> Outcome | None:
        """The outcome, if there is just one run."""
        return self.records[0].outcome if len(self.records) == 1 else None

    @cached_property
    def is_many_class(self) -> bool:
        return any(run.is_many_class for runs in self.outcomes.values() for run in runs)

    def title_of(self, key: str) -> str:
        """A measure's title, which says so if it is a two-class figure of many-class runs."""
        return self.question.title_of(key, self.is_many_class)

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

    def value(self, outcome: Outcome, metric: str) -> float | None:
        """A run's figure. The F1 of a window without attacks is 0 whatever the method does."""
        is_quiet = self.about.has_windows and outcome.metrics["recall"] is None
        return None if is_quiet and metric in ("f1", "precision") else outcome.value(metric)

    def scores(self, metric: str) -> pd.DataFrame:
        """Each method's figure at each seed. Folds share rows, so a seed's folds are averaged.

        Args:
            metric: the name of a measure, such as "f1", or "seconds".

        Returns:
            A row for each seed and a column for each method. A seed with a failed fold has NaN, or
            the methods' means would cover different folds.
        """
        if metric not in self._scores:
            self._scores[metric] = self._mean_of_folds(metric)
        return self._scores[metric].copy()

    @cached_property
    def _scores(self) -> dict[str, pd.DataFrame]:
        """A report asks for each many times."""
        return {}

    def _mean_of_folds(self, metric: str) -> pd.DataFrame:
        runs = pd.MultiIndex.from_tuples((record.seed, record.method) for record in self.records)
        outcomes = [record.outcome for record in self.records]
        values = pd.Series([run and self.value(run, metric) for run in outcomes], runs, float)
        is_done = pd.Series([run is not None for run in outcomes], runs)
        means = values.groupby(level=[0, 1]).mean().where(is_done.groupby(level=[0, 1]).all())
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
    """All of a study's runs so far, as `run_study` gives them.

    `frame()` has them as a table, `comparisons` dataset by dataset with their tests, and `ranking`
    across the datasets.

    Attributes:
        question: the metric, the reference and all else that the report is to answer.
        data: each dataset and how it was split.
        records: each run, with its `outcome` or its `error`, in the study's order.
        missing: how many runs other jobs of an array have still to do.

    Example:
        >>> results = run_study(load_study("swarms.toml"), "swarms")
        >>> [record.error for record in results.failed], results.comparisons[0].tests
    """

    question: Question
    data: list[About]
    records: list[StoredRun]
    missing: int = 0

    @cached_property
    def groups(self) -> list[Results]:
        """Each group of methods as results of its own. Without groups, there is just one."""
        return [
            Results(
                self.question.within(group),
                self.data,
                [record for record in self.records if record.method in methods],
            )
            for group, methods in self.question.groups.items()
        ] or [self]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """One for each dataset, group by group."""
        return [
            Comparison(group.question, about, [r for r in group.records if r.data == about.name])
            for group in self.groups
            for about in self.data
        ]

    @cached_property
    def ranking(self) -> statistics.Ranking | None:
        """Over the datasets, of the methods that have the study's metric on every one.

        Where the study has `groups`, each of those has a ranking instead.
        """
        if self.question.groups:
            return None
        if len(self.data) < 2 or not all(one.outcomes for one in self.comparisons):
            return None
        means = {
            one.about.name: one.scores(self.question.metric).mean() for one in self.comparisons
        }
        merits = self.question.measure.sign * pd.DataFrame(means).dropna().T
        return statistics.ranking(merits, self.question.level) if merits.shape[1] > 1 else None

    @property
    def metric_title(self) -> str:
        is_many_class = any(one.is_many_class for one in self.comparisons)
        return self.question.title_of(self.question.metric, is_many_class)

    @property
    def failed(self) -> list[StoredRun]:
        """The runs that have an `error`, which the next `run_study` tries again."""
        return [record for record in self.records if record.outcome is None]

    def frame(self) -> pd.DataFrame:
        """The runs as a table, which the report writes as runs.csv.

        Returns:
            One row for each run, with rates as fractions. `classes` is "families" for a run that
            has many-class figures. Each class's own are in the last columns, such as "recall:scan".

        Example:
            >>> results.frame().groupby("method")["f1"].mean()
        """
        tested_on = {about.name: about.tested_on or about.name for about in self.data}
        return pd.DataFrame(_row(record, tested_on[record.data]) for record in self.records)


def _row(record: StoredRun, tested_on: str) -> dict[str, Any]:
    outcome = record.outcome
    columns = (*FIRST_COLUMNS, "tested_on", "format", "classes", "loss", *MEASURES)
    return (
        {column: outcome.value(column) if outcome else None for column in columns}
        | {name: getattr(record, name) for name in ("data", "method", "seed", "fold", "error")}
        | {"tested_on": tested_on, "format": 1 if record.is_migrated else FORMAT}
        | _by_class(outcome)
    )


def _by_class(outcome: Outcome | None) -> dict[str, float]:
    classes = outcome.metrics.get("classes", {}) if outcome else {}
    return {
        f"{key}:{name}": classes[name][key] for name in classes for key in ("precision", "recall")
    }
