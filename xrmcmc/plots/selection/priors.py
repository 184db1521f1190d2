"""Finding the draws from the prior that go with each element."""

from typing import Any

import xarray as xr

from xrmcmc.containers import flatten
from xrmcmc.errors import first_few
from xrmcmc.plots.selection.catalogue import Catalogue, Selection
from xrmcmc.plots.selection.elements import Element, Source, gathered, sources_of
from xrmcmc.runs.conventions import CHAIN, DRAW, group_of
from xrmcmc.runs.variants.combine import declare_padding

_GROUP = "prior"


def apart_from_prior(catalogue: Catalogue, prior: Any) -> tuple[Catalogue, dict[str, Source]]:
    """The posterior's runs, and by their names the runs that hold their priors."""
    if prior is not True:
        return catalogue, _matched(catalogue.sources, _given(prior))
    others = [source for source in catalogue.sources if not source.is_prior]
    if 0 < len(others) < len(catalogue.sources):
        priors = [source for source in catalogue.sources if source.is_prior]
        return catalogue.only(others), _matched(others, priors)
    found = {source.name: group for source in others if (group := _group_in(source))}
    if not found:
        raise ValueError(
            "prior=True needs draws from the prior beside those from the posterior, such as ArviZ's group 'prior'. "
            "Or give them, as in prior=xrmcmc.sample(model, prior_only=True)."
        )
    return catalogue, found


def _given(prior: Any) -> list[Source]:
    prior = prior.data if hasattr(prior, "summary") and hasattr(type(prior), "data") else prior  # The end of a chain.
    if isinstance(prior, xr.DataTree) and _GROUP in prior.children:
        prior = prior.children[_GROUP].to_dataset()
    try:
        runs = flatten(prior)
    except TypeError:
        raise ValueError(f"prior= must be True, or a run of draws from the prior, not {prior!r:.40}.") from None
    return [_group_in(source) or source for source in sources_of(runs)]


def _group_in(source: Source) -> Source | None:
    """ArviZ's group of a run, as a run of its own."""
    names = {name: place[1] for name in source.run.data_vars if (place := group_of(name)) and place[0] == _GROUP}
    if not names:
        return None
    group = source.run[list(names)].reset_coords(drop=True).rename(names)
    group = group.rename({f"{_GROUP}_{dim}": dim for dim in (CHAIN, DRAW) if f"{_GROUP}_{dim}" in group.dims})
    # Beside other variants' priors, this one may have been padded.
    return Source(source.name, declare_padding(group, CHAIN) if source.is_variant else group, is_variant=True)


def _matched(posteriors: list[Source], priors: list[Source]) -> dict[str, Source]:
    """A single prior goes with every variant, and several go by name."""
    if len(priors) == 1:
        return dict.fromkeys((source.name for source in posteriors), priors[0])
    by_name = {source.name: source for source in priors}
    if not any(source.name in by_name for source in posteriors):
        raise ValueError(
            f"There are several priors, {first_few(by_name)}, and nothing says which goes with which run. "
            "Give prior= one run, or variants with the names of the posterior's."
        )
    return by_name


def priors_of(selection: Selection, sources: dict[str, Source]) -> dict[Element, Element]:
    """The prior of each element that has one. Variants with one prior share its elements."""
    wanted = gathered((e for e in selection.elements if e.variant in sources), lambda e: sources[e.variant])
    found: dict[Element, Element] = {}
    for source, elements in wanted.items():
        labels = dict.fromkeys(element.label for element in elements)
        read = {e.label: e for e in source.read({k: v for label in labels for k, v in source.find(label).items()})}
        found |= {element: read[element.label] for element in elements if element.label in read}
    if not found:
        has = first_few(dict.fromkeys(label for each in wanted for v in each.variables for label in each.labels(v)))
        raise ValueError(f"The prior has no draws of {first_few(selection.by_label())}. It has {has or 'none'}.")
    return found
