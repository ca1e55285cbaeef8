"""What a study's file can say, and the checked study that it gives."""

import itertools
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from jaxids.config.loading import CONFIGS, checked, read_toml
from jaxids.config.schema import Fraction, Settings
from jaxids.core.settings import Count, convert
from jaxids.data.datasets import is_name
from jaxids.errors import InputError, choose
from jaxids.scorers import need_for_attacks
from jaxids.studies.methods import budgets, grids
from jaxids.studies.methods.entries import Budget, Entry, Method, Shared, expand
from jaxids.studies.outcome import DEFAULT_FAR
from jaxids.studies.protocols import Source, listed, settled
from jaxids.studies.results import CLAIMS, MEASURES, Question

QUICK_SEEDS = 2
QUICK_ROWS = 3_000
MOST_RUNS = 100_000
MOST_EVALUATIONS = 10**12  # of all runs together: a year, at 30,000 a second


class StudyFile(Struct, frozen=True):
    """The top level of a study's file."""

    methods: Annotated[list[Settings], Meta(min_length=1)]
    data: list[Settings] = []
    title: str = ""
    description: str = ""
    seeds: Annotated[int, Meta(ge=1, le=MOST_RUNS)] = 10
    evaluations: Budget = 20_000
    far: Fraction | None = None
    baselines: list[str] = []
    classes: Literal["binary", "families"] | None = None
    metric: str | None = None
    at_far: Fraction | None = None
    reference: str = ""
    level: Fraction = 0.05
    plot: list[str] = []
    paper: str = ""
    claims: dict[str, dict[str, float]] = {}
    notes: list[str] = []


class Study(Struct, frozen=True):
    """A checked study, with its files found and its grids expanded, as `load_study` gives it.

    Attributes:
        name: that of its file. A folder of results holds the runs of one name.
        question: the metric, the reference and all else that its report is to answer.
        seeds: how many, from 0.
        data: its datasets, each with its protocol.
        methods: each with its `name`, and its config as `recipe`.

    Example:
        >>> study = load_study("rnn-abc", ["simulated"], quick=True)
        >>> jaxids.train(jaxids.simulate(2000), study.methods[0].recipe)
    """

    name: str
    question: Question
    seeds: Count
    data: list[Source]
    methods: list[Method]

    @property
    def fewest_runs(self) -> int:
        """Families that are left out in turn are known only from the data, and add more."""
        return self.seeds * len(self.methods) * sum(source.fewest_splits for source in self.data)

    @property
    def is_one_run(self) -> bool:
        """Whether it has one method, one seed and one split."""
        return self.fewest_runs == 1 and self.data[0].protocol != "leave-family-out"

    @property
    def comparisons(self) -> int:
        """The most methods that are tested against one reference."""
        return max(map(len, self.question.groups.values()), default=len(self.methods)) - 1


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIGS / "studies").glob("*.toml"))}


def load_study(
    source: str | os.PathLike | Mapping[str, Any],
    data: Sequence[str] = (),
    *,
    quick: bool = False,
    seeds: int | None = None,
    label: str | None = None,
    normal: str | None = None,
) -> Study:
    """Read a study and check it, before any run.

    Args:
        source: a name from `jaxids list`, a TOML file, or a dict with such a file's keys. Paths in
            a file start from its folder.
        data: files that are read as one dataset, in place of the study's own. Its `claims` are then
            dropped, unless this names a dataset that it has.
        quick: use few seeds, rows and evaluations, to see that it runs.
        seeds: how many, in place of the study's own number.
        label: the column that holds the labels, where that is not evident.
        normal: the label of normal traffic, likewise.

    Returns:
        The study, for `run_study`.

    Example:
        >>> load_study({"data": [{"source": "simulated"}], "methods": [{"baseline": "svm"}]})
    """
    name, folder, table = _read(source)
    file = _with_defaults(checked(table, StudyFile))
    given = {k: value for k, value in (("label", label), ("normal", normal)) if value is not None}
    own = [checked(entry, Source, "data.") for entry in file.data]
    sources = [replace(entry, **given) for entry in _sources(own, data, folder)]
    if own and data and _datasets(data) not in [_datasets(listed(entry.source)) for entry in own]:
        file = replace(file, claims={})  # they say nothing of other data
    entries = [checked(entry, Entry, "methods.") for entry in file.methods]
    seeds = convert(seeds, Count | None, "seeds")
    seeds = seeds or (min(file.seeds, QUICK_SEEDS) if quick else file.seeds)
    # Families that are left out are known only from the data, and the runner counts again.
    runs_each = seeds * sum(entry.fewest_splits for entry in sources)
    check_runs(runs_each * (sum(grids.size_of(e.grid) for e in entries) + len(file.baselines)))

    shared = Shared(file.evaluations, file.reference, file.classes, folder)
    methods = expand(entries, file.baselines, shared)
    if file.far:
        methods = [replace(m, recipe=replace(m.recipe, far=file.far)) for m in methods]
    if quick:
        sources = [replace(s, rows=min(s.rows or QUICK_ROWS, QUICK_ROWS)) for s in sources]
        methods = [replace(m, recipe=budgets.shortened(m.recipe)) for m in methods]
    _check_evaluations(runs_each, methods)
    _check_need_no_attacks(sources, methods)
    _check_distinct("datasets", [entry.name for entry in sources])
    _check_distinct("methods", [method.name for method in methods])
    return Study(name, _question(file, name, methods, quick), seeds, sources, methods)


def check_runs(runs: int) -> None:
    if runs > MOST_RUNS:
        raise InputError(f"the study has {runs:,} runs, and at most {MOST_RUNS:,} are supported")


def _with_defaults(file: StudyFile) -> StudyFile:
    """A many-class metric asks for families, and families for a many-class metric."""
    metric = file.metric or ("macro_f1" if file.classes == "families" else "f1")
    if choose("metric", metric, MEASURES).classes == "many" and file.classes is None:
        file = replace(file, classes="families")
    return replace(file, metric=metric)


def _check_evaluations(runs_each: int, methods: list[Method]) -> None:
    total = runs_each * sum(budgets.budget_of(method.recipe) for method in methods)
    if total > MOST_EVALUATIONS:
        raise InputError(
            f"the study would take {total:,} evaluations, and at most {MOST_EVALUATIONS:,} are "
            "supported"
        )


def _check_need_no_attacks(sources: list[Source], methods: list[Method]) -> None:
    without_attacks = [source.name for source in sources if source.train_on == "normal"]
    for name, method in itertools.product(without_attacks, methods):
        if need := need_for_attacks(method.recipe):
            raise InputError(
                f'{name} has train_on = "normal", and the method {method.name!r} needs attacks: '
                f"{need}. The configs default and autoencoder and the baselines isolation-forest, "
                "nearest-neighbours and one-class-svm need none"
            )


def _read(source: str | os.PathLike | Mapping[str, Any]) -> tuple[str, Path, Settings]:
    if isinstance(source, Mapping):
        return "study", Path(), dict(source)
    path = Path(source)
    if str(source) in shipped_studies() or not (path.suffix or path.is_file()):
        path = choose("study", str(source), shipped_studies())
    if not path.is_file():
        raise InputError(f"the study {path} is missing")
    return path.stem, path.parent, read_toml(path)


def _datasets(sources: Sequence[str]) -> set[str]:
    """Files as they are written, and named datasets without their part, such as ":test"."""
    return {name.partition(":")[0] if is_name(name) else name for name in map(str, sources)}


def _sources(own: list[Source], data: Sequence[str], folder: Path) -> list[Source]:
    if not (own or data):
        raise InputError("the study names no data; add a [[data]] table, or give DATA")
    if not data:
        return [settled(entry, folder) for entry in own]
    # Other data is split as the study's own is, where that needs nothing of the study's files.
    of_its_files = ("source", "name", "test", "label", "normal", "all_normal", "drop", "columns")
    kept = {k: value for k, value in asdict(own[0]).items() if k not in of_its_files} if own else {}
    if kept.get("protocol") == "official":
        del kept["protocol"]
    return [settled(Source(list(map(str, data)), **kept), Path())]


def _question(file: StudyFile, name: str, methods: list[Method], quick: bool) -> Question:
    by_name = {method.name: method for method in methods}
    by_full_name = {method.full_name: method for method in methods}

    def named(kind: str, text: str) -> str:
        return (by_full_name.get(text) or choose(kind, text, by_name)).name

    metric = str(file.metric)
    two_class = [method.name for method in methods if method.recipe.classes != "families"]
    if MEASURES[metric].classes == "many" and two_class:
        raise InputError(f'{metric} needs classes = "families", which {two_class[0]!r} lacks')
    for method, claims in file.claims.items():
        for key, value in claims.items():
            if choose("claim", key, CLAIMS).is_share and not 0 <= value <= 1:
                raise InputError(f"the claimed {key} of {method} must be from 0 to 1; got {value}")
    return Question(
        title=file.title or name,
        description=file.description,
        metric=metric,
        at_far=file.at_far or file.far or DEFAULT_FAR,
        classes=file.classes,
        reference=named("reference", file.reference or methods[0].name),
        level=file.level,
        plotted=[named("method", text) for text in file.plot or by_name],
        paper=file.paper,
        claims={named("method", text): claims for text, claims in file.claims.items()},
        notes=file.notes,
        quick=quick,
        groups={
            group: [method.name for method in methods if method.group in (group, "")]
            for group in dict.fromkeys(method.group for method in methods if method.group)
        },
    )


def _check_distinct(kind: str, names: list[str]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} {kind} are called {name!r}; give each a name of its own")
