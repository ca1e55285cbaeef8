"""Public datasets by name: found under JAXIDS_DATA, or downloaded to the cache and checked."""

import os
from dataclasses import dataclass
from pathlib import Path

from jaxids.errors import InputError, choose


@dataclass(frozen=True)
class Dataset:
    url: str
    files: dict[str, tuple[str, str]]  # part -> (file name, SHA-256)
    credit: str
    terms: str


DATASETS = {
    "nsl-kdd": Dataset(
        url="https://raw.githubusercontent.com/jmnwong/NSL-KDD-Dataset/"
        "9d544d0eb9b87d7e2f43ff65733bdb644631d12f/",
        files={
            "train": (
                "KDDTrain+.txt",
                "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
            ),
            "test": (
                "KDDTest+.txt",
                "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
            ),
            "train-20": (
                "KDDTrain+_20Percent.txt",
                "7ea86479faab5ca2190b7f18b4982fb058ce5bf2b46e0e1017d0d9ef90f9c16e",
            ),
            "test-21": (
                "KDDTest-21.txt",
                "746993ac9e25868827cacf09eab450050a2a1056e1ce48a1ad39f5dc801d531d",
            ),
        },
        credit="Tavallaee, Bagheri, Lu and Ghorbani, 2009",
        terms="free to use with citation",
    ),
    "unsw-nb15": Dataset(
        url="https://raw.githubusercontent.com/Nir-J/ML-Projects/"
        "44bbd02b9e70f74dd915218d5eb702f125341ffc/UNSW-Network_Packet_Classification/",
        files={
            "train": (
                "UNSW_NB15_training-set.csv",
                "bec7dd5ec88dc2a0ccc7a07879d338395ed7421750f675fd0339e07dfe0648fa",
            ),
            "test": (
                "UNSW_NB15_testing-set.csv",
                "734fe6642edf758f7c94d7d9149426b49d202fe8e7bf0bef47392489c3c0a559",
            ),
        },
        credit="Moustafa and Slay, 2015",
        terms="free for academic research",
    ),
}


def is_name(source: object) -> bool:
    """Whether `source` names a dataset. A folder of the same name is written ./nsl-kdd."""
    return isinstance(source, str) and source.partition(":")[0] in DATASETS


def official_test(source: object) -> str | None:
    """The name of the test file that belongs to `source`, if that names an official pair."""
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    return f"{source}:test" if isinstance(source, str) and source in DATASETS else None


def locate(name: str) -> Path:
    """The file for a name such as "nsl-kdd" or "nsl-kdd:test", downloaded if need be."""
    title, _, part = name.partition(":")
    dataset = choose("dataset", title, DATASETS)
    file, digest = choose(f"part of {title}", part or "train", dataset.files)
    root = os.environ.get("JAXIDS_DATA")
    for path in (Path(root, title, file), Path(root, file)) if root else ():
        if path.is_file():
            return path
    return _download(title, dataset, file, digest)


class _Bar:
    """A progress bar on standard error, with the methods that pooch calls."""

    def __init__(self, title: str) -> None:
        from rich.console import Console
        from rich.progress import Progress

        self.total = 0
        self.progress = Progress(console=Console(stderr=True))
        self.task = self.progress.add_task(title)

    def update(self, size: int) -> None:
        self.progress.start()
        self.progress.update(self.task, total=self.total or None, advance=size)

    def reset(self) -> None:
        self.progress.reset(self.task)

    def close(self) -> None:
        if self.progress.live.is_started:
            self.progress.stop()


def _download(title: str, dataset: Dataset, file: str, digest: str) -> Path:
    import pooch

    cache = Path(pooch.os_cache("jaxids"), title)
    bar = _Bar(f"{file} ({dataset.credit}; {dataset.terms})")
    downloader = pooch.HTTPDownloader(progressbar=bar, timeout=20)
    logger = pooch.get_logger()
    was_disabled, logger.disabled = logger.disabled, True
    try:
        return Path(pooch.retrieve(dataset.url + file, digest, file, cache, downloader=downloader))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
        raise InputError(
            f"{file} could not be downloaded ({cause}). Get it from {dataset.url}{file} and put "
            f"it in {cache}, or in $JAXIDS_DATA/{title}"
        ) from None
    finally:
        bar.close()
        logger.disabled = was_disabled
