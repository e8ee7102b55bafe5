"""The two environments. A seed gives the world the same draws as that seed does in the engine."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import gymnasium
import numpy as np
import pettingzoo
from gymnasium.utils import EzPickle
from jaxtyping import ArrayLike

from tatonne.core.errors import InputError
from tatonne.interop.seats import OpenSeats
from tatonne.interop.spaces import Observation

Info = dict[str, object]
"""The metrics of one step, by name."""


def _require_no_rendering(render_mode: str | None) -> None:
    if render_mode is not None:
        raise InputError(f"render_mode = {render_mode!r}: these environments draw nothing. Leave it out, or give None.")


def _seed(seed: int | None, draws: np.random.Generator) -> int:
    return int(draws.integers(2**32) if seed is None else seed)


class ParallelEnv(pettingzoo.ParallelEnv, EzPickle):
    """Every seat of a world as a PettingZoo environment. Seats are named like `seller_0`.

    Args:
        scenario: A bundled scenario's name, a TOML file, a dict or a world.
        agents: In place of the scenario's. They decide the number of seats, in a world that lets them.
        steps: After so many, an episode is cut off. By default, the scenario's.
        set: Changes to the scenario, by path.
        render_mode: Only None, since nothing is drawn.

    Example:
        >>> from tatonne.interop import ParallelEnv
        >>> auction = {"world": {"kind": "auction", "bidders": 2}, "agents": [{"kind": "random", "count": 2}]}
        >>> observations, _ = ParallelEnv(auction).reset(seed=0)
        >>> list(observations)
        ['bidder_0', 'bidder_1']
    """

    metadata: ClassVar[dict[str, object]] = {"name": "tatonne_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self,
        scenario: object,
        agents: Sequence[object] | None = None,
        *,
        steps: int | None = None,
        set: Mapping[str, object] | None = None,
        render_mode: str | None = None,
    ) -> None:
        _require_no_rendering(render_mode)
        EzPickle.__init__(self, scenario, agents, steps=steps, set=set)
        self._seats = OpenSeats(scenario, {"agents": agents, "steps": steps, **(set or {})}, every_seat=True)
        self.observation_spaces, self.action_spaces = self._seats.spaces()
        self.possible_agents, self.agents = list(self.action_spaces), list[str]()
        self._seeds = np.random.default_rng()

    def observation_space(self, agent: str) -> gymnasium.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gymnasium.Space:
        return self.action_spaces[agent]

    def close(self) -> None:
        self._seats.close()

    def reset(self, seed: int | None = None, options: object = None) -> tuple[dict[str, Observation], dict[str, Info]]:
        self._seeds = self._seeds if seed is None else np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        return self._seats.reset(_seed(seed, self._seeds)), {name: {} for name in self.agents}

    def step(
        self, actions: Mapping[str, ArrayLike]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]]:
        names, turn = self.agents, self._seats.step(actions)
        self.agents = [] if turn.terminated or turn.truncated else names
        ends = dict.fromkeys(names, turn.terminated), dict.fromkeys(names, turn.truncated)
        return turn.observations, turn.rewards, *ends, {name: dict(turn.metrics) for name in names}


class GymEnv(gymnasium.Env, EzPickle):
    """One seat of a world as a Gymnasium environment. The scenario's other agents act, but do not learn.

    Learners in the other seats are trained once, when the environment is made.

    Args:
        scenario: A bundled scenario's name, a TOML file, a dict or a world.
        agents: In place of the scenario's. They decide the number of seats, in a world that lets them.
        seat: The one to play, such as `seller_0`. By default, the first.
        steps: After so many, an episode is cut off. By default, the scenario's.
        set: Changes to the scenario, by path.
        render_mode: Only None, since nothing is drawn.

    Example:
        >>> from tatonne.interop import GymEnv
        >>> auction = {"world": {"kind": "auction", "bidders": 2}, "agents": [{"kind": "random", "count": 2}]}
        >>> environment = GymEnv(auction, seat="bidder_1")
        >>> observation, _ = environment.reset(seed=0)
        >>> observation in environment.observation_space
        True
    """

    def __init__(
        self,
        scenario: object,
        agents: Sequence[object] | None = None,
        *,
        seat: str | None = None,
        steps: int | None = None,
        set: Mapping[str, object] | None = None,
        render_mode: str | None = None,
    ) -> None:
        _require_no_rendering(render_mode)
        EzPickle.__init__(self, scenario, agents, seat=seat, steps=steps, set=set)
        self._seats = OpenSeats(scenario, {"agents": agents, "steps": steps, **(set or {})}, seat=seat)
        observation_spaces, action_spaces = self._seats.spaces()
        (self._seat,) = action_spaces
        self.observation_space, self.action_space = observation_spaces[self._seat], action_spaces[self._seat]

    def close(self) -> None:
        self._seats.close()

    def reset(self, *, seed: int | None = None, options: object = None) -> tuple[Observation, Info]:
        super().reset(seed=None if seed is None else int(seed))
        return self._seats.reset(_seed(seed, self.np_random))[self._seat], {}

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, Info]:
        turn = self._seats.step({self._seat: action})
        return (
            turn.observations[self._seat],
            turn.rewards[self._seat],
            turn.terminated,
            turn.truncated,
            dict(turn.metrics),
        )
