"""Every sh and python block of a page runs, in order, in an empty folder and with no datasets.

Python and plain `jaxids` commands run in this process, which has its libraries imported and many
of their programs compiled. Bash runs the lines between those.
"""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from markdown.extensions.toc import slugify

from jaxids.cli import app

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(<!-- not run -->\n+)?^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PLAIN_COMMAND = re.compile(r"^jaxids ([\w ./=,:-]+)(?: #.*)?$", re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for is_skipped, language, code in found if not is_skipped]


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("JAXIDS_DATA", "")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # a worker would import and compile all again
    yield
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


def run_in_shell(code, cli):
    parts = PLAIN_COMMAND.split(code.replace(" \\\n", " "))
    for number, part in enumerate(parts):
        if number % 2:
            outcome = cli(*shlex.split(part))
            assert outcome.status == 0, outcome.err
        else:
            subprocess.run(["bash", "-euo", "pipefail", "-c", part], check=True)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_examples_run(page, cli, empty_folder):
    names = {"__name__": "__main__"}  # which a page's python blocks share
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            run_in_shell(code, cli)


def test_every_command_that_is_shown_has_those_options():
    """This covers the blocks that are not run, too."""
    commands = typer.main.get_command(app).commands
    shown = [
        (page.name, *line)
        for page in PAGES
        for _, language, code in BLOCK.findall(page.read_text(encoding="utf-8"))
        if language == "sh"
        for line in re.findall(r"\bjaxids ([a-z]+)\b([^#|\n]*)", code.replace("\\\n", ""))
    ]
    unknown = [
        (page, command, option)
        for page, command, rest in shown
        for option in re.findall(r" (--[\w-]+)", rest)
        if not any(option in parameter.opts for parameter in commands[command].params)
    ]
    assert shown and unknown == []


def anchors(page):
    text = page.read_text(encoding="utf-8")
    prose = re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    names = re.findall(r"^::: (.+)", prose, re.MULTILINE)
    return {"", *names, *(slugify(heading, "-") for heading in headings)}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def is_there(file, anchor):
        target = page.parent / file if file else page
        return target.exists() and anchor in anchors(target)

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not is_there(*link)] == []


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
    committed = {page.name: page.read_text(encoding="utf-8") for page in script["FOLDER"].iterdir()}
    assert committed == script["pages"](), "run python scripts/reference.py"
