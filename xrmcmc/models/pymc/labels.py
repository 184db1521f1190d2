"""A PyMC model's dimensions, coordinates and data, as a run holds them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pymc.backends.arviz import find_constants, find_observations

from xrmcmc.io.arviz.names import SOURCE_ATTRIBUTE
from xrmcmc.models.data import Dims, is_recordable, is_reserved


class Labels:
    """`coords` has the labels of those dimensions that have any."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self.coords = {dim: _array(labels) for dim, labels in model.coords.items() if labels is not None}
        self._lengths = {dim: len(labels) for dim, labels in self.coords.items()}

    def dims(self, name: str, shape: tuple[int, ...]) -> Dims:
        """The dimensions of a variable, or of its log density, which lacks the last ones if it is multivariate."""
        declared = [*self._model.named_vars_to_dims.get(name, ()), *[None] * len(shape)]
        dims: list[str] = []
        for axis, (dim, length) in enumerate(zip(declared, shape)):
            if dim is not None and is_reserved(dim):
                raise ValueError(f"The name {dim!r} is reserved in a run. Give that dimension another.")
            if dim is None or dim in dims:
                dim = f"{name}_dim_{axis}"
            if self._lengths.setdefault(dim, length) != length:
                raise ValueError(
                    f"{name} has {length} along {dim!r}, which has length {self._lengths[dim]} elsewhere. "
                    "Give pm.set_data the new coords too."
                )
            dims.append(dim)
        return tuple(dims)

    def data(self, taken: set[str]) -> dict[str, xr.Variable]:
        """The observed and constant data, but for those whose names are taken."""
        recorded = {}
        for group, find in (("observed_data", find_observations), ("constant_data", find_constants)):
            for name, given in find(self._model).items():
                value = np.array(given)
                if is_recordable(value) and not (name in taken or name in recorded or is_reserved(name)):
                    attrs = {SOURCE_ATTRIBUTE: f"{group}/{name}"}
                    recorded[name] = xr.Variable(self.dims(name, value.shape), value, attrs)
        return recorded


def _array(labels: Any) -> np.ndarray:
    """Labels in a form that an archive can hold: numbers, times or text."""
    index = pd.Index(list(labels), tupleize_cols=False)
    array = index.to_numpy()
    return array if array.dtype.kind != "O" else np.array([str(label) for label in index])
