"""What other programs call the sampler statistics. Every reader takes its names from this one table."""

from collections.abc import Iterable

from xrmcmc.runs.conventions import DIVERGENT, ENERGY, LOG_DENSITY

# Our name, and its spellings in ArviZ (always first), PyMC, nutpie, NumPyro, BlackJAX, Turing, SAS and early Stan.
_SPELLINGS = {
    LOG_DENSITY: ("lp", "logp", "logdensity", "logpost", "logjoint"),
    DIVERGENT: ("diverging", "is_divergent", "numerical_error", "n_divergent__", "n_divergent"),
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

# In a table nothing sets statistics apart from parameters. These names are statistics wherever they stand.
_NEVER_PARAMETERS = {*_SPELLINGS[DIVERGENT], ".log_weight"}
_SAS_COLUMNS = {"logpost", "logprior", "loglike", "logreff", "loghyperprior"}
_TURING_DENSITIES = {"lp", "log_density", "logprior", "loglikelihood", "logjoint"}
_TURING_HAMILTONIAN = {"acceptance_rate", "is_accept", "n_steps", "step_size", "nom_step_size", "tree_depth"}
_TURING_HAMILTONIAN |= {"hamiltonian_energy", "hamiltonian_energy_error", "max_hamiltonian_energy_error"}


def statistic_names(names: Iterable[str]) -> dict[str, str]:
    """Our name for each of a sampler's statistics. Where two mean the same, the less usual keeps its own name.

    >>> statistic_names(["logjoint", "lp", "hmc_state.diverging", "jitter"])
    {'logjoint': 'logjoint__', 'lp': 'lp__', 'hmc_state.diverging': 'divergent__', 'jitter': 'jitter__'}
    """
    renamed = {name: f"{name.removesuffix('__')}__" for name in names}
    spelled = {_plain(name): name for name in reversed(renamed)} | {name: name for name in renamed}
    for ours, spellings in _SPELLINGS.items():
        if found := [spelled[spelling] for spelling in (ours, *spellings) if spelling in spelled]:
            renamed |= {name: f"{name}_other__" for name, taken in renamed.items() if taken == ours}
            renamed[found[0]] = ours
    return renamed


def statistic_columns(names: Iterable[str]) -> dict[str, str]:
    """Our names for those columns of a table that are statistics under another program's names.

    >>> statistic_columns(["energy", "depth", "diverging"])
    {'diverging': 'divergent__'}
    """
    names = [name for name in names if not name.endswith("]")]
    plain = {_plain(name) for name in names}
    known = set(_NEVER_PARAMETERS)
    if LOG_DENSITY not in plain:
        if "logpost" in plain or {"logprior", "loglike"} <= plain:
            known |= _SAS_COLUMNS
        elif "hamiltonian_energy" in plain:
            known |= _TURING_DENSITIES | _TURING_HAMILTONIAN
        elif "chain" in plain and plain & {"iteration", "iter"} and plain & {"lp", "logjoint"}:
            known |= _TURING_DENSITIES
    found = {name: _plain(name) for name in names if _plain(name) in known}
    renamed = statistic_names([*found.values(), *(name for name in names if name.endswith("__"))])
    return {name: renamed[spelling] for name, spelling in found.items()}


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
    """A name in lower case, without spaces or the path to it in NumPyro's state, as in `hmc_state.diverging`."""
    return name.lower().replace(" ", "").rpartition("_state.")[2]
