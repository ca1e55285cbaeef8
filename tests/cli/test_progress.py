import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

import jaxids
from jaxids.cli.progress import watching

HIDE_CURSOR, SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"
TERMINAL_VARIABLES = {"FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"}


@pytest.fixture(autouse=True)
def nothing_forced(monkeypatch):
    for name in TERMINAL_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("is_dumb_terminal", [False, True])
def test_a_log_gets_four_lines_each_time_that_a_stage_runs(is_dumb_terminal, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_dumb_terminal)
    with watching() as display:
        for done in [*range(1, 101)] * 2:
            display.count("trees", done, 100)
    expected = [f"trees: step {done} of 100" for done in (25, 50, 75, 100)]
    assert capsys.readouterr().err.splitlines() == expected * 2


def test_train_as_a_user_runs_it_shows_bars_and_gives_the_cursor_back(users_environment, tmp_path):
    jaxids.simulate(1500).to_csv(tmp_path / "flows.csv", index=False)
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "jaxids", "train", "flows.csv", "--out", "ids"],
        cwd=tmp_path,
        env=users_environment | {"TERM": "xterm"},
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # which is how Linux ends a terminal's output
            while part := os.read(screen, 1 << 16):
                shown += part
        printed = process.stdout.read().decode()
    os.close(screen)
    bars, _, after = shown.decode().partition(HIDE_CURSOR)[2].partition(SHOW_CURSOR)
    assert process.returncode == 0 and "trees: step" in bars and "saved the detector" in after
    assert printed.startswith("Trained default") and "\x1b" not in printed
    assert jaxids.load(tmp_path / "ids").evaluate(jaxids.simulate(1500, 1))["accuracy"] > 0.95
