"""`jaxids list`."""

from jaxids.cli import options
from jaxids.cli.output import print_json, print_table


def catalogue(as_json: options.Json = False) -> None:
    """List the datasets, configs, studies and components.

    The components are the models, optimizers, feature selectors and scorers that a config can name.
    Each is shown with its settings.
    """
    import inspect

    from jaxids.config.components import KINDS, table
    from jaxids.config.loading import read_toml, shipped
    from jaxids.data import DATASETS
    from jaxids.studies.plan import shipped_studies

    sections = {
        "datasets": {name: dataset.credit for name, dataset in DATASETS.items()},
        "configs": {name: read_toml(path)["description"] for name, path in shipped().items()},
        "studies": {name: read_toml(path)["title"] for name, path in shipped_studies().items()},
    }
    for kind in KINDS:
        settings = {name: inspect.signature(make).parameters for name, make in table(kind).items()}
        sections[f"{kind}s"] = {name: ", ".join(keys) for name, keys in settings.items()}
    if as_json:
        return print_json(sections)
    for title, entries in sections.items():
        heading = "SETTINGS" if title.removesuffix("s") in KINDS else ""
        print_table((title.upper(), heading), entries.items(), text=2)
