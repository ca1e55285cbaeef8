"""Putting off Ctrl-C until a moment at which nothing is lost by it."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

# A program may handle the other two by raising KeyboardInterrupt as well.
STOP_SIGNALS = [number for number in signal.Signals if number.name[3:] in ("INT", "TERM", "HUP")]


@contextmanager
def holding_ctrl_c(raises: bool = False) -> Iterator[threading.Event]:
    """Inside, the first Ctrl-C only sets the event. A second raises KeyboardInterrupt as usual.

    With `raises` so does the first, and the event tells of one that the code inside has caught.
    """
    pressed = threading.Event()

    def hold(handler: Callable, *arguments: object) -> None:
        try:
            handler(*arguments)
        except KeyboardInterrupt:
            is_second = pressed.is_set()
            pressed.set()
            if is_second or raises:
                raise

    with ExitStack() as on_exit:
        if threading.current_thread() is threading.main_thread():  # no other gets signals
            for number in STOP_SIGNALS:
                if callable(handler := signal.getsignal(number)):
                    on_exit.callback(signal.signal, number, handler)
                    signal.signal(number, partial(hold, handler))
        yield pressed


@contextmanager
def stopping_at_ctrl_c() -> Iterator[None]:
    """Ctrl-C raises KeyboardInterrupt, even where a fit inside catches it and returns half done."""
    with holding_ctrl_c(raises=True) as pressed:
        yield
    if pressed.is_set():
        raise KeyboardInterrupt
