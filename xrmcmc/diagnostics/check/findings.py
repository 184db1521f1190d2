"""What `check` finds, as data, and the one place where that is put in words."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from xrmcmc.errors import first_few
from xrmcmc.runs.description import WALKERS, how_to_mark_padding

PROBLEM, ADVICE, NOTE = "problem", "advice", "note"

# Each kind of finding with its role and its sentence, whose fields are the finding's details.
_WORDING = {
    "divergences": (PROBLEM, "There were {transitions:,} divergent transitions, in {chains}."),
    "low_bfmi": (PROBLEM, "E-BFMI is under {limit:g} in {bfmi}."),
    "bad_statistic": (PROBLEM, "{name} has NaN or infinite values, so the sampler cannot be judged."),
    "empty_draws": (PROBLEM, "NaN fills every variable in part of the run: {gaps}."),
    "nothing_moves": (PROBLEM, "Nothing moves: every element is constant."),
    "nothing_left": (PROBLEM, "There is nothing to judge: every parameter is NaN in every draw."),
    "absent_elements": (PROBLEM, "NaN in every draw: {elements}."),
    "high_pareto_k": (
        PROBLEM,
        "A few draws carry the importance weights: their Pareto k is {k:.2f}, over {limit:.2f}.",
    ),
    "nested": (
        PROBLEM,
        "These are nested samples, not chains, so R-hat and ESS cannot judge them. Their weighted estimates stand. "
        "For convergence, go by the nested sampler's own checks, or compare independent runs.",
    ),
    "missed_mode": (PROBLEM, "The chains missed about {share:.0%} of the posterior{places}."),
    "temper": (
        ADVICE,
        'More draws will not reach another mode: sample again with temperatures="auto". If the modes only swap '
        "labels, as in a mixture, declare the components Ordered and sample again, or keep this run and allow them "
        "with check(max_missed_mass=1).",
    ),
    "allowed_mode": (NOTE, "As allowed, the chains missed about {share:.0%} of the posterior{places}."),
    "density_gap": (
        NOTE,
        "The chains' means of lp__ differ by up to {gap:,.1f}: chain {lowest} is below chain {highest}.",
    ),
    "rare_swaps": (PROBLEM, "Rungs {colder} and {hotter} of the ladder make only {rate:.1%} of their swaps."),
    "add_temperatures": (ADVICE, 'States hardly pass that place: give more temperatures, or temperatures="auto".'),
    "few_round_trips": (
        PROBLEM,
        "Only {trips:.1f} states per chain came down from the hottest rung, under {least}, so a mode may be missing.",
    ),
    "tempered": (
        NOTE,
        "Tempered on {rungs} rungs, with swap rates of {rate:.0%} or more and {trips:,.0f} round trips per chain.",
    ),
    "mend_weights": (ADVICE, "The draws are too far from the posterior that the weights aim at: sample it directly."),
    "weighted": (NOTE, "The draws are weighted. ESS allows for that; R-hat judges the chains as they were drawn."),
    "weighted_single": (NOTE, "If these are nested samples, they are not a chain, and this verdict does not apply."),
    "draw_more": (ADVICE, "Draw more: about {draws:,} kept draws per chain, which is {more:,} more."),
    "draw_more_later": (ADVICE, "Once that is mended, {elements} may need more draws."),
    "mend_divergences": (
        ADVICE,
        "More draws will not remove divergences: reparameterise (a non-centred form suits hierarchies), "
        "or raise the target acceptance rate.",
    ),
    "mend_bfmi": (
        ADVICE,
        "Low E-BFMI means that the sampler cannot explore the tails: reparameterise, or use tighter priors.",
    ),
    "explain_empty_draws": (ADVICE, "If the sampler broke down there, mend the model. {along}"),
    "mend_steps": (ADVICE, "More draws will not help: check the sampler's step size and starting values."),
    "mend_nan": (ADVICE, "More draws will not help {elements}: find where the model gives NaN or infinity."),
    "mend_frozen": (
        ADVICE,
        "More draws will not help {elements} while a chain freezes: use smaller steps, or reparameterise.",
    ),
    "avoid_stalls": (ADVICE, "If a longer run freezes too, in {elements}, use smaller steps or reparameterise."),
    "mend_copies": (
        ADVICE,
        "Two chains of {elements} are copies, so they prove nothing: check for a file read twice or a seed reused.",
    ),
    "look_for_modes": (
        ADVICE,
        "More draws are unlikely to help {elements}: each chain mixes, but they disagree. "
        "Look for a parameter that the data do not identify, or for several modes, "
        'between which sample(..., temperatures="auto") can move.',
    ),
    "longer_warmup": (ADVICE, "Use a longer warm-up for {elements}: the draws have not settled."),
    "still_drifting": (
        ADVICE,
        "Some elements still drift: use a longer warm-up too, and check that the posterior is proper.",
    ),
    "decorrelate": (
        ADVICE,
        "Strong correlation slows the sampler; try centring predictors or reparameterising: {pairs}.",
    ),
    "absent": (NOTE, "Absent, being NaN in every draw: {elements}."),
    "unequal_chains": (NOTE, "The chains are of unequal length, so only the common part was judged: {gaps}."),
    "tree_depth": (
        NOTE,
        "{share:.0%} of the draws reached the greatest tree depth, {depth}, which makes NUTS slow. "
        "Rescale or reparameterise the model, or allow deeper trees.",
    ),
    "statistics_in_group": (
        NOTE,
        "No sampler statistics were seen, so divergences were not counted. ArviZ keeps them in the group "
        "sample_stats: check the whole tree, as in tree.mcmc.check().",
    ),
    "statistics_left_behind": (
        NOTE,
        "No sampler statistics were seen, so divergences and missed modes were not counted. They are in the Dataset "
        "that this came from: check that, as in run.mcmc.select('mu').check().",
    ),
    "walkers": (NOTE, WALKERS),
    "one_chain": (NOTE, "There is one chain, so only its halves were compared. Several chains reveal more."),
    "capped_ess": (NOTE, "ESS is capped at S log10 S for {elements}, whose draws are antithetic."),
    "not_numbers": (NOTE, "Left out {variables}: text, date and object variables are not judged."),
}
# How a headline names each problem.
CAUSES = {
    "divergences": "divergences",
    "missed_mode": "a missed mode",
    "rare_swaps": "rare swaps",
    "few_round_trips": "few round trips",
    "low_bfmi": "low E-BFMI",
    "bad_statistic": "NaN in the sampler's statistics",
    "empty_draws": "empty draws",
    "nothing_moves": "nothing moves",
    "nothing_left": "nothing to judge",
    "high_pareto_k": "unreliable weights",
    "nested": "nested samples are not chains",
    "absent_elements": "absent elements",
}
_PHRASES: dict[str, Callable[[Any], Any]] = {
    "elements": list,
    "variables": list,
    "chains": lambda chains: [f"chain {chain}" for chain in chains],
    "bfmi": lambda values: [f"chain {chain} ({value:.2f})" for chain, value in values],
    "pairs": lambda pairs: [f"{first} with {second} (about {value:.2f})" for first, second, value in pairs],
    "along": how_to_mark_padding,
    "places": lambda places: ", which lies apart" + (f": near {_places(places)}" if places else ""),
}


def _places(places: list[dict[str, float]]) -> str:
    texts = [", ".join(f"{label} = {value:.4g}" for label, value in place.items()) for place in places[:3]]
    return "; and near ".join(texts) + (f"; and in {len(places) - 3} more modes" if len(places) > 3 else "")


@dataclass(frozen=True)
class Finding:
    """One thing that `check` found about a run as a whole.

    Attributes
    ----------
    kind
        A fixed name for programs to test, such as "divergences", "draw_more" or "absent".
    details
        The numbers and names behind it. Where `elements` lists only the worst, `count` says how many there are.
    variant
        The run that it concerns; empty if there is only one.

    Examples
    --------
    >>> finding = Finding("divergences", {"transitions": 12, "chains": ["3"]})
    >>> finding.role, str(finding)
    ('problem', 'There were 12 divergent transitions, in chain 3.')
    """

    kind: str
    details: Mapping[str, Any] = field(default_factory=dict)
    variant: str = ""

    @property
    def role(self) -> str:
        """A "problem" fails the run, "advice" says what to do, and a "note" is merely worth knowing."""
        return _WORDING[self.kind][0]

    def __str__(self) -> str:
        fields = dict(self.details)
        for name in fields.keys() & _PHRASES:
            phrase = _PHRASES[name](fields[name])
            if isinstance(phrase, list):
                phrase = first_few(phrase, fields.get("count", len(phrase)), shown=min(len(phrase), 4))
            fields[name] = phrase
        return (f"{self.variant}: " if self.variant else "") + _WORDING[self.kind][1].format(**fields)
