"""Allocating tests: a day's speed, a season's speed against plain NumPy, and the policies on held-out seeds."""

import polars as pl

import tatonne
from benchmarks.timing import SHARED_DATA, measure, run_parts, show
from tatonne.core.statistics import estimate
from tatonne.screening import Allocator, Eva, Forecast, Replay, read_day
from tatonne.screening.season import play
from tests.screening.samples import PlainEva, made_up_day

DATA = SHARED_DATA / "eva"


def days():
    usual, large = (read_day(*made_up_day(60_000 * n, 8_000 * n, 128_000 * n, 90, 40)) for n in (1, 10))
    for policy in (Forecast(), Eva()):
        decide = Allocator(policy=policy).decide
        small, big = measure(lambda: decide(usual), 5), measure(lambda: decide(large), 2)  # noqa: B023
        show(f"A day, {policy.label}", f"{small.wall:.3f} s; {small.cpu:.3f} CPU-seconds", "0.2 s")
        show("Ten times that", f"{big.wall / small.wall:.1f}× the time; {big.cpu / small.cpu:.1f}× the CPU", "15×")


def peers():
    season = Replay().read(DATA)
    plain = measure(lambda: play(season, PlainEva(), 0), 1, warm_up=False).cpu
    for policy in (Forecast(), Eva()):
        ours = measure(lambda: play(season, policy, 0)).cpu  # noqa: B023
        show(f"A season, {policy.label}", f"{ours:.2f} CPU-seconds; NumPy Eva {plain:.1f}; {plain / ours:.0f}×", "10×")


def policies(what, changes):
    table = tatonne.run("border-testing", seeds=30, seed=100, set=changes).tables["policies"]
    for (name,), rows in table.group_by("policy", maintain_order=True):
        gain = estimate(rows["gain_over_random"].to_numpy())
        rest = rows.select(pl.exclude("seed", "policy", "gain_over_random").mean()).row(0, named=True)
        others = ", ".join(f"{metric} {value:.3g}" for metric, value in rest.items())
        show(f"{what}, {name}", f"{gain.value:.3f} ± {gain.high - gain.value:.3f}; {others}")
    gains = table.pivot("policy", index="seed", values="gain_over_random")
    lead = estimate((gains["forecast"] - gains["eva"]).to_numpy())
    show(f"{what}, lead over Eva", f"{lead.value:.3f} ± {lead.high - lead.value:.3f}")


def gains():
    policies("Replay", {"world.data": str(DATA)})
    policies("Synthetic", {})
    for shrinkage in (50, 1000):
        truth = {"world.data": str(DATA), "world.replay.shrinkage": shrinkage, "world.rivals": ["eva", "clairvoyant"]}
        policies(f"Replay, shrinkage {shrinkage}", truth)


if __name__ == "__main__":
    run_parts(peers, days, gains)
