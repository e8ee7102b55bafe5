import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tatonne.cli import options

if TYPE_CHECKING:
    from tatonne.play import Sitting

_MOST_LINKS_PRINTED = 12


def main(
    scenario: options.Scenario,
    people: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Seats, roles or agents that people take, or all. [default: the first]"),
    ] = None,
    groups: Annotated[int | None, Option(help="How many groups play at once.")] = None,
    treatments: Annotated[
        list[str] | None, Option(metavar="CASES", help="The compared cases to play. [default: all]")
    ] = None,
    steps: Annotated[int | None, Option(help="How many steps a game lasts.")] = None,
    seed: Annotated[int | None, Option(help="The first group's seed.")] = None,
    changes: options.Set = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run folder. A sitting that is in it resumes. [default: new]")
    ] = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen; 0.0.0.0 lets others in.")] = "127.0.0.1",
    port: Annotated[int | None, Option(min=0, max=65535, help="[default: any free; on resuming, as before]")] = None,
    url: Annotated[str | None, Option("--url", metavar="URL", help="The links' address, behind a proxy.")] = None,
    as_json: options.Json = False,
) -> None:
    """Let people take seats beside the agents, in their browsers, and judge the checks on their play."""
    from tatonne.cli.output import conclude
    from tatonne.play import Sitting
    from tatonne.scenario.overrides import parse

    sitting = Sitting(
        scenario,
        people=",".join(people) if people else None,
        groups=groups,
        treatments=",".join(treatments) if treatments else None,
        steps=steps,
        seed=seed,
        set=dict(map(parse, changes or ())),
        out=out,
        host=host,
        port=port,
        url=url,
    )
    again = shlex.join(["tatonne", *sys.argv[1:], *(() if out else ("--out", str(sitting.folder)))])
    try:
        with sitting:
            if sitting.links:
                lines = [*_invitation(sitting), f"If the server stops, this resumes it: {again}"]
                print(*lines, sep="\n", file=sys.stderr if as_json else sys.stdout, flush=True)
            result = sitting.wait()
    except KeyboardInterrupt:
        print(f"Stopped. Every move is saved in {sitting.folder}. To resume: {again}", file=sys.stderr)
        raise
    account = result.panels[0].note
    conclude(result, sitting.folder / "report.html", as_json, remarks=[account])


def _invitation(sitting: "Sitting") -> list[str]:
    lines = [f"Resuming the sitting in {sitting.folder}."] if sitting.is_resumed else []
    lines += [f"The check {name!r} will not be judged: {why}." for name, why in sitting.unjudged.items()]
    lines += [f"Host's page (keep it to yourself): {sitting.host_link}"]
    links = [f"{name} ({sitting.seats[name]}): {link}" for name, link in sitting.links.items()]
    lines += links[:_MOST_LINKS_PRINTED]
    if len(links) > _MOST_LINKS_PRINTED:
        lines += [f"All {len(links)} links are on the host's page, and in {sitting.folder / 'links.csv'}."]
    return lines
