"""What passes to and from a worker: a call, and its result or exception, with its warnings.

Everything travels as bytes that we pickle ourselves, so that what cannot be sent is an error of that one call.
"""

import io
import marshal
import os
import pickle
import secrets
import sys
import threading
import traceback
import warnings
from contextlib import ExitStack, suppress
from types import CodeType
from typing import Any, NamedTuple

from xrmcmc.numerics.compiled import notice_given
from xrmcmc.numerics.threads import set_threads
from xrmcmc.sampling.workers.blas import one_blas_thread

KEPT = 2  # The shared objects that a worker remembers.
_IMPORT = secrets.token_hex(8)  # Process numbers repeat on other machines.
_kept: dict[str, Any] = {}
_turn = threading.Lock()  # A dask worker has threads, and a user's functions may not be safe on them.


def pickled(value: Any, shared: "Shared | None" = None) -> bytes:
    """Functions and classes that no module offers, such as lambdas and those of a notebook, are sent whole.

    Wherever the value holds the shared object, only a token stands for that.
    """
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> str | None:
            return shared.token if shared and part is shared.value else None

        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, CodeType):  # cloudpickle drops the file's name, which tracebacks need.
                return marshal.loads, (marshal.dumps(part),)
            return super().reducer_override(part)

    try:
        Pickler(message := io.BytesIO()).dump(value)
        return message.getvalue()
    except Exception as error:  # An object's own methods decide what is raised.
        raise TypeError(
            f"The model cannot be sent to a worker: {error}. Its functions use something that exists in this process "
            "alone, such as an open file or a lock. Make that inside the function, or leave out workers=."
        ) from error


def _unpickled(message: bytes) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, token: str) -> Any:
            return _kept[token]

    try:
        return Unpickler(io.BytesIO(message)).load()
    except (ImportError, AttributeError) as error:
        error.add_note("A worker could not load the model. It must be able to import the modules that the model uses.")
        raise


class Shared:
    """An object that many calls use. A worker is sent it once, and keeps it with its compiled code."""

    def __init__(self, value: Any) -> None:
        self.value, self.token, self.message = value, secrets.token_hex(16), pickled(value)


class WorkerDiedError(RuntimeError):
    """One call has ended several workers in a row."""

    def __str__(self) -> str:
        return (
            "A worker process died, and so did the one that took over its work. A function of the model may crash "
            "Python or run out of memory. Use fewer workers, or leave out workers= to look for the fault."
        )


class WorkerTraceback(Exception):
    """The cause of an exception that was raised in a worker. Its text is the traceback there."""


class Raised:
    """An exception in a form that survives the journey, whatever its class makes of pickling."""

    def __init__(self, error: BaseException) -> None:
        self._traceback = "".join(traceback.format_exception(error))
        plain = RuntimeError(f"{type(error).__name__}: {error}")
        for form in (error, _Rebuilt(error), plain):
            with suppress(Exception):
                self._message = pickled(form)
                if str(pickle.loads(self._message)) == str(error):
                    break

    def exception(self) -> BaseException:
        error = pickle.loads(self._message)
        error.__cause__ = WorkerTraceback(f"\n{self._traceback}")
        return error


class _Rebuilt:
    """Pickles an exception without calling its `__init__`, which may take other arguments than its `args`."""

    def __init__(self, error: BaseException) -> None:
        self._error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (type(self._error), self._error.args), vars(self._error)


def _blank(kind: type[BaseException], arguments: tuple[Any, ...]) -> BaseException:
    return kind.__new__(kind, *arguments)


class Reply(NamedTuple):
    value: Any
    raised: Raised | None
    warned: list[tuple[str, type[Warning], str, int]]
    is_notice_given: bool  # That of compiling.

    def result(self, given: set[Any]) -> Any:
        """Act as the call would have here, but repeat no warning that is among those `given`."""
        if self.is_notice_given:
            notice_given.set()
        for warning in self.warned:
            if warning not in given:
                given.add(warning)
                warnings.warn_explicit(*warning)
        if self.raised:
            raise self.raised.exception()
        return self.value


def this_process() -> str:
    return f"{_IMPORT} {os.getpid()}"


def serve(call: bytes, token: str | None, shared: bytes | None, threads: int, caller: str) -> bytes | None:
    """Make a call in a worker, and return its pickled `Reply`. None asks for the shared object."""
    with _turn, one_blas_thread, ExitStack() as settings:
        caught = None
        if caller != this_process():  # A dask worker may be a thread of the caller, whose settings these would upset.
            settings.enter_context(set_threads(threads))
            caught = settings.enter_context(warnings.catch_warnings(record=True, action="default"))
        if token and token not in _kept and shared is None:
            return None
        value, raised = None, None
        try:
            if token:
                _kept[token] = _unpickled(shared) if shared and token not in _kept else _kept.pop(token)
                for old in list(_kept)[:-KEPT]:
                    del _kept[old]
            function, arguments = _unpickled(call)
            value = function(*arguments)
        except BaseException as error:
            raised = Raised(error)
        for stream in (sys.stdout, sys.stderr):  # Workers end by being killed.
            with suppress(AttributeError, OSError, ValueError):
                stream.flush()
        warned = [(str(w.message), w.category, w.filename, w.lineno) for w in caught or ()]
        return pickled(Reply(value, raised, warned, notice_given.is_set()))
