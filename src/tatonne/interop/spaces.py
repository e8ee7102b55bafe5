"""A role's observations and actions, in Gymnasium's terms."""

import numpy as np
from gymnasium import spaces

from tatonne.core.contracts import Discrete, Role, World, field_of
from tatonne.core.types import Tree
from tatonne.engine.baselines import usual_range
from tatonne.learners.features import numbers_in

Observation = np.ndarray | dict[str, np.ndarray]
"""A flat vector; or, where a role has a mask, a dict of the `observation` and its `action_mask`."""

_LARGEST = np.finfo(np.float32).max
_FARTHEST_ACTION = 1e6  # trainers refuse a space with no bounds


def action_space(world: World, role: Role) -> spaces.Space:
    """The space of one seat's actions. A continuous one covers the range in which learners usually search."""
    actions = role.actions
    if isinstance(actions, Discrete):
        many = np.full(actions.shape, actions.choices)
        return spaces.MultiDiscrete(many) if actions.shape else spaces.Discrete(actions.choices)
    low, high = (np.atleast_1d(end) for end in usual_range(world, role))
    low = np.where(np.isfinite(low), low, np.minimum(high, 0) - _FARTHEST_ACTION)
    high = np.where(np.isfinite(high), high, np.maximum(low, 0) + _FARTHEST_ACTION)
    return spaces.Box(_inside(low, towards=high), _inside(high, towards=low), dtype=np.float32)


def _inside(bound: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """In float32, rounded inwards: an action that a trainer clips to it must still be legal."""
    rounded = bound.astype(np.float32)
    is_outside = (rounded - bound) * (towards - bound) < 0
    return np.where(is_outside, np.nextafter(rounded, towards.astype(np.float32)), rounded)


def observation_of(observations: Tree, seat: int) -> Observation:
    """One seat's observation as a flat vector, with 0 for what is not known, and beside it any action mask."""
    mask = field_of(observations, "mask")
    leaves = [np.asarray(leaf)[seat].ravel() for _, leaf in numbers_in(observations)] or [np.zeros(1)]
    vector = np.concatenate(leaves, dtype=np.float32, casting="unsafe")
    vector = np.where(np.isnan(vector), 0, vector).clip(-_LARGEST, _LARGEST)
    return vector if mask is None else {"observation": vector, "action_mask": np.array(mask[seat], np.int8)}


def observation_space(example: Observation) -> spaces.Space:
    """The space of observations that are shaped like this one."""
    if isinstance(example, dict):
        mask = spaces.Box(0, 1, example["action_mask"].shape, np.int8)
        return spaces.Dict(observation=observation_space(example["observation"]), action_mask=mask)
    return spaces.Box(-np.inf, np.inf, example.shape, np.float32)
