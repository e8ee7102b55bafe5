"""A game's tabular learners as agents of the engine, so that they can meet players who are not learners at all."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tatonne.core.contracts import Experience, Outcome, Role, Totals
from tatonne.core.errors import InputError
from tatonne.core.kernels import pick
from tatonne.core.kinds import name_of
from tatonne.core.panels import Lines
from tatonne.core.plan import Group, Plan, members, named
from tatonne.core.result import Result
from tatonne.games import conclusions
from tatonne.games.judges import RepeatedJudge, judge_of
from tatonne.games.learners.contract import MIXED, Learner, Observable, Round, Seat
from tatonne.games.match import Lineup, Match
from tatonne.games.measures import Measures, flattened, meanings_of
from tatonne.games.payoff_panels import with_rewards
from tatonne.games.stepping import GameWorld
from tatonne.games.stochastic import END, StochasticGame

_NO_ACTION = -1


class Standing(NamedTuple):
    """Where a meeting stands, and what its last round was."""

    state: int
    signal: float
    actions: np.ndarray
    rewards: np.ndarray
    has_ended: bool
    counts: np.ndarray
    """How often each joint action has been played."""
    early_counts: np.ndarray
    """The same over the first half of the rounds."""


@dataclass(frozen=True)
class Meeting:
    """A game as a world whose players see what is `observed` of the last round. Its metrics are a match's."""

    game: StochasticGame
    observed: tuple[Observable, ...]
    steps: int

    @cached_property
    def _rules(self) -> GameWorld:
        return GameWorld(self.game)

    def roles(self) -> list[Role]:
        return self._rules.roles()

    def init(self, key: np.ndarray) -> Standing:
        draw, players, counts = np.random.default_rng(key), len(self.game.shape), np.zeros(self.game.shape, int)
        no_actions, no_rewards = np.full(players, _NO_ACTION), np.full(players, np.nan)
        return Standing(self._rules.init(draw), draw.random(), no_actions, no_rewards, False, counts, counts)

    def observe(self, standing: Standing) -> dict[str, dict[str, np.ndarray]]:
        roles, seen = self.roles(), {}
        for player, role in enumerate(roles):
            own: dict[str, object] = {"state": standing.state, "ended": standing.has_ended}
            own["mask"] = np.arange(self.game.shape[player]) < self.game.choices[standing.state, player]
            if "signal" in self.observed:
                own["signal"] = standing.signal
            for other, rival in enumerate(roles):
                if "actions" in self.observed:
                    own[f"last_action.{rival.name}"] = standing.actions[other]
                if "rewards" in self.observed:
                    own[f"last_reward.{rival.name}"] = standing.rewards[other]
            seen[role.name] = {name: np.asarray(value)[None] for name, value in own.items()}
        return seen

    def step(self, key: np.ndarray, standing: Standing, actions: Mapping[str, np.ndarray]) -> tuple[Standing, Outcome]:
        draw, roles = np.random.default_rng(key), self.roles()
        state, outcome = self._rules.step(draw, standing.state, actions)
        moves = np.array([actions[role.name][0] for role in roles])
        rewards = np.array([outcome.rewards[role.name][0] for role in roles])
        counts = standing.counts.copy()
        counts[tuple(moves)] += 1
        early = counts if counts.sum() <= self.steps // 2 else standing.early_counts
        return Standing(state, draw.random(), moves, rewards, bool(outcome.metrics["ended"]), counts, early), outcome

    def describe(self, standing: Standing) -> Measures:
        """In a repeated game, each measure that needs only the actions played, and no one's strategy."""
        if self.game.stage is None:
            return {}
        judge = judge_of(self.game)
        return judge.of_play(standing.counts, standing.early_counts) if isinstance(judge, RepeatedJudge) else {}

    def summarise(self, totals: Totals) -> dict[str, np.ndarray]:
        measures = {"payoff": totals.whole["reward"] / totals.steps, **totals.final}
        seeds = [
            flattened({name: values[seed] for name, values in measures.items()}, list(totals.groups))
            for seed in range(len(measures["payoff"]))
        ]
        return {name: np.array([metrics[name] for metrics in seeds]) for name in seeds[0]}

    def present(self, result: Result) -> Result:
        names = [metric.removeprefix("payoff.") for metric in result.metric_names if metric.startswith("payoff.")]
        result = replace(result, meanings=meanings_of(result.metric_names))
        result = result.answered(conclusions.of_meeting(result, names))
        if len(names) == len(self.game.shape):
            result = with_rewards(result, self.game, names)
        if "agent_series" not in result.tables:
            return result
        by_player = {"table": "agent_series", "by": "agent", "x": "step", "x_label": "round"}
        drawn = {"reward": "Total payoff"} | ({"regret": "Regret a round"} if self.game.stage else {})
        return result.with_panels(
            *(
                Lines.model_validate(
                    by_player | {"title": title, "y": {name: name}, "y_label": name, "cumulative": name == "reward"}
                )
                for name, title in drawn.items()
                if name in result.tables["agent_series"].columns
            )
        )


@dataclass(frozen=True)
class Tabular:
    """One learner of a lineup, as a plain-Python agent in a `Meeting`. Its state is its `Seat`."""

    lineup: Lineup
    player: int
    memory: np.ndarray
    rounds_before: int
    """Played in gaining that memory. Rates that fall with time go on from there."""

    @property
    def learner(self) -> Learner:
        return self.lineup.learners[self.player]

    def init(self, key: np.ndarray, role: Role) -> tuple[Seat, int]:
        return Match(self.lineup).seats[self.player]._replace(memory=self.memory.copy()), self.rounds_before

    def act(self, key: np.ndarray, state: tuple[Seat, int], seen: Mapping[str, np.ndarray]) -> tuple[int, None]:
        (seat, rounds), learner, draw = state, self.learner, np.random.default_rng(key)
        legal = int(seen["mask"].sum())
        if draw.random() < learner.explore / (1 + rounds / (learner.explore_halves_at or np.inf)):
            return int(draw.integers(legal)), None
        action = learner.act(seat, int(seen["state"]), float(seen["signal"]) if "signal" in learner.needs else 0.0)
        return (pick(seat.strategy[:legal], draw.random()) if action == MIXED else action), None

    def learn(self, key: np.ndarray, state: tuple[Seat, int], experience: Experience) -> tuple[Seat, int]:
        (seat, rounds), after, shape = state, experience.next_observation, self.lineup.game.shape
        names = [role.name for role in GameWorld(self.lineup.game).roles()]
        others = joint = _NO_ACTION
        if "actions" in self.learner.needs:
            actions = np.array([after[f"last_action.{name}"] for name in names])
            joint = int(np.ravel_multi_index(tuple(actions), shape))
            rest = [player for player in range(len(shape)) if player != self.player]
            others = int(np.ravel_multi_index(tuple(actions[rest]), [shape[player] for player in rest])) if rest else 0
        if "rewards" in self.learner.needs:
            seat.rewards[:] = [after[f"last_reward.{name}"] for name in names]
        before, following = int(experience.observation["state"]), END if after["ended"] else int(after["state"])
        own = int(experience.action), float(experience.reward)
        self.learner.learn(seat, Round(rounds, before, *own, following, others, joint))
        return seat, rounds + 1


def meeting_of(plan: Plan, steps: int, head_start: int | None) -> Plan:
    """A `game-learning` plan as one that the engine can step.

    Args:
        steps: The rounds of the meeting.
        head_start: Rounds that the learners first play among themselves. By default none in a repeated game, where
            learning the opponent is the game, and the plan's own steps in a stochastic one, which takes long to learn.
    """
    game, names = plan.world.stepped(steps).game, members(named(plan.agents))
    lineup = Lineup(game, [group.agent for group in plan.agents for _ in range(group.count)], plan.world.observed)
    for learner in lineup.learners:
        if "strategies" in learner.needs:
            raise InputError(
                f"{name_of(type(learner))} must see the others' mixed strategies, and a person shows only moves. "
                "Choose another learner, such as fictitious-play."
            )
    usual_rounds = 0 if game.stage else plan.steps
    rounds = usual_rounds if head_start is None else head_start
    match = Match(lineup, plan.seed)
    if rounds:
        list(match.pausing([rounds]))
    world = Meeting(game, plan.world.observed, steps)
    groups = (
        Group(Tabular(lineup, player, match.seats[player].memory, rounds), name=name, role=role.name)
        for player, (name, role) in enumerate(zip(names, world.roles(), strict=True))
    )
    return replace(plan, world=world, agents=tuple(groups), steps=steps)
