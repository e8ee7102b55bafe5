"""The pandemic model: stepping, calibration and training. It reads the US tables from ../shared/data/covid."""

import tempfile

import numpy as np

import tatonne
from benchmarks.timing import SHARED_DATA, measure, measure_command, run_parts, show
from tatonne import pandemic
from tests.pandemic.oracle import published_welfare

DATA = SHARED_DATA / "covid"
CHOSEN_ON = 4
"""The cut-offs, from the first, on which the settings of the fit were chosen."""


def peers():
    world = pandemic.Published(path=DATA).ensemble().world()
    plans = np.random.default_rng(0).integers(1, 11, (512, 15, 51))
    levels = np.repeat(plans[0], 28, axis=0).astype(float)
    theirs = 405 / measure(lambda: published_welfare(world, levels, np.zeros(405))).cpu
    ours = 405 * len(plans) / measure(lambda: pandemic.score_plans(world, plans)).cpu
    show("Steps a CPU-second", f"{ours:,.0f}; NumPy {theirs:,.0f}; {ours / theirs:.0f}×", "30×")
    searched = pandemic.score_plans(world, pandemic.best_plans(world)[None])[0, -1]
    show("Open-loop search", f"{searched / pandemic.replay(world).welfare[-1] - 1:+.2%}", "5.3%")


def command(what, *arguments):
    """Time a cold command, and open its result."""
    with tempfile.TemporaryDirectory() as cache:
        cost = measure_command(*arguments, cache=cache)
    show(what, f"{cost.wall:.0f} s; {cost.cpu:.0f} CPU-seconds; {cost.peak_mb:.0f} MB", "2 minutes, 2 GB")
    for name, found in tatonne.load(arguments[-1]).metrics.items():
        show(name, f"{found.value:.4g} ({found.low:.4g} to {found.high:.4g})")


def training(kind, path, out):
    settings = (f'world.regions={{kind="{kind}", path="{path}"}}', "world.frontier=[]")
    command(f"Training, {kind}", "run", "pandemic", *(f"--set={each}" for each in settings), "--out", out)


def fits():
    with tempfile.TemporaryDirectory() as folder:
        command("Calibration", "fit", "pandemic", DATA, "--until", "2020-12-31", "--out", f"{folder}/fit")
        training("published", DATA, f"{folder}/published")
        training("fitted", f"{folder}/fit", f"{folder}/fitted")
    found = pandemic.fit_pandemic(DATA, "2020-12-31", members=1, drift=0).result.metrics
    show("Fitted to 2020-12-31 with no drift", ", ".join(f"{name} {e.value:.3f}" for name, e in found.items()))


def hindcasts():
    for horizon in (28, 90, 120):
        result = pandemic.hindcast(DATA, horizon=horizon)
        table = result.tables["cut_offs"]
        for label, rows in {"all": table, "the first four": table[:CHOSEN_ON], "the rest": table[CHOSEN_ON:]}.items():
            ours, trend = rows["median_state_error"].mean(), rows["trend_error"].mean()
            figure = f"{ours:.1%}; trend {trend:.1%}; {ours / trend:.2f} of it"
            show(f"{horizon} days ahead, {label} ({len(rows)} cut-offs)", figure, "0.5")


if __name__ == "__main__":
    run_parts(peers, fits, hindcasts)
