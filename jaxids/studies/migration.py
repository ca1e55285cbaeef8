"""Runs that were stored in format 1. They are read where they lie, and never rewritten.

A file of format 1 is named by a hash of its data, split, seed and config. Configs have gained
settings since, and data may be read otherwise, so those names are worked out as they were then:

- A method is today's config, cut down to the settings that a stored config has. Those that it has
  gained must be as jaxids ships them.
- Data is the same if its rows have the hash that they had then.

Only such runs are mixed with new ones. Three more kinds stand where no new run joins them: a
dataset's runs on files that are now read otherwise and seem untouched, those of a baseline that
learnt two classes and would now follow the reference in learning families, and those of a shipped
config that had other values then.
"""

import base64
import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from msgspec.structs import replace

from jaxids.config.components import by_content
from jaxids.config.loading import load_config, shipped
from jaxids.config.schema import Config, Settings
from jaxids.data import NORMAL, splits
from jaxids.detector import metrics
from jaxids.errors import InputError
from jaxids.studies.jobs import Job
from jaxids.studies.methods import grids
from jaxids.studies.methods.baselines import BASELINES, baseline
from jaxids.studies.protocols import Source, StudyData, listed
from jaxids.studies.report import written
from jaxids.studies.results import About, Question, StoredRun
from jaxids.studies.store import Store, file_for

HASHES = "format_1_hashes"  # in the index: each dataset's hash now -> its hash in format 1
NOT_MEASURED = ("pr_auc", "recall_at_far")  # these cannot be worked out from what was stored
PAGE_MARK = b'<section id="conclusion">'
RUNS_HEADER = b"data,method,seed,fold,tp,"
# The values that shipped configs had in format 1, where they have others now.
SHIPPED_THEN: dict[str, Settings] = {
    "default": {
        "joint.trees": 300,
        "joint.ramps": 8,
        "joint.components": 128,
        "training.evaluations": 4500,
    },
    "optinet": {"select.neighbours.rows": 20_000},
}


class Format1:
    """The runs of format 1 in a folder that answer a study's jobs."""

    def __init__(self, store: Store, question: Question, jobs: list[Job]) -> None:
        self.runs: dict[str, StoredRun] = {}  # by the job's file
        self.for_index: dict[str, Any] = {}  # what the index must keep, for them to be found again
        self._presumed: set[StudyData] = set()
        is_first_opening = store.index.get("format") == 1
        if not (is_first_opening or HASHES in store.index):
            return
        self._store, self._question = store, question
        self._stored = dict(_stored_runs(store))
        self._hashes = self.for_index[HASHES] = dict(store.index.get(HASHES, {}))
        forms = _forms(run.config for run in self._stored.values())
        configs = {job.method.name: job.method.recipe for job in jobs}
        self._recipes = {name: list(_as_then(config, forms)) for name, config in configs.items()}
        for dataset in dict.fromkeys(job.dataset for job in jobs):
            if is_first_opening:
                self._hashes[dataset.hash] = _hash_if_untouched(dataset.source, store, self._stored)
            if question.metric not in NOT_MEASURED:
                self.runs |= self._answers(dataset, [job for job in jobs if job.dataset is dataset])
        if is_first_opening:
            _hand_over_report(store.folder)

    def described(self, dataset: StudyData) -> About:
        """The dataset's description, less what holds only for the way that it is read now."""
        if dataset not in self._presumed:
            return dataset.about()
        return replace(dataset.about(), hash=self._hashes[dataset.hash], notes=[], is_presumed=True)

    def _answers(self, dataset: StudyData, jobs: list[Job]) -> dict[str, StoredRun]:
        runs = self._found(jobs, [dataset.hash, _hash_then(dataset)])
        if not runs:
            runs = self._found(jobs, [self._hashes.get(dataset.hash)])
            if not (self._stand_alone(runs, jobs) and _has_like_test_rows(jobs[0], runs)):
                return {}
            self._presumed.add(dataset)
        for name in self._recipes:
            own = [job for job in jobs if job.method.name == name]
            is_unlike_new = any(_lacks_families(j, runs) or _had_other_values(j, runs) for j in own)
            if is_unlike_new and not self._stand_alone(runs, own):
                for job in own:
                    runs.pop(job.file, None)
        return runs

    def _found(self, jobs: list[Job], hashes: list[str | None]) -> dict[str, StoredRun]:
        """The finished runs on data with any of these hashes."""
        found = {}
        for job, data_hash in itertools.product(jobs, hashes):
            data = data_hash, *job.dataset.source.split_by
            for recipe in self._recipes[job.method.name]:
                run = self._stored.get(file_for("runs", data, job.seed, job.fold, recipe))
                if run and run.outcome:
                    found[job.file] = run
        return found

    def _stand_alone(self, runs: dict[str, StoredRun], jobs: list[Job]) -> bool:
        """Whether they answer all of these jobs, so that no new run would be mixed with them."""
        is_asked = self._question.classes == "families"
        return all(
            job.file in runs
            and not (self._store.folder / job.file).exists()
            and not (is_asked and _lacks_families(job, runs))
            for job in jobs
        )


def _lacks_families(job: Job, runs: dict[str, StoredRun]) -> bool:
    """Whether its old run learnt two classes, where a new one would learn families."""
    outcome = runs[job.file].outcome if job.file in runs else None
    return bool(outcome and not outcome.is_many_class and job.method.recipe.classes == "families")


def _had_other_values(job: Job, runs: dict[str, StoredRun]) -> bool:
    """Whether its old run was made with values that a shipped config no longer has."""
    then = grids.dotted(runs[job.file].config) if job.file in runs else {}
    now = grids.dotted(msgspec.to_builtins(job.method.recipe))
    keys = {key for values in SHIPPED_THEN.values() for key in values}
    return any(then[key] != now[key] for key in keys & then.keys() & now.keys())


def _hash_then(dataset: StudyData) -> str:
    """The hash of format 1, in which a file's whole numbers, such as ports, were floats."""
    digest = hashlib.sha256()
    for flows in [dataset.flows, dataset.test_flows] if dataset.source.test else [dataset.flows]:
        frame = flows.frame()
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("integer"), float))
        rows = pd.util.hash_pandas_object(frame, index=False)
        digest.update(msgspec.json.encode(flows.schema.columns) + np.sort(rows).tobytes())
    return digest.hexdigest()


def _has_like_test_rows(job: Job, runs: dict[str, StoredRun]) -> bool:
    """Whether the run was tested on as many flows of each class as it would be now.

    A file that is moved or unpacked into another's place keeps its age, and this gives it away.
    """
    dataset, outcome = job.dataset, runs[job.file].outcome
    assert outcome
    split = next(split for split in dataset.splits(job.seed) if split.fold == job.fold)
    now = pd.Series(dataset.test_flows.take(split.test).families, dtype=str).value_counts()
    then = {name: family["rows"] for name, family in outcome.metrics["families"].items()}
    then[NORMAL] = outcome.metrics["fp"] + outcome.metrics["tn"]
    # A random split keeps identical rows together, and which those are depends on the reading.
    leeway = 0 if dataset.source.test else len(dataset.flows) - len(splits.distinct(dataset.flows))
    return bool(now.sub(pd.Series(then), fill_value=0).abs().max() <= leeway)


def _stored_runs(store: Store) -> Iterator[tuple[str, StoredRun]]:
    for path in sorted(store.folder.glob("runs/*.json")):
        stored = store.read_any(f"runs/{path.name}")
        if stored.get("format") == 1:
            with suppress(msgspec.ValidationError, KeyError):  # a damaged run is done again
                yield f"runs/{path.name}", _upgraded(msgspec.convert(stored, StoredRun))


def _upgraded(run: StoredRun) -> StoredRun:
    """The run, with the figures that follow exactly from the counts that it stored."""
    if (outcome := run.outcome) is None:
        return run
    figures = metrics.of_counts(*(outcome.metrics[count] for count in metrics.COUNTS))
    if outcome.is_many_class:
        figures |= metrics.of_confusion(outcome.metrics["confusion"])
    # The default detector's loss was a log loss, whatever its config called it.
    loss = "cross-entropy" if run.config.get("joint") else outcome.loss
    outcome = replace(outcome, metrics=figures | outcome.metrics, loss=loss)
    return replace(run, outcome=outcome, is_migrated=True)


def _forms(configs: Iterable[Settings]) -> list[Settings]:
    """One of each set of stored configs that differ only in their values."""
    return list({(old.get("description"), *grids.dotted(old)): old for old in configs}.values())


def _as_then(config: Config, forms: list[Settings]) -> Iterator[Settings]:
    """What this config may have been in format 1, as it went into a file's name."""
    yield from _as_baseline(config)
    for old in forms:
        then = _cut_down(msgspec.to_builtins(config), old)
        if "baseline" not in old and _gained_only_defaults(config, then):
            for version in (*_as_shipped_then(then), then):
                yield by_content(version | {"description": old.get("description")})


def _as_shipped_then(config: Settings) -> Iterator[Settings]:
    """The config with old values in place of shipped ones, any of which the user may have set."""
    own = grids.dotted(config)
    for name, then in SHIPPED_THEN.items():
        if then.keys() <= own.keys():
            now = grids.dotted(msgspec.to_builtins(load_config(name)))
            inherited = [key for key in then if own[key] == now[key]]
            for count in range(len(inherited), 0, -1):
                for keys in itertools.combinations(inherited, count):
                    yield _with_values(config, {key: then[key] for key in keys})


def _with_values(table: Settings, values: Settings, prefix: str = "") -> Settings:
    """`table` with other values at some dotted keys."""
    return {
        key: _with_values(value, values, f"{prefix}{key}.")
        if isinstance(value, dict)
        else values.get(prefix + key, value)
        for key, value in table.items()
    }


def _as_baseline(config: Config) -> Iterator[Settings]:
    """A baseline had no config then, and learnt two classes without the settings for families."""
    scorer = config.scorer or {}
    for name, known in BASELINES.items():
        if scorer.get("name") != "classifier" or scorer["estimator"] != known.estimator:
            continue
        settings, rows = scorer["settings"] or {}, scorer["rows"]
        plain = baseline(name, settings | {"rows": rows})
        if replace(plain, name=config.name, classes=config.classes, far=config.far) == config:
            added = known.for_families.items() if config.classes == "families" else ()
            for then in (settings, dict(item for item in settings.items() if item not in added)):
                yield {"baseline": name, "rows": rows, "settings": then, "far": config.far}


def _cut_down(now: Any, old: Any) -> Any:
    """Today's values under the old keys. No value of the stored config is used, or imported."""
    if isinstance(now, dict) and isinstance(old, dict):
        return {key: _cut_down(now[key], old[key]) for key in old if key in now}
    return now


def _gained_only_defaults(config: Config, then: Settings) -> bool:
    parents = [{}, *({"extends": name} for name in shipped() if name == config.name)]
    for parent in parents:
        with suppress(InputError):
            if load_config(parent | then) == config:
                return True
    return False


def _hash_if_untouched(source: Source, store: Store, runs: dict[str, StoredRun]) -> str | None:
    """The hash of the latest run on this source, if its files are older than that run."""
    old = next((e for e in store.index.get("data", []) if e.get("name") == source.name), None)
    made = {
        (store.folder / name).stat().st_mtime: run.data_hash
        for name, run in runs.items()
        if run.data == source.name
    }
    if not (old and made and _is_same_source(source, old)):
        return None
    roots = [Path(path) for path in (*source.source, *listed(source.test))]
    files = [file for root in roots if root.is_absolute() for file in (root, *root.rglob("*"))]
    is_untouched = all(file.stat().st_mtime <= max(made) for file in files if file.exists())
    return made[max(made)] if is_untouched else None


def _is_same_source(source: Source, old: Settings) -> bool:
    """Whether it is read as before from the same files, which may have moved."""

    def is_same_file(now: str, then: str) -> bool:
        return now == then or (Path(now).name == Path(then).name and not Path(then).exists())

    pairs = [(listed(getattr(source, key)), listed(old.get(key))) for key in ("source", "test")]
    return (
        all(
            len(now) == len(then) and all(map(is_same_file, now, then, strict=True))
            for now, then in pairs
        )
        and all(getattr(source, key) == old.get(key) for key in ("label", "normal", "balance"))
        and not source.drop
        and "-" not in source.source
    )


def _hand_over_report(folder: Path) -> None:
    """Make way for a new report. Format 1 did not note which files it wrote.

    Its page holds a copy of every table and figure, which shows those that nobody has edited. That
    cannot be known of the page and of runs.csv, so they are kept under other names.
    """
    copies: set[bytes] = set()
    for name, mark in (("report.html", PAGE_MARK), ("runs.csv", RUNS_HEADER)):
        path = folder / name
        kept = path.with_stem(f"{path.stem}-format-1")
        with suppress(FileNotFoundError):  # none was written, or another job came first
            if mark in (content := path.read_bytes()) and not kept.exists():
                copies |= set(re.findall(rb";base64,([\w+/=]+)", content))
                path.rename(kept)
    files = [file for part in ("tables", "figures") for file in folder.glob(f"{part}/*.*")]
    contents = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
    written.claim(folder, {n: c for n, c in contents.items() if base64.b64encode(c) in copies})
