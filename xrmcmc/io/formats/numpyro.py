"""NumPyro's `MCMC`, with the model's plates as dimensions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.io.formats.arrays import unmarked_run
from xrmcmc.io.tables.variables import element_dims
from xrmcmc.runs.conventions import CHAIN, DRAW, VARIANT
from xrmcmc.runs.marks import mark_ensemble, mark_present, mark_warmup_removed


def read_numpyro(mcmc: Any) -> xr.Dataset:
    """The draws and extra fields of an `MCMC` that has run."""
    if not hasattr(mcmc, "get_extra_fields"):
        raise TypeError(f"Of NumPyro's objects, load takes an MCMC, not a {type(mcmc).__name__}.")
    if mcmc.last_state is None or (mcmc.last_state is mcmc.post_warmup_state and not _is_past_warmup(mcmc)):
        raise ValueError("The MCMC has no draws after its warm-up. Call its run method first.")
    draws = mcmc.get_samples(group_by_chain=True)
    draws = draws if isinstance(draws, Mapping) else {"x": draws}
    statistics = mcmc.get_extra_fields(group_by_chain=True)
    run = unmarked_run(draws, axes=(CHAIN, DRAW), dims=_plate_dims(mcmc, draws), statistics=statistics)
    run.attrs["sampler"] = "NumPyro"
    if any(kind.__name__ == "EnsembleSampler" for kind in type(mcmc.sampler).__mro__):
        run = mark_ensemble(run)
    return mark_present(mark_warmup_removed(run) if mcmc.num_warmup else run)


def _is_past_warmup(mcmc: Any) -> bool:
    return bool(np.min(getattr(mcmc.last_state, "i", np.inf)) > mcmc.num_warmup)


def _plate_dims(mcmc: Any, draws: Mapping[str, Any]) -> dict[str, list[str]]:
    """Run the model once at a draw, to see which plate each axis of a site lies in."""
    from numpyro import handlers

    if (model := getattr(mcmc.sampler, "model", None)) is None:
        return {}
    fixed = handlers.substitute(handlers.seed(model, 0), data={name: values[0, 0] for name, values in draws.items()})
    sites = handlers.trace(fixed).get_trace(*mcmc._args, **mcmc._kwargs)  # NumPyro has no public names for these.
    dims = {}
    for name in draws.keys() & sites.keys():
        site, shape = sites[name], draws[name].shape[2:]
        plates = [plate for plate in site.get("cond_indep_stack", ()) if plate.name not in (CHAIN, DRAW, VARIANT)]
        own = dims[name] = list(element_dims(name, len(shape)))
        if site["type"] == "sample":
            batch_rank = len(shape) - site["fn"].event_dim
            event_dims = list(site["infer"].get("event_dims", ()))
            own[batch_rank:] = event_dims if len(event_dims) == len(shape) - batch_rank else own[batch_rank:]
        elif len(plates) == len(shape):  # A deterministic site does not say which of its axes are a batch.
            batch_rank = len(shape)
        else:
            continue
        for plate in plates:
            if (axis := batch_rank + plate.dim) >= 0 and shape[axis] == plate.size:
                own[axis] = plate.name
    return dims
