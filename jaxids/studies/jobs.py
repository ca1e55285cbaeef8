"""The runs that a study asks for, each with the name of the file that stores it."""

import hashlib
import inspect
import itertools
from pathlib import Path
from typing import NamedTuple

import msgspec

from jaxids.config.components import by_content
from jaxids.config.imports import object_at
from jaxids.config.schema import Config
from jaxids.studies.methods.entries import Method
from jaxids.studies.plan import Study, check_runs
from jaxids.studies.protocols import StudyData
from jaxids.studies.store import file_for

LIBRARIES = ("sklearn.", "lightgbm:")  # their classifiers go by name, as the rest of a library does


class Job(NamedTuple):
    dataset: StudyData
    seed: int
    fold: str
    method: Method
    file: str


def jobs_of(study: Study, datasets: list[StudyData]) -> list[Job]:
    """Seed by seed, so that equal stretches of the list are equal work."""
    check_runs(study.seeds * len(study.methods) * sum(len(dataset.folds) for dataset in datasets))
    causes = {method.name: _causes(method.recipe) for method in study.methods}
    jobs = []
    for seed, dataset in itertools.product(range(study.seeds), datasets):
        for fold, method in itertools.product(dataset.folds, study.methods):
            data = dataset.hash_for(method.recipe), *dataset.source.split_by
            file = file_for("runs", data, seed, fold, causes[method.name], study.question.at_far)
            jobs.append(Job(dataset, seed, fold, method, file))
    return jobs


def _causes(config: Config) -> dict:
    """What a config does, whatever it is called."""
    unnamed = msgspec.structs.replace(config, name="", description="")
    causes, scorer = by_content(msgspec.to_builtins(unnamed)), config.scorer or {}
    if scorer.get("name") in ("classifier", "outliers") and not scorer["estimator"].startswith(
        LIBRARIES
    ):
        causes["classifier"] = _hash_of_module(object_at(scorer["estimator"]))
    return causes


def _hash_of_module(member: object) -> str:
    file = getattr(inspect.getmodule(member), "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if file else ""
