"""The treasury against radCAD, do-mpc and SciPy, and its learnt policies against MPC."""

from functools import partial

import jax
import numpy as np
from scipy.stats import norminvgauss

import tatonne
from benchmarks.timing import SHARED_DATA, ask_peer, measure, measure_command, run_parts, show
from tatonne import treasury
from tatonne.control import MPC
from tatonne.core.statistics import estimate
from tatonne.treasury import planning

PRICES = SHARED_DATA / "prices/cryptodatadownload_binance_ethusdt_1d.csv"
LEARNERS = "linear-rule ppo dqn fitted-value-iteration value-iteration policy-iteration q-learning"


def monte_carlo() -> None:
    world, pid = treasury.Treasury(demand=100, target=1, shocks="normal"), treasury.Pid(proportional=20)
    theirs = ask_peer("treasury", "radcad")
    show("radCAD, tuned", f"{theirs['rate']:,.0f} updates a CPU-second; mean price {theirs['price']:.10f}")
    for paths in (200, 100_000):
        rate = 360 * paths / measure(lambda paths=paths: treasury.monte_carlo(world, pid, 360, paths)).cpu
        show(f"`monte_carlo`, {paths:,} paths", f"{rate:,.0f}: {rate / theirs['rate']:.0f}×", "200×")
    study = treasury.TreasuryStudy(treasury=world, stake=0)
    for name, ran, paths in (("A study, with its fan charts", study, 100_000), ("The bare world", world, 20_000)):
        rate = 360 * paths / measure(partial(tatonne.run, ran, [pid], steps=360, seeds=paths), repeats=1).cpu
        show(f"{name}, {paths:,} paths", f"{rate:,.0f}: {rate / theirs['rate']:.0f}×")


def mpc() -> None:
    theirs, world = ask_peer("treasury", "do-mpc"), treasury.Treasury()
    show("do-mpc", f"{theirs['step'] * 1e3:.2f} ms a step; cost {theirs['cost']:.6f}")
    with jax.enable_x64(True):
        posed, rows = planning.problem(world), np.asarray(planning.outlook(world, np.arange(57))[:, 0])
    start = np.array([100, 5, 60, 1.0])

    def step_by_step() -> None:
        controller = MPC(posed, 20)
        for now, state in enumerate([start, *loop.states[:-1]]):
            controller.act(state, rows[now:])

    loop, noisy = MPC(posed, 20).run(start, 36, rows), world.replace(shocks="normal")
    agent = treasury.Mpc().fitted(noisy, 36)
    for name, work, paths, target in (
        (f"`MPC.run`, cost {loop.cost:.6f}", lambda: MPC(posed, 20).run(start, 36, rows), 1, "2×"),
        ("`MPC.act`, step by step", step_by_step, 1, "2×"),
        ("`monte_carlo`, 64 noisy paths", lambda: treasury.monte_carlo(noisy, agent, 36, 64), 64, "10×"),
        ("`tatonne.run`, 64 noisy paths", lambda: tatonne.run(noisy, [agent], steps=36, seeds=64), 64, "10×"),
    ):
        step = measure(work, repeats=2).cpu / 36 / paths
        show(name, f"{step * 1e3:.2f} ms a step: {theirs['step'] / step:.1f}×", target)


def nig() -> None:
    returns, model = treasury.read_prices(PRICES).returns, treasury.NormalInverseGaussian
    ours, theirs = (measure(lambda fit=fit: fit(returns), repeats=5).cpu for fit in (model.fit, norminvgauss.fit))
    lead = (
        model.fit(returns).log_densities(returns).sum() - norminvgauss.logpdf(returns, *norminvgauss.fit(returns)).sum()
    )
    show("NIG fit", f"{ours * 1e3:.1f} ms: {theirs / ours:.1f}× SciPy; log-likelihood {lead:+.1e}", "2×")


def memory() -> None:
    changes = [
        "world.treasury.demand.growth=0",
        "world.treasury.target.growth=0",
        "checks=[]",
        "agents=[{kind='pid',proportional=20}]",
    ]
    sets = [word for change in changes for word in ("--set", change)]
    cost = measure_command("run", "treasury-noisy", "--seeds", 100_000, "--steps", 360, *sets)
    show("`tatonne run`, 100,000 paths × 360 steps", f"{cost.wall:.0f} s, {cost.peak_mb:.0f} MB", "1 GB")


def learning() -> None:
    names = ["mpc", "pid", "lqr", *LEARNERS.split()]
    changes = {"agents": names, "checks": [], "world.stake": 0}
    result = tatonne.run("treasury-noisy", seeds=500, seed=10_000, set=changes)
    mpc = result.samples("cost_mpc")
    for name in names:
        costs = result.samples(f"cost_{name}")
        gap = estimate((costs - mpc) / mpc.mean())
        show(f"`{name}`", f"{costs.mean():.1f}: {gap.value:+.1%} ({gap.low:+.1%} to {gap.high:+.1%})", "best: +5%")


def peers() -> None:
    monte_carlo()
    mpc()
    nig()


if __name__ == "__main__":
    run_parts(memory, peers, learning)  # memory first, because a child's peak counts its parent's size
