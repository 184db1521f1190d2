"""Ctrl-C as a request to stop, so that it never lands in the middle of the sampler's own work."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

ADAPTOR_FILENAME = "<xrmcmc adaptor>"  # The frame from which every function of the user is called.


@contextmanager
def stopping_on_interrupt(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` on Ctrl-C. A user's function is still interrupted, as it may be slow."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        stop()
        while frame is not None and (frame := frame.f_back) is not None:
            if frame.f_code.co_filename == ADAPTOR_FILENAME:
                raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
