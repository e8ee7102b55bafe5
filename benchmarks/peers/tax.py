"""The `ai-economist` package's Open-Quadrant. It runs in the peer's own Python, and prints JSON."""

import json
import sys
import time

import numpy as np
from ai_economist import foundation

SEATS = "0123"


def economy(gathering="pareto", regrowth=0.01):
    return foundation.make_env_instance(
        "layout_from_file/simple_wood_and_stone",
        components=[
            ("Build", {"skill_dist": "pareto", "payment_max_skill_multiplier": 3}),
            ("ContinuousDoubleAuction", {"max_num_orders": 5}),
            ("Gather", {"skill_dist": gathering}),
            ("PeriodicBracketTax", {"bracket_spacing": "us-federal", "period": 100}),
        ],
        n_agents=4,
        world_size=[25, 25],
        episode_length=1000,
        env_layout_file="quadrant_25x25_20each_30clump.txt",
        resource_regen_prob=regrowth,
        fixed_four_skill_and_loc=True,
        planner_gets_spatial_info=False,
    )


def legal_actions(seen):
    return {i: int(np.random.choice(np.flatnonzero(seen[i]["action_mask"]))) for i in SEATS}


def speed():
    """Steps a CPU-second, in the best of three episodes."""
    env, speeds = economy(), []
    for _ in range(3):
        seen, spent = env.reset(), 0
        for _ in range(1000):
            actions = legal_actions(seen)
            began = time.process_time()
            seen = env.step(actions)[0]
            spent += time.process_time() - began
        speeds.append(1000 / spent)
    return max(speeds)


def episode():
    """All that happens in one random, taxed episode."""
    env = economy(gathering="none", regrowth=1.0)
    np.random.seed(3)
    seen, steps = env.reset(), []
    for step in range(1000):
        actions, choices = legal_actions(seen), (np.random.randint(0, 15, 7) * (step % 100 == 0)).tolist()
        seen, rewards, _, _ = env.step({**actions, "p": choices})
        expected = {
            "coin": [agent.total_endowment("Coin") for agent in env.world.agents],
            "labour": [agent.state["endogenous"]["Labor"] for agent in env.world.agents],
            "rewards": [rewards[i] for i in SEATS + "p"],
            "masks": [seen[i]["action_mask"].tolist() for i in SEATS],
            "windows": [np.append(seen[i]["world-map"], seen[i]["world-idx_map"]).tolist() for i in SEATS],
            "numbers": [np.sort(seen[i]["flat"]).tolist() for i in SEATS],
        }
        steps.append([list(actions.values()), choices, expected])
    draws = [env.get_component("Build").sampled_skills[i] for i in range(4)]
    return [agent.state["build_payment"] for agent in env.world.agents], draws, steps


if __name__ == "__main__":
    print(json.dumps({"speed": speed, "episode": episode}[sys.argv[1]](), default=float))
