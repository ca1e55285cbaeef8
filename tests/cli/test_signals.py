import os
import pty
import signal
import subprocess
import sys
import time

import pytest

from jaxids.cli.signals import interruptible, uninterrupted

JAXIDS = [sys.executable, "-m", "jaxids"]


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda s: s.name)
def ending(request):
    earlier = signal.signal(request.param, lambda *_: None)
    yield request.param
    signal.signal(request.param, earlier)


def test_a_signal_interrupts_once_though_it_comes_twice(ending):
    with interruptible():
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(ending)
        signal.raise_signal(ending)


def test_an_ignored_signal_stays_ignored(ending):
    signal.signal(ending, signal.SIG_IGN)
    with interruptible():
        assert signal.getsignal(ending) == signal.SIG_IGN


def test_an_uninterrupted_block_is_finished_first(ending):
    done = []
    with interruptible(), pytest.raises(KeyboardInterrupt), uninterrupted():
        signal.raise_signal(ending)
        done.append(True)
    assert done


def test_work_is_saved_after_the_terminal_has_gone(tmp_path):
    program = """if True:
        import signal, sys, time
        from jaxids.cli.signals import interruptible
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        with interruptible():
            try:
                print("ready", flush=True)
                time.sleep(60)
            except KeyboardInterrupt:
                print("saving", flush=True)
                open(sys.argv[1], "w").close()
    """
    screen, terminal = pty.openpty()
    with subprocess.Popen([sys.executable, "-c", program, tmp_path / "a"], stdout=terminal) as run:
        os.close(terminal)
        os.read(screen, 100)
        time.sleep(0.1)
        os.close(screen)
        run.send_signal(signal.SIGHUP)
    assert run.returncode == 0 and (tmp_path / "a").exists()


def test_a_closed_or_unread_output_gives_no_traceback():
    closed = subprocess.run(["sh", "-c", '"$@" --version >&-', "sh", *JAXIDS], capture_output=True)
    reader, writer = os.pipe()
    os.close(reader)
    unread = subprocess.run([*JAXIDS, "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (unread.returncode, unread.stderr) == (0, b"")
