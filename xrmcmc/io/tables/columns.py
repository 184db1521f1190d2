"""Some columns of a DataFrame, under the names that they will have in a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xrmcmc.numerics.gather import as_slice


@dataclass
class Columns:
    """Choosing and renaming columns here copies nothing, however wide the frame is."""

    frame: pd.DataFrame
    positions: np.ndarray
    names: list[str]
    dtypes: list[np.dtype]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Columns":
        dtypes = frame.dtypes.tolist()
        plain = {dtype: numpy_dtype(dtype) for dtype in set(dtypes)}
        names = [str(name) for name in frame.columns.tolist()]
        return cls(frame, np.arange(len(names)), names, [plain[dtype] for dtype in dtypes])

    def subset(self, kept: Sequence[int]) -> "Columns":
        names, dtypes = [self.names[i] for i in kept], [self.dtypes[i] for i in kept]
        return Columns(self.frame, self.positions[list(kept)], names, dtypes)

    def matrix(self, columns: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Some columns as a (row, column) matrix: a view, if they lie evenly in one block of the frame."""
        positions = self.positions[columns]
        part = self.frame.iloc[:, as_slice(positions) if (np.diff(positions) > 0).all() else positions]
        has_pandas_types = dtype.kind in "fO" and not all(
            isinstance(own, np.dtype) for own in set(part.dtypes.tolist())
        )
        return part.to_numpy(dtype, na_value=np.nan) if has_pandas_types else part.to_numpy(dtype)

    def column(self, column: int) -> np.ndarray:
        return self.matrix(np.array([column]), self.dtypes[column])[:, 0]


def numpy_dtype(dtype: Any) -> np.dtype:
    """Nullable numbers become floats, and pandas' other own types objects."""
    return dtype if isinstance(dtype, np.dtype) else np.dtype(float if dtype.kind in "biuf" else object)
