"""The package's warning, and the wording that its errors share."""

import inspect
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Any, TypeVar

Result = TypeVar("Result")

_PACKAGE = os.path.dirname(__file__) + os.sep
_held: ContextVar[list[tuple[object, str]] | None] = ContextVar("held_warnings", default=None)


class MCMCWarning(UserWarning):
    """The category of every warning of this package: something about the draws that bears on a result.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=MCMCWarning):
    ...     warn("The chains are short.")
    Traceback (most recent call last):
    xrmcmc.errors.MCMCWarning: The chains are short.
    """


def warn(message: str, *, kind: object = None) -> None:
    """Warn at the first caller outside this package. Warnings from one line are alike, unless `kind` differs."""
    frame, level = inspect.currentframe(), 1
    if (held := _held.get()) is not None:
        assert frame is not None and frame.f_back is not None
        held.append(((frame.f_back.f_code, frame.f_back.f_lineno, kind), message))
        return
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MCMCWarning, stacklevel=level)


@contextmanager
def holding_warnings() -> Iterator[list[tuple[object, str]]]:
    """Collect the kind and the message of each of our warnings, in place of giving it."""
    held: list[tuple[object, str]] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def for_each_variant(function: Callable[[Any], Result], variants: Mapping[Any, Any]) -> dict[Any, Result]:
    """Call a function on each variant. An error names its variant, and warnings of one kind become one."""
    results, kinds = {}, defaultdict(list)
    for name, variant in variants.items():
        try:
            with holding_warnings() as held:
                results[name] = function(variant)
        except ValueError as error:
            if type(error) is ValueError and len(error.args) == 1:
                error.args = (f"In {name!r}: {error}",)
            raise
        for kind, message in held:
            kinds[kind].append((name, message))
    for kind, ((name, message), *others) in kinds.items():
        likewise = f" Likewise in {first_few(repr(other) for other, _ in others)}." if others else ""
        warn(f"In {name!r}: {message}{likewise}", kind=kind)
    return results


def count(number: int, noun: str) -> str:
    """A number of things.

    >>> count(1, "draw"), count(1000, "draw")
    ('1 draw', '1,000 draws')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Iterable[object], total: int | None = None, *, shown: int = 4) -> str:
    """List the first names and count the rest.

    >>> first_few("abcdef")
    'a, b, c, d and 2 more'
    """
    if total is None:
        names = list(names)
        total = len(names)
    listed = ", ".join(str(name) for name in islice(names, shown))
    return f"{listed} and {total - shown:,} more" if total > shown else listed


def require_choice(what: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices."""
    if value not in list(choices):
        offered = first_few(map(repr, choices), shown=12) or "nothing"
        raise ValueError(f"Unknown {what} {value!r}. Choose from {offered}.")


def require_probability(what: str, value: object) -> float:
    """Refuse anything but a number strictly between 0 and 1."""
    try:
        number = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        number = float("nan")
    if not 0 < number < 1:
        raise ValueError(f"{what} must be a number between 0 and 1, such as 0.95, not {value!r}.")
    return number


def require_count(what: str, value: object, *, least: int = 1) -> int:
    """Refuse anything but a whole number of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value.__index__() < least:
        raise ValueError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(value.__index__())
