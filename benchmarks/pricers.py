"""The demand tracker against baselines: on markets that it was not tuned on, behind today's gateway, and for speed."""

import numpy as np

import tatonne
from benchmarks.timing import measure, run_parts, show
from tatonne.core.params import Numbers
from tatonne.pricing import Demand
from tatonne.scenario.reading import open_scenario
from tests.pricing.oracle import OracleBandit

PRICERS = {
    "demand-tracker": {},
    "autoagora": {"agents.kind": "gaussian-bandit", "agents.learning_rate": 0.01},
    "discounted-ucb": {"agents.kind": "discounted-ucb"},
    "thompson": {"agents.kind": "thompson"},
}
GRID = np.geomspace(1e-3, 1e2, 2001)
GATEWAY_CASES = {
    "80 ms; rivals ask 0": (80, (150, 200, 250), 0.0),
    "80 ms; rivals ask 0.3": (80, (150, 200, 250), 0.3),
    "300 ms; rivals ask 0.3": (300, (150, 200, 250), 0.3),
    "300 ms; rivals ask 0": (300, (150, 200, 250), 0.0),
    "300 ms; two rivals ask 0": (300, (150, 200), 0.0),
}


class Drawn(Demand):
    """Any curve, as shares on a fine grid."""

    shares: Numbers

    def share(self, price):
        import jax.numpy as jnp

        return self.shares[jnp.ceil(jnp.log(price / GRID[0]) / np.log(GRID[1] / GRID[0])).astype(int).clip(0, 2000)]

    def surplus(self, price):
        return 0 * price


def invent(index: int) -> tuple[str, dict]:
    """A market from one of ten families of curve, with random traffic, noise, delay and budget moves."""
    from scipy import stats

    draw = np.random.default_rng([2027, index])
    u = draw.uniform
    steps = np.sort(np.exp(u(-1, 1.3, draw.integers(2, 7))))
    families = {
        "Weibull": np.exp(-(GRID ** u(0.8, 4))),
        "log-normal": stats.norm.sf(np.log(GRID) / u(0.15, 1)),
        "normal": stats.norm.sf((GRID - 1) / u(0.1, 0.6)),
        "capped power": np.minimum((GRID / 0.2) ** -u(0.2, 0.7), 1) * (GRID < 1),
        "staircase": (draw.dirichlet(np.ones(len(steps))) * (GRID[:, None] < steps)).sum(axis=1),
        "concave": np.maximum(1 - GRID ** u(1.5, 6), 0),
        "Pareto": np.minimum(GRID ** -u(1.3, 3), 1),
        "two crowds": 0.7 * stats.norm.sf(np.log(GRID) / 0.1) + 0.3 * stats.norm.sf(np.log(GRID / u(2, 7)) / 0.15),
        "ramp": np.clip((1 - GRID) / u(0.05, 0.5), 0, 1),
        "cliff and tail": 0.75 * (GRID < 1) + 0.25 * np.exp(-GRID / u(1, 3)),
    }
    family = list(families)[index % len(families)]
    budget = 5e-8 * np.exp(u(-2, 3.5))
    later = budget * (np.exp(u(-0.8, 0.8)) if u() < 0.3 else 1)
    return f"{index} {family}", {
        "world.demand": Drawn(shares=families[family]),
        "world.budget.level.levels": [budget, later],
        "world.budget.swing": u(1, 1.6) if u() < 0.25 else 1,
        "world.traffic": {"level": float(np.exp(u(0, 4.5))), "swing": u(1, 4)},
        "world.noise.spread": u(0, 0.15) if u() < 0.5 else 0,
        "world.delay": draw.choice([1e-6, 1e-6, u(0, 1), 1]),
    }


def contest(pricers: dict, markets: dict, seeds: int = 6) -> tatonne.Result:
    stepped = {"kind": "stepped", "levels": [1, 1], "starts": [0, 720]}
    world = {"kind": "query-market", "noise": "bursty", "traffic": {"kind": "cyclic", "level": 1}}
    world["budget"] = {"kind": "cyclic", "level": stepped, "period": 1000}
    scenario = {"world": world, "agents": [{"kind": "demand-tracker", "start_price": 5e-8}], "record": {"points": 0}}
    return tatonne.run(
        scenario | {"compare": {"pricer": pricers, "market": markets}}, steps=1440, seeds=seeds, seed=9000
    )


def baselines() -> None:
    """The tuning behind the grid baselines' defaults."""
    markets = dict(map(invent, range(20)))
    for kind in ("discounted-ucb", "thompson"):
        grid = {
            f"discount {discount}, exploration {exploration}": {
                "agents": {"kind": kind, "discount": discount, "exploration": exploration}
            }
            for discount in (0.99, 0.995, 0.998, 0.9995)
            for exploration in (0.005, 0.01, 0.02, 0.05, 0.1)
        }
        result = contest(grid, markets, seeds=2)
        means = {name: np.mean([result.samples("revenue_share", f"{name}/{m}") for m in markets]) for name in grid}
        show(f"`{kind}`", f"{max(means.values()):.1%} at {max(means, key=means.get)}")


def unseen(first: int = 200, count: int = 40) -> None:
    """Markets below 200 were looked at while tuning; the rest are only reported."""
    markets = dict(map(invent, range(first, first + count)))
    result = contest(PRICERS, markets)
    for pricer in PRICERS:
        shares = {market: result.samples("revenue_share", f"{pricer}/{market}").mean() for market in markets}
        values, worst = np.array(list(shares.values())), sorted(shares, key=shares.get)[:3]
        half = 2 * values.std(ddof=1) / count**0.5
        lowest = ", ".join(f"{shares[market]:.1%} ({market})" for market in worst)
        show(f"`{pricer}`", f"{values.mean():.1%} ± {half:.1%}; lowest {lowest}", "95%; none under 90%")


def talk() -> None:
    """The tracker in place of the bandit, in the five one-learner scenarios."""
    targets = {"fixed-budget": 94, "moving-budget": 88, "no-demand": 94, "fixed-rivals": 94, "noisy-rivals": 88}
    for name, target in targets.items():
        scenario = open_scenario(name).settings | {"compare": {}, "checks": []}
        share = tatonne.run(scenario, set={"agents.learner.kind": "demand-tracker"}, seeds=10, seed=9000)
        show(f"`{name}`", f"{share.metrics['revenue_share'].value:.1%}", f"{target}%")


def gateway() -> None:
    asks = [0, 0.02, 0.29, *np.arange(0.34, 1, 0.02).round(2).tolist(), 0.999]
    for name, (latency, rivals, rival_ask) in GATEWAY_CASES.items():
        agents = [{"kind": "demand-tracker", "name": "own", "start_price": 0.01, "latency_ms": latency}]
        agents += [{"kind": "fixed-price", "price": rival_ask, "latency_ms": ms} for ms in rivals]
        for estimates in ("fixed", "learnt"):
            world = {"kind": "query-market", "budget": 1, "traffic": 10, "noise": "poisson"}
            world["router"] = {"kind": "gateway-2026", "estimates": estimates}
            scenario = {"world": world, "agents": agents, "steps": 1440, "record": {"points": 0}}
            fixed = {str(ask): {"agents.own": {"kind": "fixed-price", "price": ask}} for ask in asks}
            brute = tatonne.run(scenario | {"compare": {"ask": fixed}}, seeds=1, steps=300)
            earned = [brute.samples("profit.own", case)[0] / 300 for case in fixed]
            seen = {"fees": {}, "counts": {"world.show_fees": False}}
            tracked = tatonne.run(scenario | {"compare": {"sees": seen}}, seeds=8, seed=9000)
            figures = [f"best ask {asks[np.argmax(earned)]}, earning {max(earned) / 600:.3f}"]
            for case in seen:
                own = tracked.samples("profit.own", case).mean() / 1440
                figures.append(
                    f"{case}: {own / (max(earned) or np.nan):.1%} of it, {own / (earned[0] or np.nan):.2f}× ask 0"
                )
            show(f"{name}; {estimates} estimates", "; ".join(figures), "90%; 0.97×")


def peers() -> None:
    generator, oracle = np.random.default_rng(0), OracleBandit()
    pricer = tatonne.Pricer(buyers="machines", start_price=3e-6, floor=1e-8, ceiling=1e-3)
    counts = generator.poisson(600, 3000).tolist()

    def bandit() -> None:
        for count in counts:
            oracle.observe(price := oracle.propose(generator), count * (price < 2e-5) / 60)

    def one_at_a_time() -> None:
        for count in counts:
            pricer.observe(count * (pricer.propose() < 2e-5), seconds=60)

    baseline = len(counts) / measure(bandit).cpu
    world = tatonne.pricing.QueryMarket(noise="poisson", traffic=10)
    batch = measure(lambda: tatonne.run(world, [tatonne.pricing.DemandTracker()], seeds=8, steps=2000))
    show("NumPy bandit oracle", f"{baseline:,.0f} updates a CPU-second")
    for name, rate in (("`Pricer`", len(counts) / measure(one_at_a_time).cpu), ("Simulator", 16_000 / batch.cpu)):
        show(name, f"{rate:,.0f}: {rate / baseline:.1f}×", "3×")
    show("Saved state", f"{len(pricer.to_bytes()) / 1000:.0f} kB", "100 kB")


if __name__ == "__main__":
    run_parts(peers, baselines, unseen, talk, gateway)
