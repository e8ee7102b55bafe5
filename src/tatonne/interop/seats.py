"""The seats that an outside trainer plays, in Gymnasium's terms."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from gymnasium import Space
from jaxtyping import ArrayLike

from tatonne.core.cores import is_forked
from tatonne.core.errors import InputError, suggest
from tatonne.core.plan import Experiment
from tatonne.core.processes import OtherProcess
from tatonne.engine.driven import Driven
from tatonne.interop import spaces
from tatonne.interop.spaces import Observation
from tatonne.scenario.reading import read
from tatonne.training.running import fitted, trained


class Turn(NamedTuple):
    """What one step gave the open seats, by name, and whether the episode ended or was cut off."""

    observations: dict[str, Observation]
    rewards: dict[str, float]
    terminated: bool
    truncated: bool
    metrics: Mapping[str, object]


class _Seats:
    def __init__(self, scenario: object, changes: Mapping[str, object], seat: str | None, every_seat: bool) -> None:
        plan = read(scenario, {key: value for key, value in changes.items() if value is not None}).cases[0].plan
        if not (every_seat or isinstance(plan.world, Experiment) or sum(group.count for group in plan.agents) < 2):
            plan = trained(replace(plan, seeds=1))
        self._run = run = Driven(plan if isinstance(plan.world, Experiment) else fitted([plan])[0])
        if not run.seats:
            raise InputError("this world has no roles, so it has no seat to play.")
        if seat is not None and seat not in run.seats:
            raise InputError(f"no seat {seat!r}. {suggest(seat, run.seats)}")
        self._names = list(run.seats) if every_seat else [seat or next(iter(run.seats))]

    def _seen(self) -> dict[str, Observation]:
        places = {name: self._run.seats[name] for name in self._names}
        seen = self._run.last_observations
        return {name: spaces.observation_of(seen[role.name], place) for name, (role, place) in places.items()}

    def spaces(self) -> tuple[dict[str, Space], dict[str, Space]]:
        observations = {name: spaces.observation_space(example) for name, example in self._seen().items()}
        run = self._run
        return observations, {name: spaces.action_space(run.plan.world, run.seats[name][0]) for name in self._names}

    def reset(self, seed: int) -> dict[str, Observation]:
        self._run.reset(seed)
        return self._seen()

    def step(self, actions: Mapping[str, ArrayLike]) -> Turn:
        run = self._run
        rewards, metrics = run.step(actions)
        own = {name: rewards[name] for name in self._names}
        return Turn(self._seen(), own, run.ended, run.now >= run.plan.steps and not run.ended, metrics)


_served: list[_Seats] = []
"""In a process that plays for a forked one."""


def _serve(scenario: object, changes: Mapping[str, object], seat: str | None, every_seat: bool) -> None:
    _served[:] = [_Seats(scenario, changes, seat, every_seat)]


def _ask(method: str, *arguments: object) -> object:
    return getattr(_served[0], method)(*arguments)


class OpenSeats:
    """One seat of a scenario, or all of them.

    Vector environments fork by default, and JAX hangs in a forked process. There, a new process does the playing.
    """

    def __init__(
        self, scenario: object, changes: Mapping[str, object], seat: str | None = None, every_seat: bool = False
    ) -> None:
        self._settings = scenario, changes, seat, every_seat
        self._here = None if is_forked() else _Seats(*self._settings)
        self._elsewhere: OtherProcess | None = None

    def _call(self, method: str, *arguments: object) -> Any:
        if not is_forked():
            return getattr(self._here, method)(*arguments)
        if self._elsewhere is None:
            self._elsewhere = OtherProcess()
            self._elsewhere.submit(_serve, *self._settings).result()
        return self._elsewhere.submit(_ask, method, *arguments).result()

    def close(self) -> None:
        if self._elsewhere is not None:
            self._elsewhere.close()
            self._elsewhere = None

    def spaces(self) -> tuple[dict[str, Space], dict[str, Space]]:
        """Each seat's observation space, and each one's action space."""
        return self._call("spaces")

    def reset(self, seed: int) -> dict[str, Observation]:
        return self._call("reset", seed)

    def step(self, actions: Mapping[str, ArrayLike]) -> Turn:
        return self._call("step", actions)
