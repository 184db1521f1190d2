"""Finding a variable that is given by its name, or as the result of `predict`."""

from collections.abc import Hashable
from typing import Any

import xarray as xr

from xrmcmc.containers import flatten
from xrmcmc.errors import require_choice
from xrmcmc.plots.selection.catalogue import Catalogue
from xrmcmc.plots.selection.elements import Source, sources_of
from xrmcmc.runs.conventions import DRAW, LOG_WEIGHT, RESAMPLED_ATTRIBUTE, in_group


def find_variable(catalogue: Catalogue, given: Any) -> tuple[list[Source], Hashable]:
    """The runs that hold the variable, and its name in them."""
    if not isinstance(given, str | xr.DataArray | xr.Dataset | xr.DataTree):
        raise ValueError(f"Give the name of a variable, or what predict() returns, not {type(given).__name__}.")
    sources = catalogue.sources if isinstance(given, str) else sources_of(flatten(given))
    known = list(dict.fromkeys(name for source in sources for name in source.variables))
    if isinstance(given, str):
        predicted = in_group("posterior_predictive", given)
        name: Hashable = predicted if given not in known and predicted in known else given
        require_choice("variable", name, known)
    elif len(own := [name for name in known if name != LOG_WEIGHT]) == 1:
        name = own[0]
    else:
        raise ValueError(f"The predictions must be one numeric variable, not {len(own)}. Pick one.")
    sources = [source for source in sources if name in source.variables]
    for source in sources:
        _require_weights(source, run_behind(source, catalogue))
    return sources, name


def run_behind(predictions: Source, catalogue: Catalogue) -> Source:
    """The run that these were predicted from."""
    return catalogue.by_name.get(predictions.name, catalogue.sources[0])


def _require_weights(predictions: Source, run: Source) -> None:
    """Refuse one prediction for each draw of a weighted run, if they have left the weights behind."""
    if not run.is_weighted or predictions.is_weighted or run.name != predictions.name:
        return
    own, others = (each.chains.present[:, each.chains.warmup :].shape for each in (predictions, run))
    if own == others and RESAMPLED_ATTRIBUTE not in predictions.run[DRAW].attrs:
        raise ValueError(
            f"The run has importance weights, but the replicates have no {LOG_WEIGHT!r}. Give the name of a variable "
            "of the run, or what predict() returns. To draw them unweighted, use their own .mcmc.plot."
        )
