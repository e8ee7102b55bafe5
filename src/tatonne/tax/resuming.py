"""Checkpoints of a stage of training."""

import hashlib
import json
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from tatonne.core.errors import InputError, located
from tatonne.core.spec import as_data
from tatonne.core.stored import require_format
from tatonne.learners import checkpoints

FORMAT = 1
"""Of what a stage stores. It changes when the rules, the features or the state do."""
ROUNDS_BETWEEN_SAVES = 25
State = TypeVar("State")
_REMEDY = "Delete it to train that stage again."


def path_for(folder: Path | None, name: str, settings: Any) -> Path | None:
    digest = hashlib.sha256(json.dumps(as_data(settings), sort_keys=True).encode()).hexdigest()
    return folder and folder.expanduser() / f"{name}-{digest[:12]}.npz"


def resume(path: Path | None, start: State, rounds: int) -> tuple[State, int]:
    """The saved state and the rounds that it has done, or else `start` and 0."""
    if path is None or not path.exists():
        return start, 0
    try:
        state, notes = checkpoints.load(path, start)
    except InputError as error:
        raise InputError(f"{error} {_REMEDY}") from error
    with located(path):
        require_format(notes.get("format", FORMAT), FORMAT)
    if notes.get("name") != path.name or notes.get("rounds") not in range(rounds + 1):
        raise InputError(f"{path}: it was saved by another stage, as {notes.get('name')}. {_REMEDY}")

    def restored(saved: Any, like: Any) -> Any:
        # Weights left as NumPy arrays would be copied to the device at every decision.
        return saved if isinstance(like, np.ndarray | int | float) else jax.device_put(saved)

    return jax.tree.map(restored, state, start), notes["rounds"]


def save_if_due(path: Path | None, state: Any, done: int, rounds: int) -> None:
    if path is not None and (done == rounds or done % ROUNDS_BETWEEN_SAVES == 0):
        checkpoints.save(path, state, {"format": FORMAT, "name": path.name, "rounds": done})
