"""Open games, airline pricing and collusion, in CPU time."""

import numpy as np
from numba import njit

import tatonne
from benchmarks.timing import measure, run_parts, show
from tatonne import competition
from tatonne.games.open import examples
from tests.competition.duopoly import duopoly, numpy_equilibrium, one_route


def open_games():
    def check(stages):
        model, profiles = examples.repeated_dilemma(0.99, stages)
        model.check(profiles["grim"])

    short, long = (measure(lambda stages=stages: check(stages)).cpu for stages in (100, 1000))
    show("Trace and check 1,000 stages", f"{long:.2f} s, {long / short:.1f}× 100 stages", "at most 15×")


def airlines():
    for seats in (3, 5):
        network = duopoly(seats)
        ours = measure(lambda network=network: competition.Exact(network, 20).equilibrium(), repeats=9).cpu
        theirs = measure(lambda seats=seats: numpy_equilibrium(20, seats), repeats=9).cpu
        show(
            f"Equilibrium, {seats} seats",
            f"{ours * 1e3:.1f} ms; NumPy {theirs * 1e3:.1f} ms; {theirs / ours:.1f}×",
            "2×",
        )


def decomposition():
    for network, periods in ((duopoly(3), 20), (duopoly(5), 20), (duopoly(8), 40), (one_route(100), 200)):
        exact, parts = (kind(network, periods) for kind in (competition.Exact, competition.Decomposition))
        policy, blind = parts.as_exact(parts.equilibrium(), exact), parts.blind()
        share = exact.exploitability(policy) / exact.revenues(policy).mean()
        response = exact.revenues(parts.as_exact(parts.best_response("A", blind), exact))[0]
        best = exact.values(parts.as_exact(blind, exact), best=True)[0, -1, 0]
        what = f"Decomposition judged exactly, {len(network.legs)} legs of {network.legs[0].seats}, {periods} periods"
        show(what, f"equilibrium exploitable by {share:.1%}; response earns {response / best:.1%} of the best", "1%")


@njit
def plain_q_learning(profits, steps):
    """The baseline: Calvano's two firms as the paper states them, compiled with Numba."""
    prices, state = round(len(profits) ** 0.5), 0
    q, posted = np.full((2, len(profits), prices), profits.mean() / 0.05), np.zeros(2, np.int64)
    for step in range(steps):
        explore = np.exp(-4e-6 * step)
        for firm in range(2):
            posted[firm] = np.random.randint(prices) if np.random.random() < explore else q[firm, state].argmax()
        following = posted[0] * prices + posted[1]
        for firm in range(2):
            target = profits[following, firm] + 0.95 * q[firm, following].max()
            q[firm, state, posted[firm]] += 0.15 * (target - q[firm, state, posted[firm]])
        state = following
    return q


def collusion():
    market, learner = competition.Oligopoly(), competition.QPricing()
    steps = sum(learner.train(market, seed).periods for seed in range(20))
    rate = steps / measure(lambda: [learner.train(market, seed) for seed in range(20)], warm_up=False).cpu
    plain = steps // 20 / measure(lambda: plain_q_learning(market.profits, steps // 20)).cpu
    show("Q-learning", f"{rate / 1e6:.0f} million periods a second; plain {plain / 1e6:.1f}; {rate / plain:.1f}×", "5×")


def peers():
    airlines()
    collusion()


def replication():
    for firms, seeds, published in ((2, 1000, 0.849), (3, 60, 0.643), (4, 12, 0.559)):
        result = tatonne.run({"world": {"kind": "collusion", "market": {"firms": firms}}}, seeds=seeds, seed=1000)
        gain = result.metrics["profit_gain"]
        show(f"Profit gain, {firms} firms", f"{gain.value:.3f} ({gain.low:.3f} to {gain.high:.3f})", str(published))
        if firms == 2:
            show("Its audit", ", ".join(f"{name} {np.round(x.value, 3)}" for name, x in result.metrics.items()))


if __name__ == "__main__":
    run_parts(peers, open_games, decomposition, replication)
