"""Any tree of arrays as one `.npz` file, with notes in JSON. Nothing in it is unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from tatonne.core.errors import InputError, located
from tatonne.core.files import draft_of
from tatonne.core.stored import arrays_in, if_damaged, require_format

FORMAT = 1
Tree = TypeVar("Tree")


def _named(tree: object) -> dict[str, Any]:
    return {f"tree{jax.tree_util.keystr(path)}": leaf for path, leaf in jax.tree.leaves_with_path(tree)}


def save(path: Path, tree: object, notes: Mapping[str, object] = {}) -> None:
    """Write a checkpoint whole, in place of any earlier one.

    Args:
        path: The `.npz` file.
        tree: Arrays, in any nesting of tuples and dicts.
        notes: Anything that JSON can hold.
    """
    with draft_of(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, format=FORMAT, notes=json.dumps(dict(notes)), **_named(tree))


def _stored(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with located(path), if_damaged("this is not a whole checkpoint"), path.open("rb") as file:
        stored = arrays_in(file)
        require_format(int(stored.pop("format")), FORMAT)
        notes = dict(json.loads(str(stored.pop("notes"))))
    return stored, notes


def load_named(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """A tree that was saved as a dict of arrays by name, and the notes."""
    stored, notes = _stored(path)
    return {name.removeprefix("tree['").removesuffix("']"): array for name, array in stored.items()}, notes


def load(path: Path, like: Tree) -> tuple[Tree, dict[str, Any]]:
    """Read a checkpoint.

    Args:
        path: A file that `save` wrote.
        like: A tree with the same structure and shapes. Any other is refused.

    Returns:
        The tree and the notes.

    Example:
        >>> from pathlib import Path
        >>> from tatonne.learners import checkpoints
        >>> checkpoints.save(Path("state.npz"), {"price": 2.5}, {"rounds": 7})
        >>> tree, notes = checkpoints.load(Path("state.npz"), like={"price": 0.0})
        >>> float(tree["price"]), notes
        (2.5, {'rounds': 7})
    """
    stored, notes = _stored(path)
    with located(path):
        wanted = _named(like)
        for name in sorted({*wanted, *stored}):
            found, needed = (np.shape(side[name]) if name in side else "absent" for side in (stored, wanted))
            if found != needed:
                raise InputError(f"it was saved with other settings: {name} is {found} there and {needed} here.")
    return jax.tree.unflatten(jax.tree.structure(like), [stored[name][()] for name in wanted]), notes
