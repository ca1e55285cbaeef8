"""Runs that were stored in format 1. They are read where they lie, and never rewritten.

A file of format 1 is named by a hash of its data, split, seed and config. Configs have gained
settings since, and data may be read otherwise, so those names are worked out as they were then:

- A method is today's config, cut down to the settings that a stored config has. Those that it has
  gained must be as jaxids ships them.
- Data is the same if it has the same hash, or if its files have not been written to since the runs.
"""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from jaxids.config.loading import load_config, shipped
from jaxids.config.schema import Config, Settings
from jaxids.detector import metrics
from jaxids.errors import InputError
from jaxids.studies.methods import grids
from jaxids.studies.methods.baselines import BASELINES, baseline
from jaxids.studies.methods.entries import Method
from jaxids.studies.outcome import Outcome
from jaxids.studies.protocols import Source, StudyData, listed
from jaxids.studies.report import written
from jaxids.studies.results import About, Question, StoredRun
from jaxids.studies.store import Store, by_content, file_for

HASHES = "format_1_hashes"  # in the index: each dataset's hash now -> its hash in format 1
NOT_MEASURED = ("pr_auc", "recall_at_far")  # these cannot be worked out from what was stored
PAGE_MARK = b'<section id="conclusion">'
RUNS_HEADER = b"data,method,seed,fold,tp,"


class Format1:
    """The runs of format 1 in a folder, if it has any."""

    def __init__(self, store: Store, question: Question, datasets: list[StudyData]) -> None:
        self._question = question
        self._hashes: dict[str, str] = dict(store.index.get(HASHES, {}))
        self._recipes: dict[str, list[Settings]] = {}
        self._runs: dict[str, StoredRun] = {}
        if store.index.get("format") == 1 or HASHES in store.index:
            self._runs = dict(_stored_runs(store))
        self._forms = _forms(run.config for run in self._runs.values())
        if store.index.get("format") == 1:
            _hand_over_report(store.folder)
            for dataset in datasets:
                if old_hash := _hash_if_untouched(dataset.source, store, self._runs):
                    self._hashes[dataset.hash] = old_hash

    @property
    def for_index(self) -> dict[str, Any]:
        """What the index must keep, for these runs to be found again."""
        return {HASHES: self._hashes} if self._runs else {}

    def described(self, dataset: StudyData) -> About:
        """The dataset's description, which says if it is no longer read as it was."""
        about = dataset.about()
        if self._hashes.get(dataset.hash, dataset.hash) == dataset.hash:
            return about
        note = (
            "An earlier jaxids read these files otherwise. Its runs are kept, since the files are "
            "older than they are; a new folder does them again."
        )
        return replace(about, notes=[*about.notes, note])

    def run(self, dataset: StudyData, seed: int, fold: str, method: Method) -> StoredRun | None:
        """The finished run, unless the study now asks for something that it cannot give."""
        if not self._runs or self._question.metric in NOT_MEASURED:
            return None
        if method.name not in self._recipes:
            self._recipes[method.name] = list(_as_then(method.recipe, self._forms))
        split = dataset.source.split_by
        for data_hash in (dataset.hash, self._hashes.get(dataset.hash)):
            for recipe in self._recipes[method.name]:
                run = self._runs.get(file_for("runs", (data_hash, *split), seed, fold, recipe))
                if run and run.outcome and self._has_the_classes(run.outcome, method):
                    return run
        return None

    def _has_the_classes(self, outcome: Outcome, method: Method) -> bool:
        """Baselines learnt two classes. They stand until the study itself asks for families."""
        is_asked = self._question.classes == method.recipe.classes == "families"
        return outcome.is_many_class or not is_asked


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
            yield by_content(then | {"description": old.get("description")})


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
        all(len(now) == len(then) and all(map(is_same_file, now, then)) for now, then in pairs)
        and all(getattr(source, key) == old.get(key) for key in ("label", "normal", "balance"))
        and not source.drop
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
        with suppress(FileNotFoundError):  # none was written, or another worker came first
            if mark in (content := path.read_bytes()) and not kept.exists():
                copies |= set(re.findall(rb";base64,([\w+/=]+)", content))
                path.rename(kept)
    files = [file for part in ("tables", "figures") for file in folder.glob(f"{part}/*.*")]
    contents = {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}
    written.claim(folder, {n: c for n, c in contents.items() if base64.b64encode(c) in copies})
