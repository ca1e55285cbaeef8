"""Arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxids.errors import InputError

Data = Annotated[
    list[str],
    Argument(
        metavar="DATA",
        help="Files or folders of flows, a dataset from `jaxids list`, or - for standard input.",
    ),
]
DetectorFolder = Annotated[
    Path, Argument(metavar="DETECTOR", help="The folder that `jaxids train` saved a detector to.")
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder to save the detector to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that already exist.")]
ConfigName = Annotated[
    str,
    Option(
        "--config",
        metavar="NAME|FILE",
        help="Which detector to train, and how: a config from `jaxids list`, or a TOML file.",
    ),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting of the config, such as model.hidden=21. May be repeated.",
    ),
]
Label = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column of labels, where that is not evident."),
]
Normal = Annotated[
    str | None,
    Option(metavar="VALUE", help="The label of normal traffic, or several joined by commas."),
]
AllNormal = Annotated[
    bool, Option("--all-normal", help="Take every flow as normal traffic, so no labels are needed.")
]
Far = Annotated[
    float | None,
    Option(
        metavar="RATE",
        help="The false-alarm rate to set the threshold for: the share of normal flows that may "
        "raise an alert, such as 0.01.",
    ),
]
Allow = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Traffic that is expected and is no incident, one rule a line, such as "
        "`port-scan from 10.0.0.9`.",
    ),
]
Zone = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The time zone of times that name none, such as Europe/Prague. By default UTC.",
    ),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Decides every random draw.")]
Workers = Annotated[
    int | None,
    Option(
        min=1, metavar="N", help="The most processes to use. By default one for each core or GPU."
    ),
]
Cluster = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Work on your Dask (tcp://HOST:PORT) or Ray (ray://HOST:PORT) cluster.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report here.")]


def parse_share(text: str) -> tuple[int, int]:
    """The K and N of --share."""
    numbers = re.fullmatch(r"(\d+)/(\d+)", text)
    if not (numbers and 1 <= int(numbers[1]) <= int(numbers[2])):
        raise InputError(f"--share takes K/N with K from 1 to N, such as 2/8; got {text!r}")
    return int(numbers[1]), int(numbers[2])
