"""What a study's file can say, and the checked study that it gives."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from jaxids.config.components import convert
from jaxids.config.loading import CONFIGS, checked, read_toml
from jaxids.config.schema import Fraction, Settings
from jaxids.core.settings import Count, NonNegative
from jaxids.errors import InputError, choose
from jaxids.studies import methods as grids
from jaxids.studies.methods import Budget, Entry, Method
from jaxids.studies.protocols import Source, settled
from jaxids.studies.results import CLAIMS, Metric, Question

QUICK_SEEDS = 2
QUICK_ROWS = 3_000
MOST_RUNS = 100_000


class StudyFile(Struct, frozen=True):
    methods: Annotated[list[Settings], Meta(min_length=1)]
    data: list[Settings] = []
    title: str = ""
    description: str = ""
    seeds: Annotated[int, Meta(ge=1, le=MOST_RUNS)] = 10
    evaluations: Budget = 20_000
    far: Fraction | None = None
    baselines: list[str] = []
    metric: Metric = "f1"
    reference: str = ""
    level: Fraction = 0.05
    plot: list[str] = []
    paper: str = ""
    claims: dict[str, dict[str, NonNegative]] = {}
    notes: list[str] = []


class Study(Struct, frozen=True):
    name: str
    question: Question
    seeds: Count
    data: list[Source]
    methods: list[Method]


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
    """A study by name, file or table. `data`, read as one dataset, replaces the study's own.

    Paths in a file start from its folder. A `quick` study has few seeds, rows and evaluations.
    """
    name, folder, table = _read(source)
    file = checked(table, StudyFile)
    given = {k: value for k, value in (("label", label), ("normal", normal)) if value is not None}
    sources = [replace(entry, **given) for entry in _sources(file, data, folder)]
    entries = [checked(entry, Entry, "methods.") for entry in file.methods]
    methods = grids.expand(entries, file.baselines, file.evaluations, file.reference, folder)
    if file.far:
        methods = [replace(m, recipe=replace(m.recipe, far=file.far)) for m in methods]
    if quick:
        sources = [replace(s, rows=min(s.rows or QUICK_ROWS, QUICK_ROWS)) for s in sources]
        methods = [grids.shortened(method) for method in methods]
    seeds = convert(seeds, Count | Literal[None], "seeds")
    seeds = seeds or (min(file.seeds, QUICK_SEEDS) if quick else file.seeds)
    if (runs := seeds * len(sources) * len(methods)) > MOST_RUNS:
        raise InputError(f"the study has {runs:,} runs, and at most {MOST_RUNS:,} are supported")
    _check_distinct("datasets", [entry.name for entry in sources])
    _check_distinct("methods", [method.name for method in methods])
    return Study(name, _question(file, name, methods, quick), seeds, sources, methods)


def _read(source: str | os.PathLike | Mapping[str, Any]) -> tuple[str, Path, Settings]:
    if isinstance(source, Mapping):
        return "study", Path(), dict(source)
    path = Path(source)
    if str(source) in shipped_studies() or not (path.suffix or path.is_file()):
        path = choose("study", str(source), shipped_studies())
    if not path.is_file():
        raise InputError(f"the study {path} is missing")
    return path.stem, path.parent, read_toml(path)


def _sources(file: StudyFile, data: Sequence[str], folder: Path) -> list[Source]:
    own = [checked(entry, Source, "data.") for entry in file.data]
    if not (own or data):
        raise InputError("the study names no data; add a [[data]] table, or give DATA")
    if not data:
        return [settled(entry, folder) for entry in own]
    # Other data is split as the study's own is, where that needs nothing of the study's files.
    kept = asdict(own[0]) if own else {}
    kept = {key: kept[key] for key in kept.keys() - {"source", "name", "test", "label", "normal"}}
    if kept.get("protocol") == "official":
        del kept["protocol"]
    return [settled(Source(list(map(str, data)), **kept), Path())]


def _question(file: StudyFile, name: str, methods: list[Method], quick: bool) -> Question:
    by_name = {method.name: method for method in methods}
    for method, claims in file.claims.items():
        choose("method", method, by_name)
        for key, value in claims.items():
            if choose("claim", key, CLAIMS).is_share and value > 1:
                raise InputError(f"the claimed {key} of {method} must be from 0 to 1; got {value}")
    return Question(
        title=file.title or name,
        description=file.description,
        metric=file.metric,
        reference=choose("reference", file.reference or methods[0].name, by_name).name,
        level=file.level,
        plotted=[choose("method", name, by_name).name for name in file.plot or by_name],
        paper=file.paper,
        claims=file.claims,
        notes=file.notes,
        quick=quick,
    )


def _check_distinct(kind: str, names: list[str]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} {kind} are called {name!r}; give each a name of its own")
