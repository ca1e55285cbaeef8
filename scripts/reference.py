"""Write docs/reference/ from the docstrings and the commands' help.

    python scripts/reference.py

A page of names has a table of summaries, which reads as a plain file. Under it is a `:::` line for
each name, which mkdocstrings expands into the whole docstring when the site is built.
"""

import importlib
import inspect
import re
from pathlib import Path
from typing import Any

import griffe
import typer

from jaxids.cli import app

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs" / "reference"
NOTICE = "<!-- Written by scripts/reference.py. Edit the source, and run that. -->"
# Each page's module, and what it offers beyond its `__all__`.
MODULES = {
    "jaxids": [],
    "jaxids.data": [f"splits.{f}" for f in ("holdout", "folds", "by_time", "leave_family_out")],
    "jaxids.behaviour": [],
    "jaxids.alerts.incidents": [],
    "jaxids.scorers": [],
    "jaxids.models": [],
    "jaxids.optimizers": ["invariants.check"],
    "jaxids.problems": [],
    "jaxids.selection": [],
    "jaxids.studies": ["results.Comparison"],
    "jaxids.core": ["settings.checked"],
}


class ExampleSections(griffe.Extension):
    """For mkdocs.yml: mkdocstrings shows `>>>` lines as code only under the plural heading."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")


def pages() -> dict[str, str]:
    """The text of every page, by its file's name."""
    package = griffe.load("jaxids", search_paths=[ROOT])
    homes: dict[str, str] = {}
    written = {f"{name}.md": module_page(package, name, homes) for name in MODULES}
    return written | {"commands.md": commands_page()}


def module_page(package: Any, name: str, homes: dict[str, str]) -> str:
    """`homes` has the link to each object that is on a page already, and gains this page's."""
    module = importlib.import_module(name)
    rows, directives = [], []
    for member in [*sorted(module.__all__, key=str.lower), *MODULES[name]]:
        path = f"{name}.{member}"
        found = package[path.removeprefix("jaxids.")]
        if found.is_module:
            if inspect.ismodule(getattr(module, member)):
                continue
            found = found[member]  # a function that has the name of its file, such as `whale`
        if found.canonical_path not in homes:
            homes[found.canonical_path] = f"{name}.md#{found.path}"
            directives.append(f"::: {found.path}")
        link = homes[found.canonical_path].removeprefix(f"{name}.md")
        rows.append((f"[`{member}`]({link})", summary(found.docstring and found.docstring.value)))
    hint = f"`help({name}.NAME)` and the built site give each one's arguments, result and example."
    head = [NOTICE, f"# {name}", summary(module.__doc__), hint]
    if name == "jaxids":
        others = ", ".join(f"[{other}]({other}.md)" for other in MODULES if other != name)
        head.append(f"Its modules have pages of their own: {others}.")
    return "\n\n".join([*head, table(("name", "summary"), rows), *directives]) + "\n"


def commands_page() -> str:
    commands = typer.main.get_command(app).commands
    rows = [(f"[`{name}`](#jaxids-{name})", summary(each.help)) for name, each in commands.items()]
    hint = "`jaxids COMMAND --help` prints the same, and `jaxids --version` the version."
    parts = [NOTICE, "# Commands", hint, table(("command", "purpose"), rows)]
    for name, command in commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        usage = " ".join([*(argument.metavar for argument in arguments), "[OPTIONS]"])
        rows = [parameter_row(parameter) for parameter in command.params if not parameter.hidden]
        parts += [
            f"## jaxids {name}",
            f"```text\njaxids {name} {usage}\n```",
            inspect.cleandoc(command.help).replace("\b\n", ""),
            table(("argument or option", "default", "meaning"), rows),
        ]
    return "\n\n".join(parts) + "\n"


def parameter_row(parameter: Any) -> tuple[str, str, str]:
    words = parameter.opts if parameter.param_type_name == "option" else []
    written = " ".join([*words, parameter.metavar or ""]).strip()
    if parameter.required:
        default = "required"
    elif parameter.default is None or parameter.default is False:
        default = ""
    else:
        default = f"`{parameter.default}`"
    # A bar inside code can be escaped for GitHub or for mkdocs, but not for both.
    return f"`{written.replace('|', '` or `')}`", default, parameter.help or ""


def summary(docstring: str | None) -> str:
    """Its first paragraph, on one line."""
    return " ".join((docstring or "").strip().split("\n\n")[0].split())


def table(header: tuple[str, ...], rows: list[Any]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = [[re.sub(r"[|<]", lambda mark: f"&#{ord(mark[0])};", c) for c in row] for row in lines]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file, text in pages().items():
        (FOLDER / file).write_text(text, encoding="utf-8")
