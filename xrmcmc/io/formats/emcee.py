"""emcee's samplers and HDF5 files. Walkers become chains, marked as an ensemble."""

from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.io.formats.arrays import unmarked_run
from xrmcmc.io.limits import require_memory
from xrmcmc.io.netcdf.read import library_lock, reading
from xrmcmc.io.selection import chosen
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_DENSITY
from xrmcmc.runs.marks import mark_ensemble, mark_present

_POSITION = "x"


def from_emcee(sampler: Any, *, names: Sequence[str] | None = None) -> xr.Dataset:
    """A run from an `EnsembleSampler` or a backend, burn-in included.

    The position is one vector `x` unless `names` or the sampler's `parameter_names` name its parts.
    Numeric blobs are kept as statistics.
    """
    if not hasattr(sampler, "get_chain"):
        raise TypeError(f"Expected an emcee sampler or backend, not a {type(sampler).__name__}.")
    if not sampler.iteration:
        raise ValueError("The emcee sampler has no draws. Call run_mcmc first.")
    positions = np.asarray(sampler.get_chain())
    parts = getattr(sampler, "parameter_names", None) or {_POSITION: slice(None)}
    if names is not None:
        if isinstance(names, str) or not len(names) == len(set(names)) == positions.shape[-1]:
            raise ValueError(f"Give {positions.shape[-1]} different names, one per coordinate, not {names!r}.")
        parts = {name: index for index, name in enumerate(names)}
    arrays = {name: positions[..., index] for name, index in parts.items()}
    return _ensemble(arrays, sampler.get_log_prob(), sampler.get_blobs())


def _ensemble(arrays: dict[str, np.ndarray], log_density: np.ndarray, blobs: Any) -> xr.Dataset:
    statistics = {LOG_DENSITY: log_density}
    if blobs is not None:
        fields = {name: blobs[name] for name in blobs.dtype.names} if blobs.dtype.names else {"blobs": blobs}
        statistics = {f"{name}__": blob for name, blob in fields.items() if blob.dtype.kind in "biuf"} | statistics
    run = unmarked_run(arrays, axes=(DRAW, CHAIN), statistics=statistics)
    return mark_present(mark_ensemble(run.assign_attrs(sampler="emcee")))


def _backends(file: Any) -> list[Any]:
    return [g for g in file.groups.values() if "nwalkers" in g.ncattrs() and "log_prob" in g.variables]


def is_emcee(path: Path) -> bool:
    """Whether an HDF5 file was written by emcee's backend. Files named `.nc` are not opened to see."""
    if path.suffix.lower() == ".nc":
        return False
    import netCDF4

    with reading(path), library_lock(), netCDF4.Dataset(path.absolute()) as file:
        return bool(_backends(file))


def read_emcee(path: Path, variables: Collection[Hashable] | None) -> xr.Dataset:
    """Read the steps that were taken. The file has room, full of zeros, for those that were not."""
    import netCDF4

    wanted = chosen([_POSITION, LOG_DENSITY], variables)
    with reading(path), library_lock(), netCDF4.Dataset(path.absolute()) as file:
        backends = _backends(file)
        if len(backends) != 1:
            raise ValueError(
                f"{path} holds {len(backends)} emcee runs, not one. To choose one, use "
                "xrmcmc.from_emcee(emcee.backends.HDFBackend(path, name=...))."
            )
        group = backends[0]
        group.set_auto_maskandscale(False)
        steps = int(group.getncattr("iteration"))
        if steps < 1:
            raise ValueError(f"{path} has no draws. emcee stopped before its first step.")
        require_memory(steps * int(np.prod(group["chain"].shape[1:])) * 8, str(path), "Thin it in emcee.")
        arrays = {_POSITION: group["chain"][:steps]} if _POSITION in wanted else {}
        blobs = group["blobs"][:steps] if "blobs" in group.variables else None
        return _ensemble(arrays, group["log_prob"][:steps], blobs)
