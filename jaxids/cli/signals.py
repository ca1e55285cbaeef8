"""SIGTERM and SIGHUP end a command as Ctrl-C does: by raising KeyboardInterrupt."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from jaxids.cli.output import silence_lost_terminal

INTERRUPTED = 130  # the exit status of a command that Ctrl-C ended
_ENDINGS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
# `timeout` and a closing terminal signal twice at once, and the repeat must not cut the clean-up.
_REPEAT_SECONDS = 1.0


class _Interrupter:
    """The signal handler. While it is held, it puts the first interruption off."""

    def __init__(self) -> None:
        self.last_signal = -math.inf
        self.is_held = self.is_pending = False

    def __call__(self, *_: object) -> None:
        silence_lost_terminal()
        if time.monotonic() - self.last_signal < _REPEAT_SECONDS:
            return
        self.last_signal = time.monotonic()
        if self.is_held and not self.is_pending:
            self.is_pending = True
        else:
            raise KeyboardInterrupt


_interrupter = _Interrupter()


@contextmanager
def interruptible() -> Iterator[None]:
    """Handle the signals in this block. One that is ignored, as under nohup, stays ignored."""
    heeded = [number for number in _ENDINGS if signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, _interrupter) for number in heeded}
    _interrupter.last_signal = -math.inf
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Finish this block before a signal ends the command, unless a second one insists."""
    _interrupter.is_held = True
    try:
        yield
    finally:
        was_signalled = _interrupter.is_pending
        _interrupter.is_held = _interrupter.is_pending = False
    if was_signalled:
        raise KeyboardInterrupt
