"""The pandemic model: stepping, calibration and training. It reads the US tables from ../shared/data/covid."""

import tempfile

import numpy as np

import tatonne
from benchmarks.timing import SHARED_DATA, measure, measure_command, run_parts, show
from tatonne import pandemic
from tests.pandemic.oracle import published_welfare

DATA = SHARED_DATA / "covid"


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
    for until, drift in (("2020-12-31", 0), ("2020-10-31", 0.15), ("2021-01-31", 0.15)):
        found = pandemic.fit_pandemic(DATA, until, members=1, drift=drift).result.metrics
        show(f"Fitted to {until}, drift {drift}", ", ".join(f"{name} {e.value:.3f}" for name, e in found.items()))


if __name__ == "__main__":
    run_parts(peers, fits)
