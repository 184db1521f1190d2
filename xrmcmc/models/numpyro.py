"""A NumPyro model as a target."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np
import pandas as pd
import xarray as xr
from jax import numpy as jnp
from numpy.typing import ArrayLike
from numpyro import handlers
from numpyro.distributions import MaskedDistribution, Unit, biject_to, constraints
from numpyro.infer import init_to_uniform
from numpyro.infer.util import constrain_fn, potential_energy, unconstrain_fn
from numpyro.primitives import Messenger

from xrmcmc.errors import first_few, require_choice
from xrmcmc.io.arviz.names import SOURCE_ATTRIBUTE
from xrmcmc.models.data import LOG_LIK, Data, is_recordable, is_reserved
from xrmcmc.models.functions import UserFunction, describe
from xrmcmc.models.jax import by_position, gradient_of, in_64_bits, named, on_device
from xrmcmc.models.parameters import Integer, Parameter, Placed, Real, place, shaped_values
from xrmcmc.models.parts.gradients import without_weights
from xrmcmc.models.target import (
    WEIGHTS,
    Densities,
    Parts,
    Recorded,
    Transformed,
    log_lik_name,
    recorded_dtype,
    with_weights,
)
from xrmcmc.runs.conventions import in_group
from xrmcmc.summaries.prediction import Simulator

Site = Mapping[str, Any]
BATCH_VALUES = 65_536  # Draws are expanded in batches of about so many numbers.


class NumPyroModel(Transformed):
    """A compiled NumPyro model: see `Model.from_numpyro`."""

    jit = False

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if not callable(function):
            raise TypeError(f"from_numpyro takes the model's function, then its arguments, not {function!r:.80}.")
        self._function, self.prepared, self.coords = function, None, {}
        # Compilation comes later, and must not see what the user does to an array meanwhile.
        self._args, self._kwargs = jax.tree.map(lambda x: x.copy() if type(x) is np.ndarray else x, (args, kwargs))
        self._lengths: dict[str, int] = {}
        self._recorded: dict[str, Recorded] = {}
        self._shown: dict[str, Placed] = {}  # The latent sites, in the shapes of their values.
        self._observed: dict[str, Recorded] = {}
        self._known: dict[str, Any] = {}  # The observed values that take no computing.
        self._factors: list[str] = []
        self._is_scaled = False  # Whether a latent site's density is not that of its draws.
        self._term_shapes: dict[str, tuple[int, ...]] = {}  # Of the observed sites' densities.
        self.parameters: dict[str, Placed] = {}
        self.transformed: list[str] = []
        self.size = 0
        with in_64_bits():
            try:
                jax.eval_shape(self._read_sites)  # Running the model op by op would compile each one.
            except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
                error.add_note("Use no `if` on a latent value, and index only jax.numpy arrays with one.")
                raise
        if not self.parameters:
            raise ValueError("The NumPyro model has no latent sample site, so there is nothing to sample.")
        self._discrete = [name for name, parameter in self.parameters.items() if parameter.is_integer]
        self.centre = np.concatenate([np.clip(0, p.table["lower"], p.table["upper"]) for p in self.parameters.values()])
        self.terms, self.gradient = self._densities(self._log_density, self.parameters)
        self.likelihood = by_position("log_likelihood", self._pointwise, self.parameters) if self._observed else None
        self.summands = by_position("log_likelihood", self._summands, self.parameters) if self._discrete else None
        self._data = self._find_data()

    def __repr__(self) -> str:
        return f"<xrmcmc.Model from NumPyro: {first_few(self.parameters, shown=12)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._function, self._args, self._kwargs)

    def maximum_likelihood(
        self, run: xr.Dataset | None = None, *, init: Mapping[str, ArrayLike] | None = None
    ) -> pd.DataFrame:
        """Maximise the density of the observed sites, as `Model.maximum_likelihood`."""
        from xrmcmc.models.maximum_likelihood import maximum_likelihood

        self._likelihood()
        return maximum_likelihood(self, run, init)

    def _likelihood(self) -> UserFunction:
        if self.likelihood is None:
            raise ValueError("The NumPyro model has no observed site, and so no likelihood. A factor is not one.")
        return self.likelihood

    def _read_sites(self) -> None:
        """Lay out the position and the run, from a trace of shapes alone."""
        model = handlers.substitute(handlers.seed(self._function, 0), substitute_fn=init_to_uniform)
        sites = handlers.trace(model).get_trace(*self._args, **self._kwargs)
        for name, site in sites.items():
            if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
                raise ValueError(f"The plate {name!r} subsamples, so the density is random. Leave out subsample_size.")
            if site["type"] == "deterministic" or _is_latent(site):
                if is_reserved(name) and not (site["type"] == "deterministic" and name.startswith(LOG_LIK)):
                    raise ValueError(f"The name {name!r} is reserved in a run. Give that site another.")
                self._recorded[name] = self._variable(name, site, site["value"])
            if _is_latent(site):
                self._add_parameter(site)
                self._is_scaled |= site.get("scale") is not None or isinstance(site["fn"], MaskedDistribution)
            elif _is_observed(site):
                self._observed[name] = self._variable(name, site, site["value"])
                if not isinstance(site["value"], jax.core.Tracer):
                    self._known[name] = site["value"]
            elif site["type"] == "sample":
                self._factors.append(name)
        for ours, (site, term) in self._terms(sites).items():
            if ours in self._recorded:
                raise ValueError(f"The run needs the name {ours!r}. Give that site another.")
            source = {SOURCE_ATTRIBUTE: f"log_likelihood/{site['name']}"} if site["is_observed"] else None
            self._recorded[ours] = self._variable(site["name"], site, term, events=0)._replace(name=ours, attrs=source)
            if site["is_observed"]:
                self._term_shapes[site["name"]] = jnp.shape(term)

    def _add_parameter(self, site: Site) -> None:
        name, shape, support = site["name"], jnp.shape(site["value"]), site["fn"].support
        declaration: Parameter
        if support.is_discrete:
            declaration = _integer(name, support, shape)
        else:
            try:
                declaration = Real(shape=biject_to(support).inverse_shape(shape))
            except NotImplementedError:
                raise ValueError(
                    f"NumPyro has no transform to the support of {name!r}, {support}. Reparameterise that site."
                ) from None
            self.transformed += [] if _elementwise(support) is constraints.real else [name]
        self.parameters[name] = place(name, declaration, self.size, {})
        self._shown[name] = place(name, Real(shape=shape, dims=self._recorded[name].dims), 0, {})
        self.size += self.parameters[name].size

    def _variable(self, name: str, site: Site, value: Any, events: int | None = None) -> Recorded:
        """A site's value or density. Plates count their axes from the right, before those of one event."""
        shape = jnp.shape(value)
        if events is None:
            events = site["fn"].event_dim if site["type"] == "sample" else 0
        plates = {len(shape) - events + frame.dim: frame for frame in site.get("cond_indep_stack", ()) if frame.dim}
        dims = []
        for axis, length in enumerate(shape):
            plate = plates.get(axis)
            if plate and is_reserved(plate.name):
                raise ValueError(f"The name {plate.name!r} is reserved in a run. Give that plate another.")
            fits = plate and plate.size == length == self._lengths.setdefault(plate.name, plate.size)
            dims.append(plate.name if plate and fits else f"{name}_dim_{axis}")
        dtype = recorded_dtype(jnp.result_type(value))
        is_count = _is_latent(site) and site["fn"].support.is_discrete and value is site["value"]
        return Recorded(name, tuple(dims), shape, np.int64 if is_count else dtype)

    def _terms(self, sites: Mapping[str, Site]) -> dict[str, tuple[Site, Any]]:
        """The pointwise log-likelihood and log prior, by their names in the run."""
        observed = [name for name, site in sites.items() if _is_observed(site)]
        names = {name: log_lik_name(name, observed) for name in observed}
        names |= {name: in_group("log_prior", name) for name in self.parameters}
        return {ours: (sites[name], sites[name]["fn"].log_prob(sites[name]["value"])) for name, ours in names.items()}

    def _continuous(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: values[name] for name in self.parameters if name not in self._discrete}

    def _given(self, values: Mapping[str, Any]) -> tuple[Any, ...]:
        """The arguments of NumPyro's functions of the continuous sites, with the discrete ones held."""
        held = {name: jnp.asarray(values[name], int) for name in self._discrete}
        return handlers.substitute(self._function, held), self._args, self._kwargs, self._continuous(values)

    def _sites(self, flat: Any) -> dict[str, Site]:
        free = named(self.parameters, flat)
        model = handlers.substitute(self._function, free | constrain_fn(*self._given(free)))
        return handlers.trace(model).get_trace(*self._args, **self._kwargs)

    def _densities(self, density: Callable[[Any], Any], inputs: Mapping[str, Placed]) -> Densities:
        gradient = gradient_of(density, inputs) if self._continuous(self.parameters) else None
        return Densities([by_position("log_density", density, inputs)] if self._discrete else [], gradient)

    def _log_density(self, flat: Any, by_site: Mapping[str, Any] | None = None) -> Any:
        model, *given = self._given(named(self.parameters, flat))
        total = -potential_energy(_Weighting(model, by_site) if by_site else model, *given)
        sites = self._sites(flat) if self._discrete else {}
        for name in self._discrete:  # Its bounds may depend on other sites, and `log_prob` need not respect them.
            total = jnp.where(jnp.all(sites[name]["fn"].support(sites[name]["value"])), total, -jnp.inf)
        return total

    def _pointwise(self, flat: Any) -> Any:
        terms = self._terms(self._sites(flat)).values()
        return jnp.concatenate([jnp.ravel(term) for site, term in terms if site["is_observed"]])

    def _summands(self, flat: Any) -> Any:
        """The terms of all sites, among which `Enumerate` finds those of each discrete element."""
        parts = []
        for name, site in self._sites(flat).items():
            if site["type"] == "sample":
                term = site["fn"].log_prob(site["value"]) * (1 if site["scale"] is None else site["scale"])
                is_allowed = site["fn"].support(site["value"]) if name in self._discrete else True
                parts.append(jnp.ravel(jnp.where(is_allowed, term, -jnp.inf)))
        return jnp.concatenate(parts)

    def _find_data(self) -> dict[str, xr.Variable]:
        """The observed values that no latent one affects, and the arrays among the arguments."""
        known, data = dict(self._known), {}
        if computed := [name for name in self._observed if name not in known]:
            with in_64_bits():
                observe = jax.jit(lambda flat: [self._sites(flat)[name]["value"] for name in computed])
                here, there = (observe(self.centre + shift) for shift in (0, 1 + np.arange(self.size) / self.size))
            known |= {name: a for name, a, b in zip(computed, here, there) if np.array_equal(a, b, equal_nan=True)}
        for name, value in known.items():
            data[name] = xr.Variable(
                self._observed[name].dims, np.array(value), {SOURCE_ATTRIBUTE: f"observed_data/{name}"}
            )
        for name, value in self._arguments().items():
            if isinstance(value, np.ndarray | jax.Array) and name not in {*data, *self._recorded}:
                dims = [f"{name}_dim_{axis}" for axis in range(value.ndim)]
                data[name] = xr.Variable(dims, np.array(value), {SOURCE_ATTRIBUTE: f"constant_data/{name}"})
        return data

    def _arguments(self) -> dict[str, Any]:
        given = inspect.signature(self._function).bind(*self._args, **self._kwargs)
        return {**given.arguments, **self._kwargs}

    # The methods from here on are for the sampler. `Target` and `Transformed` describe them.

    def variables(self) -> list[Recorded]:
        return list(self._recorded.values())

    def parts(self) -> Parts:
        by_site = dict.fromkeys([*self._observed, *self._factors], 0.0)
        prior = partial(self._densities, partial(self._log_density, by_site=by_site), self.parameters)
        return Parts(prior, self._weighted, bool(by_site), self._factors, None if self._is_scaled else self._simulator)

    def _simulator(self) -> Callable[[np.random.Generator], dict[str, np.ndarray]]:
        @jax.jit
        def values(seed: Any) -> dict[str, Any]:
            model = handlers.seed(self._function, jax.random.key(seed))
            sites = handlers.trace(model).get_trace(*self._args, **self._kwargs)
            return {name: sites[name]["value"] for name in self.parameters}

        def simulate(rng: np.random.Generator) -> dict[str, np.ndarray]:
            with in_64_bits():
                return {name: np.asarray(value) for name, value in values(rng.integers(2**63)).items()}

        return simulate

    def simulators(self) -> dict[str, Simulator]:
        if not self._observed:
            raise ValueError("The NumPyro model has no observed site to predict. Give it data of the wanted shape.")
        arguments = {name: shown.shape for name, shown in self._shown.items()}
        return {
            name: Simulator(partial(self._seeded, name), arguments, dict(zip(site.dims, map(np.arange, site.shape))))
            for name, site in self._observed.items()
        }

    @cached_property
    def _replicates(self) -> Any:
        def replicate(name: str, seed: Any, values: Mapping[str, Any]) -> Any:
            model = handlers.seed(handlers.substitute(_Redrawing(self._function), values), jax.random.key(seed))
            return handlers.trace(model).get_trace(*self._args, **self._kwargs)[name]["value"]

        return jax.jit(replicate, static_argnums=0)

    def _seeded(self, name: str, rng: np.random.Generator) -> Callable[..., np.ndarray]:
        def simulate(**values: Any) -> np.ndarray:
            typed = {key: np.asarray(value, self._recorded[key].dtype) for key, value in values.items()}
            with in_64_bits():
                drawn = np.asarray(self._replicates(name, rng.integers(2**63), typed))
            return drawn.astype(recorded_dtype(drawn.dtype))

        return simulate

    def _weighted(self, shape: tuple[int, ...]) -> Densities:
        inputs = with_weights(self.parameters, shape)

        def log_density(flat: Any) -> Any:
            by_site, weights = {}, flat[inputs[WEIGHTS].span]
            for name, own in self._term_shapes.items():
                by_site[name], weights = weights[: math.prod(own)].reshape(own), weights[math.prod(own) :]
            return self._log_density(flat, by_site)

        return without_weights(self._densities(log_density, inputs))

    @cached_property
    def _expansion(self) -> tuple[Any, int]:
        """A compiled loop over the first rows of a batch, and the batch's length.

        Every draw runs the same instructions, so its values do not depend on where a round or a batch ends.
        """
        rows = min(max(1, BATCH_VALUES // sum(math.prod(v.shape) for v in self.variables())), 256)

        def add_row(row: Any, state: tuple[Any, list[Any]]) -> tuple[Any, list[Any]]:
            sites = self._sites(state[0][row])
            values = {name: site.get("value") for name, site in sites.items()}
            values |= {name: term for name, (_, term) in self._terms(sites).items()}
            return state[0], [a.at[row].set(jnp.asarray(values[n], a.dtype)) for n, a in zip(self._recorded, state[1])]

        def expand(positions: Any, count: Any) -> list[Any]:
            arrays = [jnp.zeros((rows, *v.shape), v.dtype) for v in self.variables()]
            return jax.lax.fori_loop(0, count, add_row, (positions, arrays))[1]

        return jax.jit(expand), rows

    def expand_into(self, positions: np.ndarray, arrays: Mapping[str, np.ndarray]) -> None:
        expand, rows = self._expansion
        for start in range(0, len(positions), rows):
            count, batch = min(rows, len(positions) - start), np.zeros((rows, self.size))
            batch[:count] = positions[start : start + count]
            with in_64_bits():
                for name, values in zip(self._recorded, expand(on_device(batch), count)):
                    arrays[name][start : start + count] = np.asarray(values)[:count]

    @cached_property
    def _unconstrain(self) -> Any:
        return jax.jit(lambda values: values | unconstrain_fn(*self._given(values)))

    def position(self, values: Mapping[str, Any]) -> np.ndarray:
        with in_64_bits():
            free = self._unconstrain(shaped_values(self._shown, values))
        return np.concatenate([np.ravel(free[name]) for name in self.parameters], dtype=float)

    def free_values(self, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
        for name in values:
            require_choice("parameter in init:", name, self.parameters)
        given = {name: self._shown[name].shaped(value) for name, value in values.items()}
        flat = self.position({name: value[0] for name, value in self.expand(self.centre[None]).items()} | given)
        others = [parameter for name, parameter in self.parameters.items() if name not in given]
        rows = np.tile(flat, (1 + len(others), 1))
        for row, other in zip(rows[1:], others):
            row[other.span] += 1
        expanded = self.expand(rows)
        for name, value in given.items():
            is_inside = np.isfinite(flat[self.parameters[name].span]).all()
            if not is_inside or not np.allclose(expanded[name][0], value, rtol=1e-6, atol=1e-8):
                raise ValueError(
                    f"The start {describe({name: value})} lies outside its support, or on its edge. Move it inside, "
                    "and give init any site that its bounds depend on."
                )
        # A value keeps its meaning only if the sites in its bounds stay where they are.
        bounding = [
            p.name for i, p in enumerate(others, 1) if any((expanded[n][i] != expanded[n][0]).any() for n in given)
        ]
        return {
            name: flat[self.parameters[name].span].reshape(self.parameters[name].shape) for name in [*given, *bounding]
        }

    def recorded_data(self, updates: Iterable[UserFunction]) -> dict[str, xr.Variable]:
        return {name: v.copy() for name, v in self._data.items() if is_recordable(v.values) and not is_reserved(name)}

    def bind(self, role: str, function: Callable[..., Any]) -> UserFunction:
        """The position holds only the free value of a transformed site, which would mislead a function."""
        bound = UserFunction(role, function, self.parameters, self._values())
        if hidden := [name for name in bound.names if name in self.transformed]:
            raise ValueError(
                f"{bound.label} cannot take {hidden[0]!r}, which NumPyro transforms. Use Metropolis or Slice instead."
            )
        return bound

    def data_checksum(self) -> int:
        leaves = jax.tree.leaves((self._args, self._kwargs, self._known))
        return Data({str(i): np.asarray(x) if isinstance(x, jax.Array) else x for i, x in enumerate(leaves)}).checksum()

    def review(self, position: np.ndarray) -> None:
        """NumPyro's plates check the shapes."""

    def doubts(self, updates: Iterable[UserFunction] = ()) -> str:
        if places := self._values().missing(self._data):
            return f"The data hold NaN at {first_few(places)}. Leave out those observations, or fill them in."
        return ""


class _Weighting(Messenger):
    """Multiplies the terms of some sites by weights, and leaves out those of weight 0."""

    def __init__(self, model: Callable[..., Any], by_site: Mapping[str, Any]) -> None:
        super().__init__(model)
        self._by_site = by_site

    def process_message(self, site: dict[str, Any]) -> None:
        if site["type"] == "sample" and site["name"] in self._by_site:
            weights = self._by_site[site["name"]]
            site["fn"] = site["fn"].mask(weights > 0)
            site["scale"] = weights if site.get("scale") is None else weights * site["scale"]


class _Redrawing(Messenger):
    """Has each observed site drawn afresh, in the shape of its observations."""

    def process_message(self, site: dict[str, Any]) -> None:
        if _is_observed(site):
            distribution, shape = site["fn"], jnp.shape(site["value"])
            batch = jnp.broadcast_shapes(distribution.batch_shape, shape[: len(shape) - distribution.event_dim])
            site.update(fn=distribution.expand(batch), value=None, is_observed=False)


def _is_latent(site: Site) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def _is_observed(site: Site) -> bool:
    """A `factor` is part of the density, but no observation."""
    if site["type"] != "sample" or not site["is_observed"]:
        return False
    distribution = site["fn"]
    while hasattr(distribution, "base_dist"):
        distribution = distribution.base_dist
    return not isinstance(distribution, Unit)


def _elementwise(support: Any) -> Any:
    return _elementwise(support.base_constraint) if hasattr(support, "base_constraint") else support


def _integer(name: str, support: Any, shape: tuple[int, ...]) -> Integer:
    """The declaration of a discrete site. A bound that has to be computed is left to the density."""
    support = _elementwise(support)
    if support.event_dim:
        raise ValueError(
            f"The elements of the discrete site {name!r} are tied together, and steps move one at a time. "
            "Sum it out of the model, or write it as separate Categorical or Binomial sites."
        )
    if support is constraints.boolean:
        return Integer(lower=0, upper=1, shape=shape)
    bounds = (getattr(support, side, None) for side in ("lower_bound", "upper_bound"))
    lower, upper = (None if isinstance(bound, jax.core.Tracer) else bound for bound in bounds)
    is_fixed = lower is not None and upper is not None and np.any(np.asarray(lower) >= np.asarray(upper))
    return Integer(lower=lower, upper=None if is_fixed else upper, shape=shape)
