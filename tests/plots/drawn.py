"""Runs to draw, and ways to read back what was drawn."""

from functools import cache
from itertools import combinations, product

import numpy as np
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import xrmcmc
from tests.simulate import DATA, ar1, labelled_run, run_of

ELEMENT_PLOTS = ("trace", "rank", "autocorr", "running", "density", "pair", "forest")
NAMES = ["<script>alert(1)</script>", r"$\bad$", "=1+1", "_hidden", "</script><!--"]


@cache
def schools(form="centred"):
    return xrmcmc.load(DATA / "eight_schools" / f"{form}_*.csv")


def broken_run(elements=10):
    """With kept warm-up, and a different fault in each of the first ten elements."""
    values = ar1(1, (4, 500, max(elements, 10)))
    values[3, :, 0] *= 3
    values[0, :, 1] += 3
    values[:, :, 2] = 4
    values[2, 300, 3] = np.nan
    values[:, :, 4] = np.round(values[:, :, 4])
    values[1, 150:450, 5] = values[1, 150, 5]
    values[:, :, 6] += 1e9
    values[:, :, 7] *= 1e-200
    values[:, :, 8] = np.inf
    values[:, :, 9] *= 1e200
    labels = [
        "wide",
        "apart",
        "constant, with a label that goes on and on and on and on",
        *map(str, range(3, elements)),
    ]
    coordinates = {"draw": np.arange(-100, 400), "k": labels[:elements]}
    return xr.Dataset({"b": (("chain", "draw", "k"), values[..., :elements])}, coordinates)


def named_run():
    values = ar1(2, (2, 100, len(NAMES)))
    return xr.Dataset({name: (("chain", "draw"), values[..., n]) for n, name in enumerate(NAMES)})


def nested_run(live=200):
    """Nested samples of a standard normal likelihood in two dimensions, under a flat prior on a disc of radius 1000."""
    log_volume = -np.arange(1, 20 * live)[None] / live
    radius, angle = 1000 * np.exp(log_volume / 2), np.random.default_rng(0).uniform(0, 2 * np.pi, log_volume.shape)
    run = run_of(x=radius * np.cos(angle), y=radius * np.sin(angle), log_weight__=log_volume - radius**2 / 2)
    return run.assign(nested__=np.int8(1))


def joined(*runs):
    return xr.concat([xrmcmc.combine(run, along="chain") for run in runs], "chain", join="outer")


def runs_with_gaps():
    run = labelled_run(chains=3, draws=120)
    long, short = run.isel(chain=[0, 1]), run.isel(chain=[2], draw=slice(50))
    groups = {
        "posterior": run,
        "prior": labelled_run(1, 1, 70),
        "posterior_predictive": run[["theta"]].rename(theta="y"),
        "observed_data": xr.Dataset({"y": ("school", [1.0, 2, 3])}, {"school": run.school}),
    }
    relabelled = run.isel(chain=[2]).assign_coords(draw=np.arange(120) * 2 + 61)
    return {
        "absent": run.assign(tau=run.tau * np.nan),
        "all absent": xrmcmc.from_arrays({"mu": np.full((2, 50), np.nan), "tau": np.full((2, 50), np.nan)}),
        "dead chain": run.where(run.chain != run.chain[1]),
        "unequal": joined(long, short).mcmc.warmup().data,
        "other labels": joined(long, relabelled),
        "arviz": xrmcmc.from_arviz(xr.DataTree.from_dict(groups)),
    }


def parts(parent, gid):
    return parent.findobj(lambda artist: artist.get_gid() == gid)


def lines(parent, gid):
    return [path.vertices for part in parts(parent, gid) for path in part.get_paths()]


def titles(figure, side="left"):
    return [title for axes in figure.axes if (title := axes.get_title(side))]


def caption(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in parts(figure, "caption"))


def legend(figure):
    return [text.get_text() for each in figure.legends for text in each.get_texts()]


def rendered_texts(figure):
    """The text and the box of everything that reaches the canvas."""
    seen, draw, canvas = {}, Text.draw, FigureCanvasAgg(figure)

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            seen[id(text)] = (text.get_text(), text.get_window_extent(renderer))

    Text.draw = record
    try:
        canvas.draw()
    finally:
        Text.draw = draw
    return list(seen.values())


def assert_legible(figure):
    texts = rendered_texts(figure)
    assert texts
    for text, box in texts:
        assert figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1), f"{text!r} is cut off"
    for (one, first), (other, second) in combinations(texts, 2):
        assert not first.padded(-0.5).overlaps(second.padded(-0.5)), f"{one!r} overlaps {other!r}"


def spread(line):
    """The sd of a drawn density."""
    return np.sqrt(np.cov(line[:, 0], aweights=line[:, 1], ddof=0))


def rows(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


@cache
def study(replicates=2):
    """Variants by prior, size and replicate, with `mu` near 10 times the prior's position plus the size."""
    keys = product(enumerate(["wide", "narrow"]), [20, 5, 10, 40], range(replicates))
    runs = {
        (prior, n, replicate): run_of(mu=10 * p + n + ar1(seed, (2, 60)), tau=np.exp(ar1(seed + 1, (2, 60))))
        for seed, ((p, prior), n, replicate) in enumerate(keys)
    }
    return xrmcmc.combine(runs, factors=["prior", "n", "replicate"])
