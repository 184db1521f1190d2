"""What other programs call the sampler statistics. Every reader takes its names from this one table."""

import itertools
from collections.abc import Iterable, Sequence

from xrmcmc.runs.conventions import DIVERGENT, ENERGY, LOG_DENSITY

# Our name, and its spellings in ArviZ (always first), PyMC, nutpie, NumPyro, BlackJAX, Turing, SAS and early Stan.
_SPELLINGS = {
    LOG_DENSITY: ("lp", "logp", "logdensity", "logpost", "logjoint"),
    DIVERGENT: ("diverging", "is_divergent", "numerical_error", "n_divergent__", "n_divergent", "divergent"),
    ENERGY: ("energy", "hamiltonian_energy"),
    "accept_stat__": ("acceptance_rate", "accept_prob", "mean_tree_accept"),
    "accepted__": ("accepted", "is_accepted", "is_accept"),
    "stepsize__": ("step_size",),
    "treedepth__": ("tree_depth", "depth", "num_trajectory_expansions"),
    "n_leapfrog__": ("n_steps", "num_steps", "num_integration_steps", "tree_size"),
    "log_weight__": ("log_weight", ".log_weight"),
    "log_prior__": ("log_prior", "logprior"),
    "log_random_effects__": ("log_random_effects", "logreff"),
    "log_hyperprior__": ("log_hyperprior", "loghyperprior"),
}
# These hold minus the log density. A reader that meets one changes its sign, and calls it `lp__`.
NEGATED = ("potential_energy", "minuslogpost")

# In a table nothing sets statistics apart from parameters, so only some names count, most of them only in company.
_NEVER_PARAMETERS = (*_SPELLINGS, *_SPELLINGS[DIVERGENT], ".log_weight")
_SAS_COLUMNS = ("logpost", "logprior", "loglike", "logreff", "loghyperprior")
_TURING_DENSITIES = ("lp", "log_density", "logprior", "loglikelihood", "logjoint")
_TURING_STEPS = ("acceptance_rate", "is_accept", "n_steps", "step_size", "nom_step_size", "tree_depth")
_TURING_ENERGIES = ("hamiltonian_energy", "hamiltonian_energy_error", "max_hamiltonian_energy_error")
_STAN_COLUMNS = (LOG_DENSITY, "accept_stat__", "stepsize__", "treedepth__", "n_leapfrog__", DIVERGENT, ENERGY)


def statistic_names(names: Iterable[str]) -> dict[str, str]:
    """Our name for each of a sampler's statistics. Where two mean the same, the less usual keeps its own name.

    >>> statistic_names(["logjoint", "lp", "hmc_state.diverging", "jitter"])
    {'logjoint': 'logjoint__', 'lp': 'lp__', 'hmc_state.diverging': 'divergent__', 'jitter': 'jitter__'}
    """
    renamed = {name: f"{name.removesuffix('__')}__" for name in names}
    spelled = {_plain(name): name for name in reversed(renamed)}
    for ours, spellings in _SPELLINGS.items():
        if found := [spelled[key] for key in map(_plain, (ours, *spellings)) if key in spelled]:
            renamed |= {name: f"{name}_other__" for name, taken in renamed.items() if taken == ours}
            renamed[found[0]] = ours
    return renamed


def statistic_columns(names: Iterable[str]) -> dict[str, str]:
    """Our names for those columns of a table that are statistics under another program's names.

    >>> statistic_columns(["energy", "depth", "diverging"])
    {'diverging': 'divergent__'}
    """
    plain = {name: _plain(name) for name in names if not name[-1:].isdigit() and not name.endswith("]")}
    has = set(plain.values())
    known: tuple[str, ...] = _NEVER_PARAMETERS
    if LOG_DENSITY not in has:
        if "logpost" in has or {"logprior", "loglike"} <= has:
            known += _SAS_COLUMNS
        elif "hamiltonianenergy" in has:
            known += _TURING_DENSITIES + _TURING_STEPS + _TURING_ENERGIES
        elif "chain" in has and has & {"iteration", "iter"} and has & {"lp", "logjoint"}:
            known += _TURING_DENSITIES
    spellings = {_plain(spelling): spelling for spelling in known}
    found = {name: spellings[key] for name, key in plain.items() if key in spellings}
    renamed = statistic_names(found.values())
    return {name: renamed[spelling] for name, spelling in found.items() if name != renamed[spelling]}


def stan_statistics(names: Sequence[str]) -> dict[str, str]:
    """Our names for the statistics that Stan writes first, however an early release or an editor has spelled them.

    >>> stan_statistics(["Lp", "AcceptStat", "n_divergent__", "mu", "energy"])
    {'Lp': 'lp__', 'AcceptStat': 'accept_stat__', 'n_divergent__': 'divergent__'}
    """
    known = {_plain(ours).removesuffix("__"): ours for ours in _STAN_COLUMNS} | {"ndivergent": DIVERGENT}
    # While the first keeps its two underscores, a name that lacks them is a parameter's.
    ending = "__" if names[0].endswith("__") else ""
    keys = {name: _plain(name).removesuffix("__") for name in names[: len(_STAN_COLUMNS)] if name.endswith(ending)}
    leading = itertools.takewhile(lambda name: keys[name] in known or name.endswith("__"), keys)
    return {name: known[keys[name]] for name in leading if keys[name] in known}


def arviz_name(name: str) -> str:
    """What ArviZ calls one of our statistics.

    >>> [arviz_name(name) for name in ("divergent__", "jitter__", "depth__")]
    ['diverging', 'jitter', 'depth__']
    """
    if name in _SPELLINGS:
        return _SPELLINGS[name][0]
    bare = name.removesuffix("__")
    return bare if statistic_names([bare])[bare] == name else name


def _plain(name: str) -> str:
    """A name without its letter case, its word breaks, or the path to it in NumPyro's state (`hmc_state.diverging`)."""
    name = name.lower().rpartition("_state.")[2]
    return name.replace("_", "").replace(" ", "").replace("-", "") + "__" * name.endswith("__")
