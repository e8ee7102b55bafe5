"""A check's verdict in words, for the report, the notebook and the terminal."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from math import isfinite
from typing import NamedTuple

from tatonne.core.checks import Verdict
from tatonne.core.numbers import SPOKEN_FIGURES, counted, is_fraction, listed, show, show_interval, spoken
from tatonne.core.panels import Metric

_BOUND = re.compile(r"-?\d[\d.]*(?:e[-+]\d+)?")
_USUAL_FIGURES = 4
_FLAW_WORDS = {"pass": "flaw found", "fail": "flaw not found", "inconclusive": "inconclusive"}


class Finding(NamedTuple):
    """What is said of one check."""

    word: str
    """The verdict. A flaw that was looked for is "found", and never "passes"."""
    tone: str
    """Which colour it gets: "pass", "fail", "inconclusive" or "flaw"."""
    claim: str
    found: str


def finding(check: Verdict, meanings: Mapping[str, Metric]) -> Finding:
    """A check's claim and what was found, in one unit, and with as many figures as the claim has."""
    metric = meanings.get(check.metric)
    subject, is_, limits = check.claim.rpartition(" is ")
    bounds = [Decimal(bound).normalize() for bound in _BOUND.findall(limits)]
    figures = max((len(bound.as_tuple().digits) for bound in bounds), default=0)
    scale, sign = (100, "%") if is_fraction(metric) else (1, "")
    unit = f" {metric.unit}" if metric is not None and metric.unit and not sign else ""
    if sign:
        limits = _BOUND.sub(lambda bound: f"{scale * float(bound[0]):.10g}%", limits)
    elif figures <= SPOKEN_FIGURES:
        limits = _BOUND.sub(lambda bound: spoken(float(bound[0])), limits)

    is_fine = figures > _USUAL_FIGURES and isfinite(check.value)
    found = f"{scale * check.value:.{figures}g}{sign}" if is_fine else show(check.value, metric)
    found += unit if isfinite(check.value) else ""
    if interval := show_interval(check.low, check.high, metric):
        found += f" ({interval})"
    if check.case:
        found += f" in {check.case}"
    return Finding(
        word=_FLAW_WORDS[check.verdict] if check.flaw else check.verdict,
        tone=_tone(check),
        claim=_by_meaning(subject, check.metric, meanings) + is_ + limits + unit,
        found=found + _what_would_settle(check),
    )


def _tone(check: Verdict) -> str:
    return "flaw" if check.flaw and check.verdict == "pass" else check.verdict


def _by_meaning(subject: str, metric: str, meanings: Mapping[str, Metric]) -> str:
    """The subject of a claim, with each metric's label before its name."""

    def labelled(name: str) -> str:
        label = meanings[name].label if name in meanings else ""
        return f"{label} ({name})" if label and label != name else name

    before, _, after = subject.rpartition(metric) if " minus " not in subject else subject.partition(metric)
    subtracted = re.sub(r"(?<=^ minus )\S+", lambda name: labelled(name[0]), after)
    return before + labelled(metric) + subtracted if metric in subject else subject


def _what_would_settle(check: Verdict) -> str:
    if check.verdict != "inconclusive":
        return ""
    if not isfinite(check.value):
        return ", because the metric is undefined"
    if check.seeds_needed is None:
        return ""
    if isfinite(check.high - check.low) and check.low < check.high:
        return f"; about {check.seeds_needed:,} seeds would settle it"
    return f"; it takes at least {check.seeds_needed} seeds"


def tally(checks: Sequence[Verdict]) -> str:
    """How the checks came out, as in "3 checks: 2 pass and 1 fails"."""
    outcomes = list(map(_tone, checks))
    one_and_many = {
        "pass": ("passes", "pass"),
        "flaw": ("confirms a flaw", "confirm flaws"),
        "fail": ("fails", "fail"),
        "inconclusive": ("is inconclusive", "are inconclusive"),
    }
    counts = {outcome: outcomes.count(outcome) for outcome in one_and_many if outcome in outcomes}
    if len(counts) == 1:
        of_one, _ = one_and_many[outcomes[0]]
        return f"{'The' if len(checks) == 1 else 'Every'} check {of_one}"
    parts = [f"{count} {one_and_many[outcome][count > 1]}" for outcome, count in counts.items()]
    return f"{counted(len(checks), 'check')}: {listed(parts)}"
