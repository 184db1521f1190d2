"""The accessor's steps, which turn draws into other draws."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Self, TypeAlias

import xarray as xr

from xrmcmc import containers
from xrmcmc.accessor.base import Base, Data
from xrmcmc.engine import functions, weighting
from xrmcmc.runs.operations import relabelling, split, trimming

Names: TypeAlias = Hashable | list[Hashable]


def _listed(names: Any) -> list[Hashable]:
    return [] if names is None else list(names) if isinstance(names, list | tuple | set) else [names]


class Steps(Base[Data]):
    def warmup(self, n: int | None = None, *, fraction: float | None = None) -> Self:
        """Drop each chain's warm-up.

        By default that is what is marked as warm-up; nothing, where it is marked as removed already; and
        otherwise the first half of each chain's own draws.

        Parameters
        ----------
        n
            Drop exactly this many draws from the start of each chain, whatever is marked. Marked draws that
            stay are relabelled, so `warmup(0)` lets statistics see the warm-up.
        fraction
            Drop this share of each chain instead.

        Returns
        -------
        Draws
            The kept draws, marked so that a second `warmup()` drops nothing.

        Raises
        ------
        ValueError
            If a chain would be left with no draws, or the chains are split already.

        References
        ----------
        Gelman et al. (2013), Bayesian Data Analysis, section 11.4. doi:10.1201/b16018

        Examples
        --------
        >>> run.mcmc.warmup().data.sizes["draw"], run.mcmc.warmup(200).warmup().data.sizes["draw"]
        (500, 800)
        """
        return type(self)(self._alike(trimming.warmup, draws=n, fraction=fraction))

    def split(self) -> Self:
        """Cut each chain in half, so that m chains become 2m.

        An odd length loses its middle draw, and chains of unequal length are first cut to the shortest, with a
        warning. Nothing is split twice, so `split().rhat()` equals `rhat()`.

        Returns
        -------
        Draws
            The halves. The coordinate `parent_chain` says where each came from.

        Examples
        --------
        >>> run.mcmc.split().data["mu"].shape
        (8, 500)
        """
        return type(self)(self._alike(split.split))

    def thin(self, k: int | None = None, *, max_draws: int | None = None) -> Self:
        """Keep every k-th draw of each chain, counting from its first kept one.

        Parameters
        ----------
        k
            The step.
        max_draws
            Instead of `k`: use the smallest step that leaves each run at most this many draws, over all its chains.

        Returns
        -------
        Draws
            The draws that remain, with their labels.

        Examples
        --------
        >>> run.mcmc.thin(max_draws=400).data["mu"].shape
        (4, 100)
        """
        return type(self)(self._alike(trimming.thin, every=k, max_draws=max_draws))

    def select(self, *names: Names, regex: str | None = None, exclude: Names = None) -> Self:
        """Have statistics cover only some variables or elements. `draws["mu"]` is short for `select("mu")`.

        Parameters
        ----------
        *names
            Variables, which may be sampler statistics or the log-likelihood. Or elements, by their labels in a
            table, such as "theta[2]", or as a file spells them, such as "theta.2".
        regex
            Also the variables in whose name this pattern is found. It reaches sampler statistics only if it
            holds `__`, and log-likelihoods only if it holds `lik`.
        exclude
            A variable or element, or a list of them, to leave out: of those named, or else of all.

        Returns
        -------
        Draws
            Those variables. The data, weights, marks and sampler statistics stay, so `check` still sees divergences.
            Where only some elements of `theta` are left, they lie along a new dimension, `theta_element`.

        Examples
        --------
        >>> list(run.mcmc.select(regex="^th").summary().index)
        ['theta[0]', 'theta[1]']
        >>> list(run.mcmc.select(exclude="theta[0]").summary().index)
        ['mu', 'theta[1]']
        """
        wanted = [each for name in names for each in (name if isinstance(name, list) else [name])]
        return type(self)(containers.select(self._source, wanted, regex, _listed(exclude)))

    def __getitem__(self, names: Names) -> Self:
        return self.select(names)

    __iter__ = None  # Python would otherwise iterate by asking for 0, 1, 2 and so on.

    def sel(
        self,
        indexers: Mapping[Any, Any] | None = None,
        method: str | None = None,
        tolerance: Any = None,
        drop: bool = False,
        **more_indexers: Any,
    ) -> Self:
        """Choose variants, chains, draws or elements by their labels, as `Dataset.sel` does.

        Parameters
        ----------
        indexers, **more_indexers
            For each dimension, a label, a list or a slice. A factor, or any other coordinate along a dimension,
            keeps all that match. In a tree, `variant` chooses among the children.
        method, tolerance, drop
            As in xarray.

        Returns
        -------
        Draws
            What was chosen, with its marks and sampler statistics. `chain` and `draw` stay dimensions.

        Examples
        --------
        >>> run.mcmc.sel(chain=[0, 2], draw=slice(100, 199)).data["mu"].shape
        (2, 100)
        """
        options = {"method": method, "tolerance": tolerance, "drop": drop}
        wanted = {**(indexers or {}), **more_indexers}
        return type(self)(containers.index(self._source, wanted, by_label=True, **options))

    def isel(self, indexers: Mapping[Any, Any] | None = None, drop: bool = False, **more_indexers: Any) -> Self:
        """Choose variants, chains, draws or elements by their positions, as `Dataset.isel` does.

        Parameters
        ----------
        indexers, **more_indexers
            For each dimension, a position, a list or a slice. Positions count marked warm-up and padding too.
        drop
            As in xarray.

        Returns
        -------
        Draws
            What was chosen, with its marks and sampler statistics. `chain` and `draw` stay dimensions.

        Examples
        --------
        >>> run.mcmc.isel(chain=0, draw=slice(-50, None)).data["mu"].shape
        (1, 50)
        """
        wanted = {**(indexers or {}), **more_indexers}
        return type(self)(containers.index(self._source, wanted, by_label=False, drop=drop))

    def pipe(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Pass the xarray object through a function, and go on with what it returns.

        Parameters
        ----------
        function
            Takes the Dataset, or each of a tree's, or the DataArray.
        *args, **kwargs
            Its further arguments.

        Returns
        -------
        Draws or other
            `Draws` if the result has a `draw` dimension, and otherwise the result itself. Marks, weights and sampler
            statistics that the function dropped, or changed by arithmetic on the whole Dataset, are put back.

        Raises
        ------
        ValueError
            If those cannot be put back, because the function has also changed the runs, chains or draws; or if it
            is unclear whether it meant to change them.

        Examples
        --------
        >>> list(run.mcmc.pipe(lambda d: d[["mu"]].rename(mu="level")).summary().index)
        ['level']
        """

        def call(data: Any) -> Any:
            result = function(data, *args, **kwargs)
            return result._source if isinstance(result, Base) else result

        result, holds_draws = containers.pipe(self._source, call)
        return type(self)(result) if holds_draws else result

    def relabel(
        self,
        *,
        by: Hashable,
        dim: Names = None,
        labels: Names | Mapping[Hashable, int] = None,
        unrelated: Names = None,
    ) -> Self:
        """Undo label switching in a mixture, by putting the components of each draw in rising order of one variable.

        Every variable with draws along `dim` is reordered. Quantities that name a component, such as a difference
        between the first two, are not: derive them afterwards. If `sample` found that the chains missed other
        orderings, `check` still fails; `check(max_missed_mass=1)` allows for that.

        Parameters
        ----------
        by
            A variable with one number for each component. Choose one that sets the components well apart.
        dim
            The dimension that counts the components; by default that of `by`. Give a list if it goes by several
            names, as for the rows and columns of a transition matrix, or the variables of a Stan file.
        labels
            The variables whose values are the numbers of components, such as latent classes. They may count from 0
            or 1. If their values do not show which, give a dict from each name to its first number.
        unrelated
            Dimensions and variables that look like the above, but have nothing to do with the components.

        Returns
        -------
        Draws
            The same draws, reordered. A component that is NaN in `by` keeps its place.

        Raises
        ------
        ValueError
            If another dimension is as long as `dim`, or another variable's values could number the components, and
            you have not said what it is.

        References
        ----------
        Stephens (2000), Dealing with label switching in mixture models. doi:10.1111/1467-9868.00265

        Examples
        --------
        >>> run.mcmc.relabel(by="theta").mean()["theta"].round(1).values
        array([-0.6,  0.6])
        """
        firsts = dict(labels) if isinstance(labels, Mapping) else dict.fromkeys(_listed(labels))
        options = {"by": by, "dims": _listed(dim), "labels": firsts, "unrelated": _listed(unrelated)}
        return type(self)(self._alike(relabelling.relabel, **options))

    def derive(self, /, **estimands: Callable[[xr.Dataset], Any] | Any) -> Self:
        """Add variables that are computed from the draws.

        Parameters
        ----------
        **estimands
            For each new name, a function of the run, or an array. A function sees one run at a time, and the
            variables added before it. Marked warm-up does not enter the values of the kept draws.

        Returns
        -------
        Draws
            The run with the new variables. Where one depends on a draw that is NaN, it is NaN, even if it is a
            comparison or a sum. `Dataset.assign` is the way to skip NaN.

        Examples
        --------
        >>> run.mcmc.derive(gap=lambda d: d["theta"][..., 0] - d["theta"][..., 1]).sd()["gap"].round(1).item()
        1.4
        """
        return type(self)(self._apply(functions.derive, estimands=estimands))

    def groupby(self, name: Names) -> Self:
        """Treat each group as a run of its own, and label results by group. Chains are never pooled across runs.

        Parameters
        ----------
        name
            A dimension, or a coordinate along one, such as a factor; or a list of these. They lead the index of
            tables. Groups by `chain` itself, or by several coordinates along it, lie along a new dimension `group`.

        Returns
        -------
        Draws
            The same draws as several runs.

        Examples
        --------
        >>> starts = run.assign_coords(start=("chain", ["low", "low", "high", "high"]))
        >>> starts.mcmc.groupby("start").rhat()["mu"].dims
        ('start',)
        """
        return type(self)(containers.groupby(self._source, _listed(name)))

    def reweight(self, log_ratio: xr.DataArray | Callable[[xr.Dataset], xr.DataArray]) -> Self:
        """Turn to a nearby posterior without sampling again, by Pareto-smoothed importance sampling.

        Parameters
        ----------
        log_ratio
            For each draw, the log of the new density over the old, up to a constant; -inf leaves a draw out.
            A DataArray, or a function of the run that gives one. It multiplies any weights that the run has.

        Returns
        -------
        Draws
            The run with `log_weight__`, which later statistics honour, and `pareto_k__`. If k is too high, a
            few draws carry all the weight: there is a warning, and `check` fails.

        References
        ----------
        Vehtari, Simpson, Gelman, Yao and Gabry (2024), Pareto smoothed importance sampling.
        doi:10.48550/arXiv.1507.02646

        Examples
        --------
        One more observation of `mu`, 4 with sd 1, moves its mean from 3 to 3.5.

        >>> run.mcmc.reweight(lambda d: -0.5 * (4 - d["mu"]) ** 2).mean()["mu"].round(1).item()
        3.5
        """
        return type(self)(self._alike(weighting.reweight, log_ratio=log_ratio))

    def resample(self, n: int | None = None, *, seed: Any = None) -> Self:
        """Trade importance weights for repeats, by systematic resampling. Drop any warm-up first.

        Parameters
        ----------
        n
            How many draws each run gets; by default as many as the largest has.
        seed
            Anything that `numpy.random.default_rng` takes.

        Returns
        -------
        Draws
            Equally weighted draws, as one chain. They keep their order, so ESS still allows for the repeats, and
            `check` still fails if the weights were unreliable. Estimates are noisier than the weighted ones.

        References
        ----------
        Kitagawa (1996), Monte Carlo filter and smoother for non-Gaussian nonlinear state space models.
        doi:10.1080/10618600.1996.10474692

        Examples
        --------
        >>> run.mcmc.reweight(0.3 * run["mu"]).resample(500, seed=1).data["mu"].shape
        (1, 500)
        """
        return type(self)(self._alike(weighting.resample, n=n, seed=seed))
