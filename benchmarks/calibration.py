"""Calibration and sensitivity: evaluations beside black-it and SALib, and how often intervals hold the truth."""

import time

import numpy as np
import polars as pl

import tatonne
from benchmarks import known_worlds as known
from benchmarks.known_worlds import observed
from benchmarks.timing import ask_peer, run_parts, show
from tatonne.core.statistics import proportion

SIR = {"beta": (0.001, 1), "gamma": (0.001, 1)}
REPEATS, PLAIN_REPEATS = 100, 40


def fit(world, table, ranges, **options):
    return tatonne.calibrate(world, table, {f"world.{name}": ends for name, ends in ranges.items()}, **options)


def sir():
    table = observed(known.Sir(beta=0.3, gamma=0.1), 100)
    for label, world, target in (("gradients", known.Sir(), 24), ("no gradients", known.PlainSir(), 55)):
        began = time.process_time()
        found = fit(world, table, SIR).metrics
        miss = max(abs(found["world.beta"].value / 0.3 - 1), abs(found["world.gamma"].value / 0.1 - 1))
        figure = f"{found['evaluations'].value:.0f} evaluations, {time.process_time() - began:.1f} CPU-s"
        show(f"SIR, {label}", f"{figure}; off by {miss:.0e}", f"1% in {target}")
        draw, counts, hits = np.random.default_rng(0), [], []
        for gamma, ratio in zip(draw.uniform(0.03, 0.3, 20), draw.uniform(1.3, 3.2, 20), strict=True):
            found = fit(world, observed(known.Sir(beta=gamma * ratio, gamma=gamma), 100), SIR).metrics
            counts.append(found["evaluations"].value)
            hits.append(abs(found["world.gamma"].value / gamma - 1) < 0.01)
        show("20 other true settings", f"median {np.median(counts):.0f}, most {max(counts):.0f}; {sum(hits)} within 1%")


def noisy(table, draw, relative=0.0, absolute=0.0, persistence=0.0):
    """With errors of measurement, which may grow with the signal and run in streaks."""
    columns = {}
    for column in table.drop("step"):
        errors = draw.standard_normal(len(table))
        for row in range(1, len(errors)):
            errors[row] = persistence * errors[row - 1] + np.sqrt(1 - persistence**2) * errors[row]
        columns[column.name] = column.to_numpy() * (1 + relative * errors) + absolute * errors
    return pl.DataFrame({"step": table["step"], **columns})


EPIDEMIC = {"beta": 0.3, "gamma": 0.1}
REVERTING = {"mean": (0, 5), "pull": (0.01, 1), "noise": (0.01, 1)}
CASES = {
    "SIR, added errors": (known.Sir, EPIDEMIC, SIR, 100, {"absolute": 0.02}),
    "SIR, proportional errors": (known.Sir, EPIDEMIC, SIR, 100, {"relative": 0.1}),
    "SIR, errors in streaks": (known.Sir, EPIDEMIC, SIR, 100, {"absolute": 0.02, "persistence": 0.8}),
    "AR(1)": (known.Reverting, {"mean": 2, "pull": 0.2, "noise": 0.3}, REVERTING, 200, {}),
    "Geometric walk": (
        known.Walk,
        {"drift": 0.005, "volatility": 0.02},
        {"drift": (-0.03, 0.03), "volatility": (0.001, 0.1)},
        200,
        {},
    ),
    "Bass adoption, Poisson": (
        known.Adoption,
        {"innovation": 0.01, "imitation": 0.15},
        {"innovation": (0.001, 0.1), "imitation": (0, 0.8)},
        50,
        {},
    ),
    "Bass adoption, with errors": (
        known.Adoption,
        {"innovation": 0.01, "imitation": 0.15},
        {"innovation": (0.001, 0.1), "imitation": (0, 0.8)},
        50,
        {"relative": 0.25},
    ),
    "Chain binomial, plain Python": (known.ChainBinomial, EPIDEMIC, SIR, 80, {}),
    "Queue": (known.Queue, {"arrivals": 3, "leaving": 0.1}, {"arrivals": (0, 10), "leaving": (0, 1)}, 120, {}),
    # The method was never adjusted to these.
    "Unseen: hidden regimes": (known.Regimes, {"rise": 0.1, "fall": 0.25}, {"rise": (0, 1), "fall": (0, 1)}, 300, {}),
    "Unseen: predators": (
        known.Predators,
        {"births": 0.15, "deaths": 0.1, "shocks": 0.02},
        {"births": (0.02, 0.5), "deaths": (0.02, 0.5), "shocks": (0, 0.1)},
        150,
        {},
    ),
    "Unseen: growth, 25 points": (
        known.Growth,
        {"rate": 0.4, "capacity": 2},
        {"rate": (0, 8), "capacity": (0.5, 9)},
        25,
        {"relative": 0.1},
    ),
}


def coverage(labels=CASES):
    for label in labels:
        world, truth, ranges, steps, errors = CASES[label]
        repeats = REPEATS if world.compiled else PLAIN_REPEATS
        began, hits, widths, counts = time.process_time(), [], [], []
        for repeat in range(repeats):
            table = noisy(observed(world(**truth), steps, 10**6 + repeat), np.random.default_rng(repeat), **errors)
            found = fit(world(), table, ranges, seed=1000 * repeat).metrics
            intervals = {name: found[f"world.{name}"] for name in truth}
            hits.append([e.low <= truth[name] <= e.high for name, e in intervals.items()])
            widths.append([(e.high - e.low) / 2 / truth[name] for name, e in intervals.items()])
            counts.append(found["evaluations"].value)
        each = zip(truth, np.mean(hits, axis=0), np.median(widths, axis=0), strict=True)
        figures = "; ".join(f"{name} {share:.0%} (±{width:.1%})" for name, share, width in each)
        worst = proportion(np.mean(hits, axis=0).min(), repeats)
        cost = f"{np.median(counts):.0f} evaluations, {(time.process_time() - began) / repeats:.1f} CPU-s a fit"
        show(label, f"{figures}; the worst is {worst.low:.0%} to {worst.high:.0%}; {cost}", "90%")


def ishigami():
    began = time.process_time()
    vary = {f"world.x{n}": (-np.pi, np.pi) for n in (1, 2, 3)}
    found = tatonne.sensitivity(known.Ishigami(), "y", vary, steps=1, seeds=1).metrics
    exact = {f"{order}.{p}": x for order, row in known.ISHIGAMI.items() for p, x in zip(vary, row, strict=True)}
    miss = max(abs(found[name].value - share) for name, share in exact.items())
    cost = f"{found['settings'].value:,.0f} settings, {time.process_time() - began:.0f} CPU-s"
    show("Ishigami's worst index", f"off by {miss:.4f}; {cost}", "0.01")


def peers():
    sir()
    theirs = ask_peer("calibration", "black-it")
    show("black-it, until within 1%", f"{theirs['evaluations']} evaluations, in three seeds")
    ishigami()
    show("SALib at 20,480 settings", f"off by {ask_peer('calibration', 'salib')['miss']:.4f}, a median of 30 seeds")


if __name__ == "__main__":
    run_parts(sir, ishigami, peers, coverage)
