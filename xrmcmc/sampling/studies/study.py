"""A study: from a dict of models to the calls that sample them, and from their runs to one Dataset."""

import json
import os
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from xrmcmc.errors import count, first_few, require_choice, warn
from xrmcmc.io.archives import ARCHIVE_SUFFIXES, gather_small
from xrmcmc.io.limits import in_turn
from xrmcmc.io.load import load
from xrmcmc.io.netcdf import segments
from xrmcmc.runs.variants.combine import combine_keyed
from xrmcmc.runs.variants.keys import Key, keys_of, require_distinct
from xrmcmc.sampling.settings import checked_seed, seed_for
from xrmcmc.sampling.studies.batch import Batch
from xrmcmc.sampling.studies.files import file_name

MISSING = "missing_variants"


class Study:
    """`calls` holds the arguments of `sample` for each variant's name. `options` are those that all share."""

    def __init__(
        self,
        models: Mapping[Any, Any],
        factors: str | Sequence[str] | None,
        to: str | os.PathLike[str] | None,
        options: Mapping[str, Any],
    ) -> None:
        if not models:
            raise ValueError("The study has no models. Pass a dict such as {'pooled': model}.")
        self._keys = _checked_keys(models, factors)
        self._folder = None if to is None else Path(to).expanduser().absolute()
        self._bytes = 0
        seed = None if options["seed"] is None else checked_seed(options["seed"])
        self.calls: dict[Any, dict[str, Any]] = {}
        for key, given in zip(self._keys, models.values()):
            own = dict(given) if isinstance(given, Mapping) else {"model": given}
            for option in own:
                require_choice(f"option for the variant {key.name!r}:", option, ["model", *options])
            if "model" not in own:
                raise ValueError(f"The options of {key.name!r} lack its model, as in {{'model': model, 'draws': 500}}.")
            self.calls[key.name] = {
                **options,
                "seed": None if seed is None else seed_for(seed, str(key.name)),
                **own,
                "to": self._folder and self._folder / file_name(key),
                "attrs": key.attributes,
            }

    def make_folder(self) -> None:
        if folder := self._folder:
            if not folder.is_dir() and (folder.exists() or folder.suffix.lower() in ARCHIVE_SUFFIXES):
                raise ValueError(f"A study writes one archive for each variant, so to= names a folder, not {folder}.")
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def _stays_on_disk(self) -> bool:
        return self._folder is not None and self._bytes > segments.LARGEST_EAGER and find_spec("dask") is not None

    def keep(self, name: Any, run: xr.Dataset) -> xr.Dataset | None:
        """What to hold in memory of a run that has just finished."""
        self._bytes += run.nbytes
        if not self._stays_on_disk:
            return run
        run.close()
        return None

    def combined(self, batch: Batch) -> xr.Dataset:
        """The variants that finished, with a warning of the others. If none did, their first error is raised."""
        if not batch.runs:
            batch.whole()
        keys = [key for key in self._keys if key.name in batch.runs]
        runs = batch.runs
        if self._stays_on_disk:
            runs = {name: load(self.calls[name]["to"], chunks="auto") for name in in_turn(runs)}
        missing = {name: _reason(batch.errors.get(name)) for name in self.calls if name not in runs}
        for run in runs.values():  # A file keeps them in an order of its own, which would show in the record.
            run.attrs = dict(sorted(run.attrs.items()))
        try:
            study = combine_keyed(keys, runs.values(), gather=gather_small)
        except (ValueError, MemoryError) as error:
            error.runs = runs  # type: ignore[union-attr]
            error.add_note("Nothing is lost: the runs are this exception's `.runs` (at a prompt: sys.last_value.runs).")
            raise
        finally:
            self._warn_of_missing(batch)
        if missing:
            study.attrs[MISSING] = json.dumps({str(name): reason for name, reason in missing.items()})
        return study

    def _warn_of_missing(self, batch: Batch) -> None:
        total = count(len(self.calls), "variant")
        if batch.errors:
            name, error = next(iter(batch.errors.items()))
            warn(
                f"Sampling failed in {len(batch.errors):,} of {total}, which the result leaves out: "
                f"{first_few(map(repr, batch.errors))}. attrs[{MISSING!r}] has each one's error, and a study of that "
                f"variant alone raises it. In {name!r} it was {_reason(error)}"
            )
        if batch.interrupted:
            resumes = " The same call goes on with the others." if self._folder else ""
            warn(
                f"The study was interrupted. The result has the {len(batch.runs):,} of {total} that finished.{resumes}"
            )


def _checked_keys(models: Mapping[Any, Any], factors: str | Sequence[str] | None) -> list[Key]:
    """A seed and a file are named after the key's text, which must be the same in every process."""
    keys = keys_of(models, factors)
    for key in keys:
        if not isinstance(key.name, str | int | float | np.number):
            raise ValueError(f"A variant's name must be text, a number or a tuple of them, not {key.name!r}.")
    require_distinct([Key(str(key.name)) for key in keys])
    return keys


def _reason(error: Exception | None) -> str:
    return "interrupted" if error is None else f"{type(error).__name__}: {error}"
