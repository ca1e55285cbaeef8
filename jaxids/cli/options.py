"""Arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxids.errors import InputError

Data = Annotated[
    list[str], Argument(metavar="DATA...", help="Files, folders or a dataset name; - is stdin.")
]
DetectorFolder = Annotated[Path, Argument(metavar="DETECTOR", help="A saved detector's folder.")]
Out = Annotated[Path, Option(metavar="DIR", help="The folder to save to.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is already there.")]
ConfigName = Annotated[
    str,
    Option("--config", metavar="NAME|FILE", help="A config from `jaxids list`, or a TOML file."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, such as model.hidden=21."),
]
Label = Annotated[str | None, Option(metavar="COLUMN", help="The column that holds the labels.")]
Normal = Annotated[str | None, Option(metavar="VALUE", help="The label of normal traffic.")]
AllNormal = Annotated[bool, Option("--all-normal", help="Take every row as normal traffic.")]
Far = Annotated[
    float | None,
    Option(metavar="RATE", help="The false-alarm rate to set the threshold for, such as 0.01."),
]
Allow = Annotated[
    Path | None, Option(metavar="FILE", help="Hosts, networks, ports and kinds that are expected.")
]
Zone = Annotated[
    str | None,
    Option(metavar="NAME", help="The zone of times that name none, such as Europe/Prague."),
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="Decides every random draw.")]
Workers = Annotated[
    int | None,
    Option(min=1, metavar="N", help="The most processes; by default one for each core or card."),
]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on your Dask (tcp://HOST:PORT) or Ray (ray://) cluster."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report here.")]


def parse_share(text: str) -> tuple[int, int]:
    numbers = re.fullmatch(r"(\d+)/(\d+)", text)
    if not (numbers and 1 <= int(numbers[1]) <= int(numbers[2])):
        raise InputError(f"--share takes K/N with K from 1 to N, such as 2/8; got {text!r}")
    return int(numbers[1]), int(numbers[2])
