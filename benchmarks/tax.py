"""Gather-Trade-Build beside the `ai-economist` package, in steps per CPU-second.

The peer needs an old NumPy, so give it a venv of its own and name that venv's Python in AI_ECONOMIST_PYTHON:

    python -m venv peer
    peer/bin/pip install --no-deps ai-economist==1.7.1
    peer/bin/pip install numpy==1.23.5 scipy==1.11.4 lz4 pycryptodome GPUtil setuptools
"""

import os
import subprocess
import time

import numpy as np
from timing import measure, show

from tatonne import tax
from tatonne.core.compiling import dispatch_inline, use_disk_cache

PUBLISHED_PEER_SPEED = 1750
PEER_TIMING = """
import time
speeds = []
for _ in range(3):
    seen, spent = env.reset(), 0
    for _ in range(1000):
        actions = {str(i): np.random.choice(np.flatnonzero(seen[str(i)]["action_mask"])) for i in range(4)}
        began = time.process_time()
        seen = env.step(actions)[0]
        spent += time.process_time() - began
    speeds.append(1000 / spent)
print(max(speeds))
"""


def peer_economy(gathering: str = "pareto", regrowth: float = 0.01) -> str:
    """A program that builds the peer's Open-Quadrant as `env`."""
    settings = {
        "components": [
            ("Build", {"skill_dist": "pareto", "payment_max_skill_multiplier": 3}),
            ("ContinuousDoubleAuction", {"max_num_orders": 5}),
            ("Gather", {"skill_dist": gathering}),
            ("PeriodicBracketTax", {"bracket_spacing": "us-federal", "period": 100}),
        ],
        "n_agents": 4,
        "world_size": [25, 25],
        "episode_length": 1000,
        "env_layout_file": "quadrant_25x25_20each_30clump.txt",
        "resource_regen_prob": regrowth,
        "fixed_four_skill_and_loc": True,
        "planner_gets_spatial_info": False,
    }
    making = f"make_env_instance('layout_from_file/simple_wood_and_stone', **{settings})"
    return f"import numpy as np\nfrom ai_economist import foundation\nenv = foundation.{making}\n"


def peer_speed() -> float:
    if "AI_ECONOMIST_PYTHON" not in os.environ:
        print(f"No peer: using {PUBLISHED_PEER_SPEED:,} steps a CPU-second, measured once on an AMD EPYC core.")
        return PUBLISHED_PEER_SPEED
    command = [os.environ["AI_ECONOMIST_PYTHON"], "-c", peer_economy() + PEER_TIMING]
    return float(subprocess.check_output(command, text=True).split()[-1])


def full_speed(workers: int, count: int) -> float:
    """Random legal actions, with every observation, mask and reward. As for the peer, choosing is not timed."""
    random, speeds = np.random.default_rng(0), []
    for seed in range(3):
        episodes, spent = tax.Episodes(tax.Economy(workers=workers), count, seed=seed), 0.0
        legal = episodes.observe()[1]
        for _ in range(episodes.steps):
            actions = (random.random(legal.shape) * legal).argmax(-1)
            began = time.process_time()
            episodes.step(actions)
            legal, *_ = episodes.observe()[1], episodes.observe_planner(), episodes.utility, episodes.welfare
            spent += time.process_time() - began
        speeds.append(count * episodes.steps / spent)
    return max(speeds)


def training_speed(workers: int, rounds: int = 10) -> float:
    """Retraining under US rates, with workers who already gather, trade and build."""
    trainer = tax.Trainer(tax.Economy(workers=workers), tax.Workers(), tax.Training(pretraining=20, retraining=rounds))
    workforce = trainer.pretrain().workforce
    cost = measure(lambda: trainer.retrain(tax.UsFederal(), (), workforce), warm_up=False)
    return rounds * trainer.lanes * trainer.steps / cost.cpu


if __name__ == "__main__":
    use_disk_cache()
    dispatch_inline()
    peer = peer_speed()
    show("`ai-economist`, full observations", f"{peer:,.0f}")
    for what, target, few, many in (
        ("Full observations", "100×", full_speed(4, 64), full_speed(40, 16)),
        ("Macro actions, training included", "300×", training_speed(4), training_speed(40)),
    ):
        show(what, f"{few:,.0f}, or {few / peer:.0f}×", target)
        show("The same with 40 workers", f"{few / many:.1f}× the time", "at most 15×")
