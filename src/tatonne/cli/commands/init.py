from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tatonne.cli import options


def main(
    name: Annotated[str, Argument(metavar="NAME", help="A bundled scenario.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to write it. By default NAME.toml.")] = None,
    force: options.Force = False,
) -> None:
    """Write out a bundled scenario to edit."""
    from tatonne.api import init

    path = init(name, out, overwrite=force)
    print(f"Wrote {path}. Edit it, then: tatonne run {path}")
