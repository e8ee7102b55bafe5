"""A stage of training that saves itself as it goes, and resumes."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tatonne.core.errors import InputError, located
from tatonne.core.progress import Tick
from tatonne.core.spec import as_data
from tatonne.core.stored import require_format
from tatonne.learners import checkpoints

FORMAT = 1
"""Of what a stage stores. It changes when the rules, the features or the state do."""
ROUNDS_BETWEEN_SAVES = 25
State = TypeVar("State")
_REMEDY = "Delete it to train that stage again."


def path_for(folder: Path | None, name: str, settings: object) -> Path | None:
    """A stage's checkpoint in a folder, if one is given. Other settings get another file."""
    digest = hashlib.sha256(json.dumps(as_data(settings), sort_keys=True).encode()).hexdigest()
    return folder and folder.expanduser() / f"{name}-{digest[:12]}.npz"


def _resumed(path: Path | None, start: State, rounds: int) -> tuple[State, int]:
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
    return state, notes["rounds"]


def resumable(
    path: Path | None, start: State, one_round: Callable[[State, int], State], rounds: int, after_round: Tick
) -> State:
    """Play the rounds of a stage, from where an earlier run left them if `path` holds its checkpoint."""
    state, done = _resumed(path, start, rounds)
    for number in range(rounds):
        if number >= done:
            state = one_round(state, number)
            if path is not None and (number + 1 == rounds or (number + 1) % ROUNDS_BETWEEN_SAVES == 0):
                checkpoints.save(path, state, {"format": FORMAT, "name": path.name, "rounds": number + 1})
        after_round()
    return state
