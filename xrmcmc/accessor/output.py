"""The accessor's ways out: tables of draws, pictures and files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from xrmcmc import containers
from xrmcmc.accessor.base import Base, Data
from xrmcmc.io.arviz.write import to_datatree
from xrmcmc.summaries import extraction, frames

if TYPE_CHECKING:
    from xrmcmc.plots import Plots


class Output(Base[Data]):
    @property
    def plot(self) -> Plots:
        """The pictures, such as `plot.trace()`. Matplotlib is loaded on first use.

        Examples
        --------
        >>> callable(run.mcmc.plot.trace)
        True
        """
        from xrmcmc.plots import Plots

        return Plots(containers.flatten(self._source))

    def report(
        self, path: str | os.PathLike[str], *, title: str | None = None, replicated: Any = None, observed: Any = None
    ) -> Path:
        """Write one self-contained page: the verdict, the summary, pictures, checks of fit, and how the run was made.

        Parameters
        ----------
        path
            The file to write. One that exists is replaced only if its name ends in .html or .htm.
        title
            The heading of the page.
        replicated, observed
            Data for a predictive check, as in `plot.predictive`. ArviZ's predictive groups are found without them.

        Returns
        -------
        pathlib.Path
            The file.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     run.mcmc.select("mu").report(f"{folder}/run.html").name
        'run.html'
        """
        from xrmcmc.report.page import write_report

        runs = containers.flatten(self._source)
        return write_report(runs, path, title=title, replicated=replicated, observed=observed)

    def save(
        self, path: str | os.PathLike[str], *, layout: str = "flat", compress: bool = False, data: bool = True
    ) -> None:
        """Write a netCDF4 archive, which `xrmcmc.load` gives back unchanged.

        Whatever happens, the file ends up wholly old or wholly new. A tree keeps all its groups.

        Parameters
        ----------
        path
            The file to write. A name that promises another format, such as .csv, is refused.
        layout
            "flat", or "arviz" for ArviZ's groups.
        compress
            Whether to use zlib, which is lossless and slower.
        data
            False leaves out the model's data, as when they may not be shared.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     run.mcmc.save(f"{folder}/run.nc")
        ...     xrmcmc.load(f"{folder}/run.nc").identical(run)
        True
        """
        from xrmcmc.io.netcdf.write import save

        save(containers.as_saved(self._source), path, layout=layout, compress=compress, data=data)

    def to_dataframe(self, *, form: str = "wide") -> pd.DataFrame:
        """The draws as a table, without padding. Data, and ArviZ's prior and predictive groups, are left out.

        Parameters
        ----------
        form
            "wide" has a column for each element, and chain and draw as its index. "long" has the columns `chain`,
            `draw`, `parameter` and `value`. Variants and their factors come before `chain`.

        Returns
        -------
        pandas.DataFrame
            A table whose own `.mcmc` gives the run's results.

        Examples
        --------
        >>> run.mcmc.to_dataframe().columns.tolist()
        ['mu', 'theta[0]', 'theta[1]']
        """
        return frames.to_dataframe(containers.flatten(self._source), form=form)

    def extract(self, n: int | None = None, *, seed: Any = None) -> Data:
        """The kept draws of all chains, pooled along the dimension `sample`, for use outside this package.

        Parameters
        ----------
        n
            How many draws each run gives, chosen at random without repeats and left in their order; by default all.
        seed
            Anything that `numpy.random.default_rng` takes.

        Returns
        -------
        xarray object
            Without marked warm-up or padding, except that variants with fewer draws end in NaN. The coordinates
            `chain` and `draw` say where each came from, so `.mcmc` works on it too. A weighted run goes through
            `resample` first, so that the draws weigh the same.

        Examples
        --------
        >>> run.mcmc.extract(100, seed=1)["theta"].shape
        (100, 2)
        """
        return self._alike(extraction.extract, n=n, seed=seed)

    def to_datatree(self) -> xr.DataTree:
        """The run in ArviZ's groups, with any marked warm-up in groups of its own.

        Returns
        -------
        xarray.DataTree
            What ArviZ's functions take.

        Examples
        --------
        >>> list(run.mcmc.to_datatree().children)
        ['posterior']
        """
        return self._apply(to_datatree)
