"""Learners in worlds that a user would write. Long trainings and the whole set of worlds are in the benchmarks."""

from pathlib import Path
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tatonne
from benchmarks.small_worlds import Corridor, Doors, Maze, Mixing, Monopoly, Orchard
from tatonne import Continuous, Discrete, Group, InputError, Outcome, Policy, Role, World
from tatonne.core.plan import Plan, named
from tatonne.learners import PPO, Bandit, QLearning
from tatonne.mechanisms import Auction
from tatonne.training.stages import PlanTrainer

VALUES = {"value": np.linspace(0, 1, 21)}
AUCTION = """
seeds = 2
steps = 5000
world = "auction"
[[agents]]
kind = "ppo"
name = "bidders"
count = 2
shared = true
[training]
rounds = 100
"""


def score(world, kind, **options):
    return tatonne.run(world, [kind], **{"seeds": 1} | options).samples("score").min()


def test_any_mix_reads_the_mask_and_learns_from_noisy_rewards():
    class Crowded(Doors):
        def roles(self):
            return [Role("visitor", 5, Discrete(5))]

        def observe(self, room):
            return jax.tree.map(lambda row: jnp.repeat(row, 5, axis=0), super().observe(room))

        def step(self, key, room, actions):
            moving, paying = jax.random.split(key)
            is_right = actions["visitor"] == 2 * room % 5
            return self.init(moving), Outcome({"visitor": is_right + jax.random.normal(paying)}, {"right": is_right})

        def summarise(self, totals):
            return {name: totals.whole["right"][:, seat][:, 0] / totals.steps for name, seat in totals.groups.items()}

    kinds = ["ppo", "dqn", "evolution", "q-learning", "random"]
    found = tatonne.run(Crowded(), kinds, seeds=1, training={"rounds": 60, "copies": 32}).metrics
    assert [found[kind].value for kind in kinds] == pytest.approx([1, 1, 1, 1, 0.25], abs=0.05)


def test_a_bandit_finds_a_price_whatever_the_size_of_the_rewards():
    assert score(Monopoly(), "bandit") > 0.99


def test_q_learning_forgoes_quick_rewards_and_tells_one_hot_places_apart():
    assert score(Corridor(), "q-learning") == 1
    assert score(Corridor(), {"kind": "q-learning", "discount": 0.1}) < 0.3
    maze = tatonne.run(Maze(), ["q-learning"], seeds=1, steps=1200)
    assert maze.metrics["return"].value == -12
    assert -14 < maze.tables["training"]["return"][-1] <= maze.tables["training"]["return"].max() <= -12


def test_ppo_mixes_against_a_rival():
    result = tatonne.run(Mixing(), [Group(PPO(), 2)], seeds=1, steps=10_000)
    assert result.samples("score") > 0.9
    assert result.policies["ppo"].probabilities([0.0], member=1)[0] == pytest.approx([1 / 3, 2 / 3], abs=0.05)


class Hidden(Orchard):
    """Its late harvest shows in no observation."""

    def observe(self, state):
        return {"farmer": state[0][None]}


@pytest.mark.parametrize(("world", "has_memory"), [(Auction(), False), (Hidden(), True), (Corridor(), True)])
def test_random_play_tells_whether_actions_have_later_effects(world, has_memory):
    groups = named([Group(Bandit(), world.roles()[0].count)])
    assert PlanTrainer(Plan(world, groups)).surveys["bandit"].has_memory == has_memory


class Walk(NamedTuple):
    place: np.ndarray


class PlainCorridor:
    def roles(self):
        return [Role("walker", 1, Discrete(2)), Role("usher", 1, Discrete(2))]

    def init(self, key):
        return 0

    def observe(self, place):
        return {"walker": Walk(np.array([place])), "usher": np.zeros(1)}

    def step(self, key, place, actions):
        walks = actions["walker"][0] == actions["usher"][0]
        rewards = {"walker": [5.0 * (place == 2) if walks else 0.5], "usher": [0]}
        return place + 1 if walks else 3, Outcome(rewards)

    def ended(self, place):
        return place == 3


class PlainUsher:
    def act(self, key, state, observation):
        return 1, None


@pytest.mark.parametrize("kind", ["q-learning", "ppo"])
def test_plain_python_worlds_and_agents_get_learners_too(kind):
    agents = [kind, Group(PlainUsher(), role="usher")]
    result = tatonne.run(PlainCorridor(), agents, seeds=1, steps=30, training={"rounds": 25, "copies": 8})
    assert result.metrics[f"return.{kind}"].value > 4.5


def test_what_was_learnt_can_be_inspected_saved_seated_and_trained_further(cli, open_report):
    Path("first.toml").write_text(AUCTION)
    assert cli("run", "first.toml", "--out", "first").returncode == 0
    first = tatonne.load("first")
    policy = first.policies["bidders"]
    assert (policy.seeds, policy.members) == (range(2), 1)
    assert np.sqrt(np.mean((policy(VALUES, seed=1) - VALUES["value"] / 2) ** 2)) < 0.03
    assert (policy(VALUES, seed=0) != policy(VALUES, seed=1)).any()
    text = open_report("first/report.html").inner_text("body")
    assert "What bidders learnt to do" in text and "Learning" in text

    # Each seed takes its own policy again, from the folder or from a file, and so repeats the run.
    for file in ("first", policy.save("bidders.npz")):
        again = tatonne.run("first.toml", agents=[{"kind": "policy", "file": file, "count": 2}])
        assert again.samples("revenue").tolist() == first.samples("revenue").tolist()
    one = tatonne.run("first.toml", agents=[Group(policy, 2)], seed=1, seeds=1)
    assert one.samples("revenue") == pytest.approx(first.samples("revenue")[1:])

    brief = {"training.rounds": 100, "agents.learning_rate": 1e-9}
    warm = tatonne.run("first.toml", set=brief | {"agents.start": "first"})
    assert warm.policies["bidders"](VALUES, seed=1) == pytest.approx(policy(VALUES, seed=1), abs=0.005)
    rivals = [Group(policy, name="first"), Group(warm.policies["bidders"], name="second")]
    played = tatonne.run(Auction(), rivals, seeds=2, steps=5000).metrics
    assert [played[f"reward.{name}"].value for name in ("first", "second")] == pytest.approx([1 / 6] * 2, abs=0.02)

    for changes, cause in (
        ({"agents": [{"kind": "policy", "file": "first", "group": "bidder", "count": 2}]}, "Did you mean 'bidders'"),
        ({"agents": [{"kind": "policy", "file": "first", "seed": 7, "count": 2}]}, "trained on seeds 0 to 1"),
        ({"agents": [{"kind": "policy", "file": "first.toml", "count": 2}]}, "not a whole checkpoint"),
        ({"agents": [{"kind": "policy", "file": "first", "count": 2}], "world.grid": 5}, "trained on Continuous"),
        ({"agents": [{"kind": "policy", "count": 2}]}, "give the run folder"),
        ({"agents.start": "first", "agents.kind": "dqn"}, "dqn cannot go on from"),
        ({"agents.start": "first", "agents.hidden": [8]}, r"sizes \[1, 32, 32, 1\]"),
    ):
        with pytest.raises(InputError, match=cause):
            tatonne.run("first.toml", set=changes)


def test_a_seed_learns_the_same_however_it_is_batched():
    def bids(**options):
        training = {"rounds": 300, "copies": 1, "round_steps": 1}
        result = tatonne.run(Auction(grid=9), [Group(QLearning(), 2)], steps=10, training=training, **options)
        return result.policies["q-learning"].weights["values"]

    together = bids(seeds=5, workers=1)
    np.testing.assert_allclose(together[3], bids(seed=3, seeds=1)[0])
    assert not np.allclose(together[3], together[4])


class Levy(World):
    """Workers see a tax rate, and their best hours are 1 less that. A ruler earns most at a rate of 1/2.

    One who took the hours as given would take everything.
    """

    fatigue: float = 1.0

    def roles(self):
        return [Role("worker", 2, Continuous(0, 1)), Role("ruler", 1, Continuous(0, 1), every=8)]

    def init(self, key):
        return jnp.zeros(())

    def observe(self, rate):
        return {"worker": jnp.full(2, rate), "ruler": jnp.zeros(1)}

    def step(self, key, rate, actions):
        hours = actions["worker"]
        rewards = {"worker": (1 - rate) * hours - self.fatigue * hours**2 / 2, "ruler": rate * hours.sum()[None]}
        return actions["ruler"][0], Outcome(rewards, {"rate": rate, "hours": hours})


def test_a_slow_role_leads_through_all_the_stages(open_report, tmp_path):
    agents = [Group(PPO(shared=True), 2, "workers"), Group(Bandit(levels=11), name="ruler", role="ruler")]
    training = {"rounds": 60, "deviation": 20, "curriculum": {"world.fatigue": 0.1}}
    result = tatonne.run(Levy(), agents, seeds=1, steps=200, training=training)
    assert result.metrics["rate"].value == pytest.approx(0.5, abs=0.11)
    assert result.metrics["hours"].value == pytest.approx(1 - result.metrics["rate"].value, abs=0.05)
    assert result.metrics["exploitability"].value < 0.1
    assert result.tables["pretraining"]["reward"][0] > 1.2 * result.tables["pretraining"]["reward"][-1]  # work was easy
    text = open_report(tatonne.save(result, tmp_path / "run")).inner_text("body")
    assert all(words in text for words in ("Pre-training", "Design", "Retraining", "Who could do better"))


class Unbounded(Monopoly):
    def roles(self):
        return [Role("firm", 1, Continuous(0, np.inf))]


class Exploding(Monopoly):
    compiled: ClassVar[bool] = False

    def step(self, key, state, actions):
        return state, Outcome({"firm": np.where(actions["firm"] > 100, np.nan, 1)})


@pytest.mark.parametrize(
    ("world", "agent", "training", "cause"),
    [
        (Unbounded(), "bandit", {}, "Give it a low and a high"),
        (Monopoly(), {"kind": "ppo", "low": 5, "high": 500}, {}, "are no range in"),
        (Corridor(), {"kind": "ppo", "low": 0}, {}, "for continuous actions"),
        (Monopoly(), "po", {}, "Did you mean 'ppo'"),
        (Monopoly(), "evolution", {"copies": 1}, "Give 2 or more"),
        (Levy(), None, {"curriculum": {"fatige": 0}}, "Did you mean 'fatigue'"),
        (Exploding(), "bandit", {}, "not all finite"),
    ],
)
def test_what_cannot_be_trained_is_refused(world, agent, training, cause):
    agents = [agent] if agent else [Group(Bandit(), 2), {"kind": "fixed", "role": "ruler"}]
    with pytest.raises(InputError, match=cause):
        tatonne.run(world, agents, steps=5, training=training)


def test_a_domains_own_kind_comes_first_and_the_common_ones_follow():
    market = {"world": {"kind": "query-market", "budget": 2e-6}, "agents": ["bandit"], "seeds": 1, "steps": 100}
    assert tatonne.run(market).metrics["take"].value > 0.95
    treasury = tatonne.run({"world": "treasury", "agents": [{"kind": "q-learning"}], "steps": 36, "seeds": 1})
    assert not treasury.policies and treasury.metrics["cost"].value < 300  # with no control it is 3,547


def test_a_policy_of_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "p.npz", format=1, notes='{"format": 2}')
    with pytest.raises(ValueError, match="newer"):
        Policy(file=tmp_path / "p.npz")
