"""The learners that any world gets: against theory, on small worlds with known answers, and beside their peers."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np

import tatonne
from benchmarks import small_worlds
from benchmarks.timing import ask_peer, measure, measure_process, run_parts, show
from tatonne.core.statistics import estimate

# rejax's best settings for CartPole. A round is 1,024 steps.
REJAX = {"kind": "ppo", "hidden": [64, 64], "epochs": 4, "minibatch": 256, "learning_rate": 2.5e-3, "gae_lambda": 0.95}
_ROUND, _SOLVED = 16 * 64, 475


def _interval(samples: np.ndarray, digits: int = 3) -> str:
    found = estimate(samples)
    return f"{found.value:.{digits}f} ({found.low:.{digits}f} to {found.high:.{digits}f})"


def _suite(cases: dict[str, small_worlds.Case]) -> None:
    for name, case in cases.items():
        worst = {kind: small_worlds.scores(case, kind, seeds=4, seed=100).min() for kind in case.kinds}
        show(name, ", ".join(f"{kind} {score:.2f}" for kind, score in worst.items()), "0.9, in the worst of 4 seeds")


def tuned() -> None:
    _suite(small_worlds.TUNED)


def held_out() -> None:
    _suite(small_worlds.HELD_OUT)


def bids() -> None:
    """The bundled scenario's learners, one seed at a time. The first pays for compiling."""
    values, errors, seconds = np.linspace(0, 1, 1001), [], []
    for seed in range(100, 108):
        began = time.process_time()
        result = tatonne.run("first-price", seed=seed, seeds=1, checks=[])
        seconds.append(time.process_time() - began)
        errors.append(np.sqrt(np.mean((result.policies["bidders"]({"value": values}) - values / 2) ** 2)))
    show("L2 error of first-price bids", f"{_interval(np.array(errors), 4)}; worst {max(errors):.4f}", "0.01")
    show("CPU-seconds a seed", f"{seconds[0]:.1f} at first, and then {np.median(seconds[1:]):.1f}", "15")


def reserve() -> None:
    for seed in (0, 100, 200):
        result = tatonne.design("best-reserve", seed=seed)
        found = f"{result.scenario['world']['reserve']:.3f}, earning {_interval(result.samples('revenue'), 4)}"
        show(f"The designed reserve, from seed {seed}", found, "0.5, earning 0.4167")


def collusion() -> None:
    result = tatonne.run("colluding-bidders", seeds=64)
    for case, published in zip(result.cases, ("0.19 to 0.26", "0.95", "0.90"), strict=True):
        show(f"Revenue, {case}", _interval(result.samples("revenue", case)), published)


def _cart_pole(rounds: int, seeds: int = 1) -> tatonne.Result:
    training = {"rounds": rounds, "copies": 16, "round_steps": 64}
    return tatonne.run(small_worlds.CartPole(), [REJAX], steps=4096, seeds=seeds, training=training, workers=1)


def _in_a_new_process(rounds: int, folder: str) -> float:
    """CPU-seconds of one run, once the imports are done. Tracing and compiling count."""
    code = (
        "import json, time, tatonne.api, tatonne.learners.ppo, tatonne.training.running\n"
        "from benchmarks.learning import _cart_pole\n"
        f"began = time.process_time(); _cart_pole({rounds})\n"
        "json.dump(time.process_time() - began, open('seconds.json', 'w'))"
    )
    measure_process(["-c", code], folder, cache=folder)
    return json.loads(Path(folder, "seconds.json").read_text())


def peers() -> None:
    short, long = (measure(lambda rounds=rounds: _cart_pole(rounds), repeats=2).cpu for rounds in (40, 540))
    ours, rejax = 500 * _ROUND / (long - short), 500 * _ROUND / ask_peer("learning", "speed", 500 * _ROUND)["train"]
    stable = ask_peer("trainers", "speed")
    show("PPO steps a second", f"{ours:,.0f}: {ours / rejax:.2f}× rejax's {rejax:,.0f}", "1×")
    show("The same", f"{ours / stable:.0f}× tuned stable-baselines3's {stable:,.0f}", "20×")

    rounds = next(n for n in (30, 45, 60, 90, 135, 200) if np.median(_cart_pole(n, 5).samples("return")) >= _SOLVED)
    steps = int(np.median(ask_peer("learning", "solve", 5)))
    with tempfile.TemporaryDirectory() as folder:
        first, second = (_in_a_new_process(rounds, folder) for _ in range(2))
        usual, cached = (sum(ask_peer("learning", "speed", steps, Path(folder, "rejax")).values()) for _ in range(2))
    show("Steps to solve, in the median of 5 seeds", f"{rounds * _ROUND:,}, against rejax's {steps:,}")
    show("Seconds to solve, on a first run", f"{first:.1f}, against rejax's {usual:.1f}")
    show("On a second run", f"{second:.1f}: {second / usual:.2f} of rejax's", "0.5")
    show("The same, with JAX's disk cache turned on for rejax", f"{second / cached:.2f} of its {cached:.1f}")


def trainers() -> None:
    show("stable-baselines3's seller, seated", f"{ask_peer('trainers', 'seat'):.0%} of the best revenue")
    show("SuperSuit's forked copies", f"{ask_peer('trainers', 'vectorise'):,} steps of training")


if __name__ == "__main__":
    run_parts(peers, trainers, bids, reserve, collusion, tuned, held_out)
