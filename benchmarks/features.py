"""Every feature, as a command and as a Python call. `{n}` is the size. No code was tuned on these inputs."""

from typing import NamedTuple


class Feature(NamedTuple):
    name: str
    size: int
    unit: str
    command: str
    python: str
    inputs: str = ""
    """The function in `benchmarks.inputs` that writes its files."""


def scenario(name: str, size: int, unit: str, bundled: str, *changes: str) -> Feature:
    """A bundled scenario under `--set` changes, on seeds that it does not use."""
    changes = ("seed=700", *changes) if bundled != "pandemic" else changes
    command = " ".join(["run", bundled, *(f"--set '{change}'" for change in changes)])
    python = f"tatonne.run({bundled!r}, set=dict(map(parse, {changes!r})))"
    return Feature(name, size, unit, command, python)


_PRICER = """
pricer = tatonne.Pricer(buyers="machines", start_price=2e-6, floor=1e-8, ceiling=1e-3)
for window in range({n}):
    pricer.observe((500 + window % 37) * (pricer.propose() < 7e-6))
"""
_CATALOGUE = """
catalogue = tatonne.Catalogue({f"plan {plan}": 5.0 + plan for plan in range({n})}, seed=7)
for window in range(100):
    catalogue.observe({name: round(4000 / price**2) for name, price in catalogue.propose().items()}, seconds=3600)
"""
_PLAIN = """
class Plain:
    def act(self, key, state, window):
        return 1e-6 * key[0] / 2**32, None
tatonne.run(tatonne.pricing.QueryMarket(), [Plain()], steps={n}, seeds=2)
"""
_ENVIRONMENT = """
environment = tatonne.interop.GymEnv("noisy-rivals", seat="seller_0", steps={n})
environment.reset(seed=7)
for _ in range({n}):
    environment.step([1e-6])
"""
_BRIEF_TRAINING = "world.training={pretraining=4,design=2,retraining=2,deviation=1,evaluation=1}"

FEATURES = (
    scenario("Query market", 100, "seeds", "fair-gateway", "seeds={n}", "steps=2000", "agents.count=5"),
    scenario("Demand trackers", 400, "steps", "rival-trackers", "steps={n}", "agents.count=2", "seeds=6"),
    scenario("Learners: PPO", 2, "seeds", "first-price", "seeds={n}", "world.bidders=3", "agents.count=3", "checks=[]"),
    scenario("Today's gateway", 4, "seeds", "todays-gateway", "seeds={n}", "steps=900"),
    Feature(
        "`sweep`",
        48,
        "settings",
        "sweep fair-gateway --seeds 16 --vary world.budget=1e-5:9e-5:{n}",
        "tatonne.sweep('fair-gateway', {'world.budget': {'low': 1e-5, 'high': 9e-5, 'points': {n}}}, seeds=16)",
    ),
    Feature(
        "`design`",
        32,
        "candidates",
        "design better-gateway --steps 600 --candidates {n}",
        "tatonne.design('better-gateway', steps=600, candidates={n})",
    ),
    Feature(
        "`design --stress`",
        32,
        "candidates",
        "design fair-gateway --stress --seeds 8 --steps 500 --candidates {n}",
        "tatonne.stress('fair-gateway', seeds=8, steps=500, candidates={n})",
    ),
    Feature(
        "`sensitivity`",
        32,
        "samples",
        "sensitivity fair-gateway --metric take --seeds 4 --steps 300 --samples {n} "
        "--vary world.budget=2e-5:8e-5 --vary world.router.fee_floor=0:1",
        "tatonne.sensitivity('fair-gateway', 'take', {'world.budget': (2e-5, 8e-5), 'world.router.fee_floor': (0, 1)}, "
        "seeds=4, steps=300, samples={n})",
    ),
    Feature(
        "`calibrate`",
        100,
        "rows",
        "calibrate growth.toml growth-{n}.csv --vary world.rate=0:0.2 --vary world.limit=50:500",
        "tatonne.calibrate('growth.toml', 'growth-{n}.csv', {'world.rate': (0, 0.2), 'world.limit': (50, 500)})",
        "growth",
    ),
    scenario("Exploitability", 2, "seeds", "fixed-rivals", "seeds={n}", "steps=300", "training.exploitability=true"),
    Feature(
        "A cadCAD model", 20, "seeds", "run token.toml --seeds {n}", "tatonne.run('token.toml', seeds={n})", "token"
    ),
    Feature(
        "`report`",
        100,
        "moments",
        "report run-{n}",
        "tatonne.write_report(['run-{n}'], 'report.html', overwrite=True)",
        "saved_run",
    ),
    Feature("`Pricer`", 2000, "windows", "", _PRICER),
    Feature("`Catalogue`", 5, "products", "", _CATALOGUE),
    Feature("A plain-Python agent", 500, "steps", "", _PLAIN),
    Feature("A Gymnasium environment", 1000, "steps", "", _ENVIRONMENT),
    Feature("`backtest`", 10_000, "rows", "backtest history-{n}.csv", "tatonne.backtest('history-{n}.csv')", "history"),
    Feature(
        "`sandbox`: the daemon",
        4,
        "deployments",
        "sandbox --cycles 100 --deployments {n}",
        "tatonne.live.try_sandbox({n}, 100)",
    ),
    Feature(
        "`agora build`", 30_000, "lines", "agora build log-{n}.txt", "tatonne.agora.build('log-{n}.txt').files()", "log"
    ),
    Feature(
        "`agora cost --log`",
        3000,
        "lines",
        "agora cost model-20.agora --log log-{n}.txt",
        "tatonne.agora.price_log(tatonne.agora.Model(Path('model-20.agora').read_text()), ['log-{n}.txt'])",
        "log",
    ),
    Feature(
        "`agora check`",
        200,
        "statements",
        "agora check model-{n}.agora",
        "tatonne.agora.check(Path('model-{n}.agora').read_text())",
        "model",
    ),
    Feature(
        "`game solve`",
        900,
        "cells",
        "game solve game-{n}.nfg --method one",
        "tatonne.games.solve(tatonne.games.load('game-{n}.nfg'), 'one')",
        "game",
    ),
    Feature(
        "Game trees",
        2000,
        "nodes",
        "game solve tree-{n}.efg",
        "tatonne.games.solve(tatonne.games.load('tree-{n}.efg'))",
        "tree",
    ),
    Feature(
        "`game learn`",
        20_000,
        "steps",
        "game learn chicken regret-matching --steps {n}",
        "tatonne.run({'world': {'kind': 'game-learning', 'game': 'chicken'}, 'agents': ['regret-matching'] * 2}, "
        "steps={n})",
    ),
    scenario("Stochastic games", 20_000, "steps", "soccer", "steps={n}", "seeds=2"),
    scenario("Open games", 100, "stages", "grim-trigger", "world.arguments.stages={n}"),
    scenario("Airline pricing", 25, "periods", "airline-duopoly", "world.periods={n}"),
    scenario("Collusion", 6, "seeds", "collusion", "seeds={n}"),
    Feature(
        "`fit prices`",
        1500,
        "closes",
        "fit prices closes-{n}.csv",
        "tatonne.treasury.fit_prices('closes-{n}.csv')",
        "closes",
    ),
    scenario("Treasury study", 20, "paths", "treasury-noisy", "seeds={n}", "steps=24"),
    scenario("Treasury sizing", 8000, "paths", "treasury-sizing", "seeds={n}", "steps=48"),
    scenario("Treasury game", 10, "steps", "treasury-game", "steps={n}"),
    scenario("One-step tax", 150, "workers", "one-step-tax", "world.workers={n}"),
    scenario("Gather-Trade-Build", 1, "seeds", "gather-trade-build", "seeds={n}", "steps=300", _BRIEF_TRAINING),
    scenario("Pandemic policy", 5, "regions", "pandemic", "world.regions.count={n}", "world.frontier=[]"),
    Feature(
        "`fit pandemic`",
        5,
        "regions",
        "fit pandemic epidemic-{n} --until 2020-12-15 --members 3",
        "tatonne.pandemic.fit_pandemic('epidemic-{n}', '2020-12-15', members=3)",
        "epidemic",
    ),
    Feature(
        "`allocate`",
        40_000,
        "travellers",
        "allocate manifest-{n}.csv --budgets budgets-{n}.csv --results results-{n}.csv",
        "tatonne.screening.allocate('manifest-{n}.csv', 'budgets-{n}.csv', 'results-{n}.csv')",
        "arrivals",
    ),
    scenario("Testing seasons", 2, "seeds", "border-testing", "seeds={n}"),
)
