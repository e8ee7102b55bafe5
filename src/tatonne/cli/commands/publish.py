from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def main(
    run: Annotated[Path, Argument(metavar="DIR", help="The run folder of a treasury study.")],
    controller: Annotated[str | None, Option(metavar="NAME", help="By default, the study's choice.")] = None,
    case: Annotated[str | None, Option(metavar="NAME", help="The case, if the run compares several.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder. By default, policy.")] = None,
) -> None:
    """Write a treasury's policy for a white paper: a formula, a table, and JSON that loads again."""
    from tatonne.core.files import unused
    from tatonne.core.kinds import name_of
    from tatonne.treasury.publishing import load_policy, publish

    folder = publish(run, out or unused(Path("policy")), controller, case=case)
    kind = name_of(type(load_policy(folder / "policy.json")))
    print(f"Published the {kind} policy, as a formula with a table of its first action.")
    print(f"For readers: {folder / 'policy.md'}\nFor programs: {folder / 'policy.json'}")
