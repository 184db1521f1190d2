"""What every step provides."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from xrmcmc.errors import require_choice
from xrmcmc.models.functions import UserFunction
from xrmcmc.models.model import Model
from xrmcmc.models.parameters import Placed

if TYPE_CHECKING:
    from xrmcmc.numerics.compiled import Kernel
    from xrmcmc.sampling.chain import Runner


class Step:
    """An update of some parameters. It holds settings only; each chain builds its own state from it."""

    statistics: ClassVar[tuple[str, ...]] = ()  # Fields of the state that the run records.
    needs_density: ClassVar[bool] = True

    def __init__(self, names: str | Sequence[str]) -> None:
        self.names = (names,) if isinstance(names, str) else tuple(names)
        if not self.names or len(set(self.names)) != len(self.names):
            raise ValueError(f"{type(self).__name__} takes a name or a list of distinct names, not {names!r}.")

    def __repr__(self) -> str:
        options = [f"{name}={value}" for name, value in self.options().items()]
        return f"{type(self).__name__}({', '.join([repr(list(self.names)), *options])})"

    def options(self) -> dict[str, Any]:
        """The settings that differ from the defaults; a function's name stands for it."""
        return {}

    @property
    def is_declared(self) -> bool:
        """Whether it works on declared values, and so may start on a bound."""
        return False

    def targets(self, model: Model) -> list[Placed]:
        for name in self.names:
            require_choice(f"parameter in {type(self).__name__}:", name, model.parameters)
        return [model.parameters[name] for name in self.names]

    def plan(self, model: Model) -> list["Step"]:
        """The steps that do this one's work on the model, or an error if it cannot."""
        return [self]

    def function(self, model: Model) -> UserFunction | None:
        """The user's conditional or proposal."""
        return None

    def build(self, runner: "Runner", size: int) -> tuple["Kernel", Any]:
        """The kernel, and one chain's state for `size` free coordinates."""
        raise NotImplementedError

    def adapt(self, state: Any, windows: Sequence[int]) -> None:
        """Learn from the warm-up window just closed, if any, and prepare for those of these lengths."""


def random_function(model: Model, role: str, function: Callable[..., Any]) -> UserFunction:
    """A function of a generator and named arguments, kept on the model with its compiled form."""
    key = (role, id(function))  # The entry keeps the function alive, so its id is never reused.
    if key not in model.cache:
        model.cache[key] = UserFunction(role, function, model.parameters, model.data, takes_rng=True)
    return model.cache[key]


def name_of(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)
