"""What `extend` takes from an earlier run, and its checks that the run is the one the state belongs to."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from xrmcmc.models.model import Model
from xrmcmc.runs.conventions import CHAIN, DRAW, PRESENT
from xrmcmc.sampling.recording import Part
from xrmcmc.sampling.settings import SETTINGS, STATE, Settings, model_differences
from xrmcmc.sampling.steps.base import Step

if TYPE_CHECKING:
    from xrmcmc.sampling.driver import Sampler


def recorded_settings(run: Any) -> tuple[Settings, dict[str, Any]]:
    if not isinstance(run, xr.Dataset):
        raise TypeError(f"extend takes the Dataset that sample returned, then the model, not {type(run).__name__}.")
    if SETTINGS not in run.attrs or STATE not in run.attrs:
        raise ValueError(
            "This run holds no sampler state. Only a run from xrmcmc.sample can be extended; one that is "
            "still streaming to a file resumes when that call is repeated."
        )
    return Settings.from_text(run.attrs[SETTINGS])


def _refuse(differences: Sequence[str]) -> ValueError:
    return ValueError(
        f"The run was sampled with {differences[0]}. Give extend the same model and the same steps=, or sample anew."
    )


def require_same_model(
    model: Model,
    sweep: Sequence[Step],
    fingerprint: Mapping[str, Any],
    build: Callable[[np.ndarray], "Sampler"],
) -> "Sampler":
    """The sampler built at the earlier run's start, if it has the earlier run's fingerprint."""
    if len(fingerprint["start"]) != model.size:
        raise _refuse(["other parameters"])
    sampler = build(np.array(fingerprint["start"], dtype=float))
    if differences := model_differences(sampler.fingerprint, fingerprint):
        raise _refuse(differences)
    return sampler


def earlier_draws(run: xr.Dataset, sampler: "Sampler") -> tuple[Part, int]:
    """The draws up to the restored state, and how many kept draws the run has.

    After an interruption some chains are ahead of the state. They make the same draws again.
    """
    if not sampler.still_fits_model():
        raise _refuse(["other functions, or other values in them"])
    columns = sampler.recording.columns
    recorded = {column.name for column in columns}
    drawn = {str(name) for name, variable in run.variables.items() if DRAW in variable.dims} - {DRAW, PRESENT}
    if drawn != recorded:
        raise ValueError(
            f"The run has gained or lost {', '.join(sorted(drawn ^ recorded))} since it was sampled. "
            "Extend it as sample returned it, and derive or select afterwards."
        )
    labels, end = run[DRAW].values, sampler.next_label
    first = 0 if labels.size and labels[0] == 0 else sampler.settings.first_label
    is_whole = np.array_equal(labels, np.arange(first, first + labels.size)) and first + labels.size >= end
    is_whole &= np.array_equal(run[CHAIN].values, np.arange(sampler.settings.chains))
    part = {DRAW: np.arange(first, end)}
    for column in columns if is_whole else ():
        values = run[column.name].transpose(CHAIN, DRAW, *column.dims).values[:, : end - first]
        part[column.name] = values.astype(column.dtype, copy=False)
        is_whole &= values.shape[2:] == column.shape
    if is_whole and end > first and sampler.iteration == sampler.settings.iteration_at(end):
        last = np.hstack([part[name][:, -1].reshape(len(sampler.runners), -1) for name in sampler.model.parameters])
        is_whole = np.array_equal(last, [runner.chain.values for runner in sampler.runners])
    if not is_whole:
        raise ValueError(
            "The run's draws have been sliced, thinned or changed since it was sampled, so new draws would "
            "not follow on. Extend it as sample returned it."
        )
    return part, max(0, first + labels.size)


def with_extras(longer: xr.Dataset, earlier: xr.Dataset) -> xr.Dataset:
    """Carry over the attributes and ride-along variables that the user added."""
    longer = longer.assign_coords({name: c.variable for name, c in earlier.coords.items() if DRAW not in c.dims})
    longer = longer.assign({name: v.variable for name, v in earlier.data_vars.items() if DRAW not in v.dims})
    for name in earlier.variables.keys() & longer.variables.keys():
        longer.variables[name].attrs = {**earlier.variables[name].attrs, **longer.variables[name].attrs}
    longer.attrs = {**earlier.attrs, **longer.attrs}
    return longer
