"""A role's observations and actions, in Gymnasium's terms."""

from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from tatonne.core.contracts import Discrete, Role

_LARGEST = np.finfo(np.float32).max


def action_space(role: Role) -> spaces.Space:
    actions = role.actions
    if isinstance(actions, Discrete):
        many = np.full(actions.shape, actions.choices)
        return spaces.MultiDiscrete(many) if actions.shape else spaces.Discrete(actions.choices)
    return spaces.Box(actions.low, actions.high, actions.shape or (1,), np.float32)


def observation_of(observations: Any, seat: int) -> Any:
    """One seat's observation as a flat vector, with 0 for what is not known, and beside it any action mask."""
    mask = getattr(observations, "mask", None)
    leaves = [np.asarray(leaf)[seat].ravel() for leaf in jax.tree.leaves(observations) if leaf is not mask]
    vector = np.concatenate(leaves, dtype=np.float32, casting="unsafe")
    vector = np.where(np.isnan(vector), 0, vector).clip(-_LARGEST, _LARGEST)
    return vector if mask is None else {"observation": vector, "action_mask": np.array(mask[seat], np.int8)}


def observation_space(example: Any) -> spaces.Space:
    if isinstance(example, dict):
        mask = spaces.Box(0, 1, example["action_mask"].shape, np.int8)
        return spaces.Dict(observation=observation_space(example["observation"]), action_mask=mask)
    return spaces.Box(-np.inf, np.inf, example.shape, np.float32)
