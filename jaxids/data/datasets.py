"""Public datasets by name: found under JAXIDS_DATA, or else downloaded if they have a mirror."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from jaxids.data.formats.streams import COMPRESSED
from jaxids.errors import InputError, choose

MOST_DEPTH = 5  # folders below JAXIDS_DATA, as archives unpack into folders of their own


@dataclass(frozen=True)
class Mirrored:
    """A dataset with an official pair of files, which can be downloaded."""

    url: str
    files: dict[str, tuple[str, str]]  # part -> (file name, SHA-256)
    credit: str
    terms: str


@dataclass(frozen=True)
class Published:
    """A dataset that its users fetch from its makers, and that has no official test file."""

    page: str
    files: dict[str, list[str]]  # part -> file names; the name alone means the first part
    credit: str


def _netflow(file: str, credit: str) -> Published:
    page = "https://staff.itee.uq.edu.au/marius/NIDS_datasets/"
    return Published(page, {"all": [f"{file}.csv"]}, credit)


_CIC_DAYS = {
    day: [f"{stem}.pcap_ISCX.csv" for stem in stems]
    for day, stems in {
        "monday": ["Monday-WorkingHours"],
        "tuesday": ["Tuesday-WorkingHours"],
        "wednesday": ["Wednesday-workingHours"],
        "thursday": [
            "Thursday-WorkingHours-Morning-WebAttacks",
            "Thursday-WorkingHours-Afternoon-Infilteration",
        ],
        "friday": [
            "Friday-WorkingHours-Morning",
            "Friday-WorkingHours-Afternoon-PortScan",
            "Friday-WorkingHours-Afternoon-DDos",
        ],
    }.items()
}
_NETFLOW_1 = "Sarhan, Layeghy, Moustafa and Portmann, 2020"
_NETFLOW_2 = "Sarhan, Layeghy and Portmann, 2022"
_NETFLOW_3 = "Luay et al., 2025"

DATASETS: dict[str, Mirrored | Published] = {
    "nsl-kdd": Mirrored(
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
    "unsw-nb15": Mirrored(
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
    "cic-ids2017": Published(
        "https://www.unb.ca/cic/datasets/ids-2017.html",
        {"all": [file for files in _CIC_DAYS.values() for file in files]} | _CIC_DAYS,
        "Sharafaldin, Lashkari and Ghorbani, 2018",
    ),
    "ton-iot": Published(
        "https://research.unsw.edu.au/projects/toniot-datasets",
        {
            "train-test": ["train_test_network.csv"],
            "all": [f"Network_dataset_{number}.csv" for number in range(1, 24)],
        },
        "Moustafa, 2021",
    ),
    "nf-unsw-nb15": _netflow("NF-UNSW-NB15", _NETFLOW_1),
    "nf-unsw-nb15-v2": _netflow("NF-UNSW-NB15-v2", _NETFLOW_2),
    "nf-unsw-nb15-v3": _netflow("NF-UNSW-NB15-v3", _NETFLOW_3),
    "nf-ton-iot": _netflow("NF-ToN-IoT", _NETFLOW_1),
    "nf-ton-iot-v2": _netflow("NF-ToN-IoT-v2", _NETFLOW_2),
    "nf-ton-iot-v3": _netflow("NF-ToN-IoT-v3", _NETFLOW_3),
    "nf-bot-iot": _netflow("NF-BoT-IoT", _NETFLOW_1),
    "nf-bot-iot-v2": _netflow("NF-BoT-IoT-v2", _NETFLOW_2),
    "nf-bot-iot-v3": _netflow("NF-BoT-IoT-v3", _NETFLOW_3),
    "nf-cse-cic-ids2018": _netflow("NF-CSE-CIC-IDS2018", _NETFLOW_1),
    "nf-cse-cic-ids2018-v2": _netflow("NF-CSE-CIC-IDS2018-v2", _NETFLOW_2),
    "nf-cse-cic-ids2018-v3": _netflow("NF-CICIDS2018-v3", _NETFLOW_3),
    "nf-uq-nids": _netflow("NF-UQ-NIDS", _NETFLOW_1),
    "nf-uq-nids-v2": _netflow("NF-UQ-NIDS-v2", _NETFLOW_2),
}
"""The public datasets that `read` takes by name. A part follows a colon, as in "nsl-kdd:test"."""


def is_name(source: object, folder: Path = Path()) -> bool:
    """Whether `source` names a dataset, and not a path in `folder`.

    A path hides any name but an official pair's. A folder called nsl-kdd is written ./nsl-kdd.
    """
    if not isinstance(source, str):
        return False
    dataset = DATASETS.get(source.partition(":")[0])
    return isinstance(dataset, Mirrored) or (dataset is not None and not (folder / source).exists())


def official_test(source: object) -> str | None:
    """The name of the test set that a dataset's makers published beside its training set.

    Args:
        source: Whatever `read` takes.

    Returns:
        A name for `read`, or None unless `source` names a dataset that has such a test set.

    Example:
        >>> jaxids.data.official_test("nsl-kdd")
        'nsl-kdd:test'
    """
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    is_pair = isinstance(source, str) and isinstance(DATASETS.get(source), Mirrored)
    return f"{source}:test" if is_pair else None


def files_of(name: str) -> list[Path]:
    """The files for a name such as "nsl-kdd:test" or "cic-ids2017", downloaded if need be."""
    title, _, part = name.partition(":")
    dataset = choose("dataset", title, DATASETS)
    part = part or next(iter(dataset.files))
    if isinstance(dataset, Published):
        return _found(title, dataset, choose(f"part of {title}", part, dataset.files))
    file, digest = choose(f"part of {title}", part, dataset.files)
    root = os.environ.get("JAXIDS_DATA")
    for path in (Path(root, title, file), Path(root, file)) if root else ():
        if path.is_file():
            return [path]
    return [_download(title, dataset, file, digest)]


def _found(title: str, dataset: Published, files: list[str]) -> list[Path]:
    """The files, all from one folder. $JAXIDS_DATA/`title` is searched before the rest."""
    if not (root := os.environ.get("JAXIDS_DATA")):
        raise InputError(
            f"{title} is read from under the folder JAXIDS_DATA, which is not set. Get "
            f"{_listed(files)} from {dataset.page}, and unpack it there"
        )
    for top in (Path(root, title), Path(root)):
        folders = _folders_with(files, top)
        whole = [found for found in folders if len(found) == len(files)]
        if len(whole) == 1:
            return [whole[0][file] for file in files]
        if whole:
            raise InputError(
                f"{title} is in {len(whole)} places, which may differ: "
                f"{' and '.join(str(found[files[0]].parent) for found in whole)}. Give the path "
                f"of one, or keep just that one in {Path(root, title)}"
            )
    nearest = max(folders, key=len, default={})
    raise InputError(
        f"{title} needs {_listed([file for file in files if file not in nearest])}. Get it from "
        f"{dataset.page}, and unpack it anywhere under JAXIDS_DATA, which is {root}. If you have "
        "renamed it, give its path instead"
    )


def _folders_with(files: list[str], top: Path) -> list[dict[str, Path]]:
    """What each folder under `top` has of these files, in any case and compressed or not.

    Hidden folders, such as the trash, are passed over.
    """
    wanted = {file.lower(): file for file in files}
    folders: dict[Path, dict[str, Path]] = defaultdict(dict)
    for depth in range(MOST_DEPTH + 1):  # unlike `rglob`, this follows links
        for path in sorted(top.glob("[!.]*/" * depth + "*.[cC][sS][vV]*")):
            file = wanted.get(re.sub(rf"\.{COMPRESSED}$", "", path.name.lower()))
            if file and path.is_file():
                folders[path.parent.resolve()].setdefault(file, path)
    return list(folders.values())


def _listed(files: list[str]) -> str:
    return files[0] if len(files) == 1 else f"{files[0]} and {len(files) - 1} more"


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


def _download(title: str, dataset: Mirrored, file: str, digest: str) -> Path:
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
