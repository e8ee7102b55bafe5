"""Replays one random, taxed episode of the `ai-economist` package, and compares every step.

Set AI_ECONOMIST_PYTHON as for `tax.py`. Regrowth is certain and there is no bonus, so the only chance left is the
order of moves, which matters if two workers contest a cell. They do not in this episode.
"""

import json
import os
import subprocess

import numpy as np
from tax import peer_economy

from tatonne import tax
from tatonne.tax.world.observations import WINDOW

RECORD = """
import json
np.random.seed(3)
seen, steps, seats = env.reset(), [], "0123"
for step in range(1000):
    actions = {i: int(np.random.choice(np.flatnonzero(seen[i]["action_mask"]))) for i in seats}
    choices = (np.random.randint(0, 15, 7) * (step % 100 == 0)).tolist()
    seen, rewards, _, _ = env.step({**actions, "p": choices})
    expected = {
        "coin": [agent.total_endowment("Coin") for agent in env.world.agents],
        "labour": [agent.state["endogenous"]["Labor"] for agent in env.world.agents],
        "rewards": [rewards[i] for i in seats + "p"],
        "masks": [seen[i]["action_mask"].tolist() for i in seats],
        "windows": [np.append(seen[i]["world-map"], seen[i]["world-idx_map"]).tolist() for i in seats],
        "numbers": [np.sort(seen[i]["flat"]).tolist() for i in seats],
    }
    steps.append([list(actions.values()), choices, expected])
draws = [env.get_component("Build").sampled_skills[i] for i in range(4)]
print(json.dumps([[agent.state["build_payment"] for agent in env.world.agents], draws, steps], default=float))
"""

if __name__ == "__main__":
    program = peer_economy(gathering="none", regrowth=1.0) + RECORD
    output = subprocess.check_output([os.environ["AI_ECONOMIST_PYTHON"], "-c", program], text=True)
    payments, draws, steps = json.loads(output.splitlines()[-1])
    deals = (tax.Episodes(tax.Economy(regrowth=1, payments=payments), seed=seed) for seed in range(1000))
    episodes = next(deal for deal in deals if np.allclose(deal.workers["payment"], payments))
    episodes.workers["bonus"], episodes.workers["skill_draw"] = 0, draws
    for actions, choices, expected in steps:
        if episodes.time % 100 == 0:
            episodes.set_rates(episodes.rates_chosen([choices]))
        before = np.append(episodes.utility, episodes.welfare)
        episodes.step([actions])
        seen, masks = episodes.observe()
        found = {
            "coin": episodes.coin[0],
            "labour": episodes.workers["labour"][0],
            "rewards": np.append(episodes.utility, episodes.welfare) - before,
            "masks": masks[0],
            "windows": seen[0, :, :WINDOW],
            "numbers": np.sort(seen[0, :, WINDOW + 1 :]),  # the peer lists them in another order
        }
        for name, values in found.items():
            np.testing.assert_allclose(values, expected[name], atol=1e-5, err_msg=f"{name}, step {episodes.time}")
    print(f"All {episodes.time} steps agree, through {episodes.worlds['trades'].sum()} trades.")
