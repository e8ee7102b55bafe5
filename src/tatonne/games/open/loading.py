"""Finding a model and its profiles: a bundled one, or a Python file that defines `model`."""

import inspect
import runpy
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tatonne.core.errors import InputError, brief, located, suggest
from tatonne.games.open.algebra import OpenGame
from tatonne.games.open.examples import EXAMPLES, Example
from tatonne.games.open.model import Game, as_title


@contextmanager
def users_code(source: object) -> Iterator[None]:
    """Report a fault in the user's file by its line."""
    with located(source if isinstance(source, str) else ""):
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == source]
            if not (lines or isinstance(error, SyntaxError)):
                raise
            place = f"line {lines[-1]}: " if lines else ""
            raise InputError(f"{place}{type(error).__name__}: {error}") from error


def load(source: object, arguments: Mapping[str, object] = {}) -> Example:
    """`model` is a game, or a function that takes `arguments` and gives one. Each dict in the file may be a profile."""
    names: dict[str, object] = {}
    model = source
    if isinstance(source, str) and source.lower() in EXAMPLES:
        model = EXAMPLES[source.lower()]
    elif isinstance(source, str):
        if not (source.endswith(".py") and Path(source).is_file()):
            raise InputError(f"no such Python file or bundled model. {suggest(source, EXAMPLES)}")
        names = runpy.run_path(source)
        model = names.get("model")
    if callable(model):
        try:
            leading = [None] if hasattr(model, "__wrapped__") else []  # the `g` that @game supplies
            inspect.signature(model).bind(*leading, **arguments)
        except TypeError as error:
            raise InputError(f"the model's arguments do not fit: {error}.") from error
        model = model(**arguments)
    elif arguments:
        raise InputError(f"it takes no arguments, but got {brief(dict(arguments))}. Make `model` a function.")
    profiles = {name: value for name, value in names.items() if isinstance(value, Mapping) and name[0] != "_"}
    if isinstance(model, tuple):
        model, profiles = model
    if isinstance(model, OpenGame):
        model = model.closed()
    if not isinstance(model, Game):
        raise InputError(f"`model` is {brief(model)}. Define it as a game made by @game or markov().")
    if names and model.title in ("", as_title("model")):
        model = replace(model, title=as_title(Path(str(source)).stem))
    return model, profiles
