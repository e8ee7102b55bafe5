"""Random play before training. It shows each learner the scale of what it will see and earn.

It also shows whether an action has any effect after its own reward. Copies of the world come in pairs that meet the
same draws, and the second of a pair now and then acts differently. If nothing later ever tells the two apart, later
rewards are only noise to a learner, and it does best to ignore them.
"""

from dataclasses import dataclass
from math import ceil

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from tatonne.core.compiling import call_compiled
from tatonne.core.contracts import Experience, Key
from tatonne.core.errors import InputError
from tatonne.core.types import Tensor, Tree
from tatonne.engine import rollout
from tatonne.engine.copies import Copies
from tatonne.engine.groups import without
from tatonne.engine.schedule import Carry, Played, System
from tatonne.engine.wrapping import static
from tatonne.learners.contract import Survey
from tatonne.learners.features import names_in, seen_in
from tatonne.learners.rounds import FIRST_TRAINING_SEED
from tatonne.learners.trainees import Trainee, closing_steps, trainees_in, with_trainees

LONGEST_RUN = 1000
_DECISIONS = 16_384
_PAIRS_FOR_EACH = 4  # learner, at least
_MOST_PAIRS = 1024
_FEW_SEATS = 4  # up to which a world does not count as crowded
_ROUNDING = 64  # units in the last place, by which two copies may differ and still agree
_MOST_ROWS = 20_000  # of features to keep


def layout_for(steps: int, learners: int, seats: int) -> Copies:
    """Enough copies to see each learner's effects, and fewer in a crowded world."""
    pairs = _DECISIONS // (2 * min(steps, LONGEST_RUN) * ceil(seats / _FEW_SEATS))
    return Copies(2 * int(np.clip(pairs, _PAIRS_FOR_EACH * learners, max(_MOST_PAIRS, learners))), paired=True)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _RandomPlayer(Trainee):
    """Plays at random. In the pairs of copies that are its own, it makes the second differ half of the time."""

    turn: tuple[int, int] = static(default=(0, 1))
    """Its number among the learners, and how many they are."""

    @jax.jit
    def act(self, keys: Key, states: Tree, observations: Tree) -> tuple[Array, Tree]:
        keys = Copies(self.copies, paired=True).keys(keys)
        is_second = np.arange(self.copies) >= self.copies // 2
        may_differ = is_second & np.tile(_own_pairs(self.copies // 2, *self.turn), 2)
        differs = may_differ & jax.vmap(jax.random.bernoulli)(keys[:, 0] + np.uint32(1))
        act = jax.vmap(jax.vmap(lambda key, seen: self.agent.act(key, (), seen)[0]), (0, 1), 1)
        return act(jnp.where(differs[:, None, None], ~keys, keys), observations), ()


def _own_pairs(pairs: int, number: int, learners: int) -> np.ndarray:
    return np.arange(pairs) % learners == number


def _play(steps: int, system: System) -> list[Experience]:
    """Each learner's decisions, with flat features for its observations."""
    places = [place for place, group in enumerate(system.groups) if isinstance(group, _RandomPlayer)]

    def keep(carry: Carry, played: Played) -> list[Experience]:
        return [without(played.experiences[place], "next_observation", "step") for place in places]

    kept = rollout.rollout(system, rollout.begin(system, FIRST_TRAINING_SEED), 0, steps, keep).kept
    found = []
    for place, each in zip(places, kept, strict=True):
        role = system.groups[place].role
        each = jax.tree.map(lambda rows, role=role: rows[closing_steps(steps, role.every)], each)
        seen = seen_in(each.observation, role.actions, each.reward.shape)
        # Compiled code returns only arrays, so the features' names travel out as the keys of a dict.
        names = {name: jnp.asarray(index) for index, name in enumerate(names_in(each.observation, rows=3))}
        found.append(each._replace(observation=seen.features, memo=(names, None if seen.mask is None else True)))
    return found


def surveys(system: System, steps: int) -> list[Survey]:
    """One for each trainee of a system of paired copies."""
    trainees, steps = trainees_in(system), min(steps, LONGEST_RUN)
    players = [
        _RandomPlayer(
            group.agent.model_copy(update={"start": None}),
            group.role,
            group.first,
            group.count,
            group.copies,
            turn=(number, len(trainees)),
        )
        for number, group in enumerate(trainees)
    ]
    system = with_trainees(system, players)
    played = (
        call_compiled(_play, jax.tree.map(np.asarray, system), given=(steps,))
        if system.compiled
        else _play(steps, system)
    )
    played = jax.device_get(played)
    return [_survey(player, own, played) for player, own in zip(players, played, strict=True)]


def _survey(player: _RandomPlayer, own: Experience, everyone: list[Experience]) -> Survey:
    if not np.isfinite(own.reward).all():
        raise InputError(
            f"in random play, the rewards of {player.role.name!r} are not all finite. Learners need them to be."
        )
    pairs = _own_pairs(player.copies // 2, *player.turn)

    def agree(values: Tensor) -> np.ndarray:
        """By decision and pair."""
        first, second = (half[:, :, pairs] for half in np.split(values, 2, axis=2))
        rounding = _ROUNDING * np.finfo(values.dtype).eps if values.dtype.kind == "f" else 0
        same = np.isclose(first, second, rtol=rounding, atol=0, equal_nan=True)
        return same.reshape(*same.shape[:3], -1).all(axis=(1, 3))

    # What faster roles see of a slow one's action is part of that same decision.
    watchers = [other for other in everyone if len(other.reward) <= len(own.reward)]
    is_seen = not all(agree(other.observation).all() for other in watchers)
    has_memory = is_seen or not agree(own.reward)[agree(own.action)].all()
    decisions = len(own.reward)
    ended = None
    if np.ndim(own.ended) > 1:
        ended = np.broadcast_to(np.expand_dims(own.ended, 1), own.reward.shape).reshape(decisions, -1)
    features = own.observation.reshape(-1, own.observation.shape[-1])
    chosen = np.random.default_rng(0).permutation(len(features))[:_MOST_ROWS]
    has_rivals = len(everyone) > 1 or player.count > 1
    places, has_mask = own.memo
    names = tuple(sorted(places, key=places.get))
    rewards = np.reshape(own.reward, (decisions, -1))
    return Survey(features[chosen], rewards, ended, has_memory, names, bool(has_mask), has_rivals)
