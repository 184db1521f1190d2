"""The names that have a meaning in a run."""

from collections.abc import Container, Hashable, Iterable

CHAIN = "chain"
DRAW = "draw"
VARIANT = "variant"
PARENT_CHAIN = "parent_chain"  # The coordinate that says which chain each half came from.
HALF = "half_chain"  # After a split, the two chains of a variable that had no chain dimension.
PART = "part"  # In a result, the real and imaginary parts of a complex variable.
PARAMETER = "parameter"  # The index level of a table that names the elements.

LOG_DENSITY = "lp__"
DIVERGENT = "divergent__"
ENERGY = "energy__"
TREE_DEPTH = "treedepth__"
LOG_PRIOR = "log_prior__joint__"  # That of a `Model`. Other libraries' models have one `in_group` for each variable.
PRIOR_ONLY = "prior_only__"  # 1 where the draws come from the prior.
MISSED_MASS = "missed_mass__"  # The share of the posterior in modes that `sample` found, and its chains did not.
MISSED_MODES = "missed_modes"  # The attribute that says where those lie, as JSON.

# What parallel tempering records. The rungs of a ladder run from the posterior to the hottest.
RUNG = "rung__"
RUNG_PAIR = "rung_pair__"
INVERSE_TEMPERATURE = "inverse_temperature__"
RUNG_LOG_LIK = "rung_log_lik__"  # The whole log-likelihood at each rung, where the ladder leads to a proper prior.
SWAP_RATE = "swap_rate__"  # The probability of a swap between a rung and the next.
ROUND_TRIPS = "round_trips__"  # How many states have so far come down from the hottest rung to the posterior's.

LOG_WEIGHT = "log_weight__"  # Importance weights, which need not sum to anything.
PARETO_K = "pareto_k__"  # Of each run's weights, before `reweight` smoothed them or `resample` spent them.
NESTED = "nested__"  # 1 where the draws come from nested sampling, and so are no chain.

# Marks are data variables, which xr.concat keeps apart for each run. It would lend a coordinate to the others.
PRESENT = "present__"  # 1 where a chain has a draw, NaN where it is padded.
WARMUP_REMOVED = "warmup_removed__"
ENSEMBLE = "ensemble__"
MARKS = (WARMUP_REMOVED, ENSEMBLE, PRESENT)
MARKS_COPY = "marks__"  # See `runs.marks`.
VARIANT_RECORD = "variant_record__"  # Each variant's attributes, as JSON.
OWN_DRAW = "own_draw__"  # Each variant's own draw labels, where `combine` had to number the draws afresh.

FACTOR_ATTRIBUTE = "factor"  # On a coordinate that tables show beside the runs' names: its place among the others.
KEYED_ATTRIBUTE = "named_by_factors"  # On the coordinate of the runs: its labels only spell out the factors.
KEY_ATTRIBUTE = "variant_key"  # On a run of a study: its name or factors, as JSON.
GROUP_ATTRIBUTE = "grouped_by"  # On the coordinate of a dimension that was given to `groupby`.
SELECTED_ATTRIBUTE = "selected"  # On a variable that is covered only because `select` named it.
SIMULATED_ATTRIBUTE = "simulated"  # On a result of `predict`, which is then no parameter.
STATISTICS_ATTRIBUTE = "statistics_in"  # On a posterior group: the group beside it that has the sampler's statistics.
RUNS_ATTRIBUTE = "runs_along"  # On a DataFrame of draws: the index levels, other than `variant`, that count runs.
RESAMPLED_ATTRIBUTE = "resampled"  # On `draw`: the chains were pooled into one.
DROPPED_ATTRIBUTE = "warmup_dropped"  # On `draw`: how many draws `warmup` took, for the repr.


def is_statistic(name: Hashable) -> bool:
    """Whether a variable describes the sampler, not the model."""
    return str(name).endswith("__")


def is_log_likelihood(name: Hashable) -> bool:
    """Whether a variable holds pointwise log-likelihood."""
    return name == "log_lik" or (str(name).startswith("log_lik_") and not is_statistic(name))


def is_summarised(name: Hashable) -> bool:
    """Whether a variable with draws is covered without being selected."""
    return name == LOG_DENSITY or not (is_statistic(name) or is_log_likelihood(name))


def is_mark(name: Hashable) -> bool:
    """Whether a variable only says what the other variables hold."""
    return name in MARKS or name in (MARKS_COPY, VARIANT_RECORD, OWN_DRAW)


def in_group(group: str, name: Hashable) -> str:
    """The name in a run of a variable from one of ArviZ's further groups. Like a statistic's, it ends in `__`.

    >>> in_group("prior", "mu")
    'prior__mu__'
    """
    return f"{group}__{name}__"


def group_of(name: Hashable) -> tuple[str, str] | None:
    """The group and name that `in_group` was given, or None for any other variable.

    >>> group_of("posterior_predictive__y__"), group_of("lp__")
    (('posterior_predictive', 'y'), None)
    """
    group, _, rest = str(name).partition("__")
    return (group, rest[:-2]) if group and len(rest) > 2 and rest.endswith("__") else None


def require_free(needed: Iterable[Hashable], taken: Container[Hashable]) -> None:
    """Refuse to build a result in which one of our names would hide one of the user's."""
    for name in needed:
        if name in taken:
            raise ValueError(
                f"The result needs the name {name!r}, which the run already uses. "
                f"Rename it first, as in .rename({ {name: f'my_{name}'}!r})."
            )
