"""The setting that names a game in a scenario."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from tatonne.core.kinds import locate
from tatonne.games.library import BUNDLED, load


def _findable(source: object) -> object:
    """A path becomes one that no longer depends on the scenario's folder."""
    if isinstance(source, str | Path) and str(source).lower() not in BUNDLED and Path(source).suffix:
        source = str(locate(Path(source)))
    load(source)
    return source


GameSource = Annotated[object, AfterValidator(_findable)]
"""A bundled game's name, a `.nfg` or `.efg` file, a table with `payoffs`, or a game built in Python."""
