"""emcee's samplers and HDF5 files. Walkers become chains, marked as an ensemble."""

from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.io.forking import library_lock
from xrmcmc.io.formats.arrays import unmarked_run
from xrmcmc.io.limits import require_memory
from xrmcmc.io.netcdf.read import reading
from xrmcmc.io.selection import chosen
from xrmcmc.runs.conventions import CHAIN, DRAW, LOG_DENSITY
from xrmcmc.runs.marks import mark_ensemble, mark_present

_POSITION = "x"


def from_emcee(sampler: Any, *, names: Sequence[str] | None = None) -> xr.Dataset:
    """Make a run from emcee's sampler or one of its backends.

    Parameters
    ----------
    sampler
        An `EnsembleSampler`, or a backend such as `HDFBackend`.
    names
        A name for each coordinate of the position. Without them the sampler's `parameter_names` are used, or else
        the position is one vector `x`.

    Returns
    -------
    xarray.Dataset
        The steps that were taken, burn-in included, with `lp__`. The walkers are the chains, and are marked as an
        ensemble because they are not independent. Numeric blobs are statistics: `blobs__`, or `<name>__` if named.

    Notes
    -----
    A sampler that has taken no step is refused. Long doubles are rounded to doubles, and blobs that are not numbers
    are left out.

    Examples
    --------
    >>> import emcee
    >>> sampler = emcee.EnsembleSampler(6, 2, lambda x: -0.5 * x @ x)
    >>> _ = sampler.run_mcmc(np.random.default_rng(0).normal(size=(6, 2)), 50)
    >>> dict(from_emcee(sampler, names=["a", "b"])["a"].sizes)
    {'chain': 6, 'draw': 50}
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
    statistics = {}
    if blobs is not None:
        fields = {name: blobs[name] for name in blobs.dtype.names} if blobs.dtype.names else {"blobs": blobs}
        statistics = {f"{name}__": blob for name, blob in fields.items() if blob.dtype.kind in "biuf"}
    if LOG_DENSITY in statistics:  # A blob called `lp` is usually the log prior.
        statistics["lp_blob__"] = statistics[LOG_DENSITY]
    statistics[LOG_DENSITY] = log_density
    run = unmarked_run(_in_doubles(arrays), axes=(DRAW, CHAIN), statistics=_in_doubles(statistics))
    return mark_present(mark_ensemble(run.assign_attrs(sampler="emcee")))


def _in_doubles(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: array.astype(float) if array.dtype.char == "g" else array for name, array in arrays.items()}


def _backends(file: Any) -> list[Any]:
    return [group for group in file.values() if "nwalkers" in group.attrs and "log_prob" in group]


def is_emcee(path: Path) -> bool:
    """Whether an HDF5 file was written by emcee's backend. Files named `.nc` are not opened to see."""
    if path.suffix.lower() == ".nc":
        return False
    import h5py  # The netCDF library crashes on long doubles, skips arrays of blobs, and lacks lzf.

    with reading(path), library_lock(), h5py.File(path, "r") as file:
        return bool(_backends(file))


def read_emcee(path: Path, variables: Collection[Hashable] | None) -> xr.Dataset:
    """Read the steps that were taken. The file has room, full of zeros, for those that were not."""
    import h5py

    wanted = chosen([_POSITION, LOG_DENSITY], variables)
    with reading(path), library_lock(), h5py.File(path, "r") as file:
        backends = _backends(file)
        if len(backends) != 1:
            raise ValueError(
                f"{path} holds {len(backends)} emcee runs, not one. To choose one, use "
                "xrmcmc.from_emcee(emcee.backends.HDFBackend(path, name=...))."
            )
        group = backends[0]
        if (steps := int(group.attrs["iteration"])) < 1:
            raise ValueError(f"{path} has no draws. emcee stopped before its first step.")
        require_memory(steps * int(np.prod(group["chain"].shape[1:])) * 8, str(path), "Thin it in emcee.")
        arrays = {_POSITION: group["chain"][:steps]} if _POSITION in wanted else {}
        log_density, blobs = group["log_prob"][:steps], group["blobs"][:steps] if "blobs" in group else None
    return _ensemble(arrays, log_density, blobs)
