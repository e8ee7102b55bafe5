import json
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from tatonne.cli import options
from tatonne.core.errors import InputError


def main(
    kind: Annotated[str | None, Argument(help="A kind, a family such as router, `scenario`, or module:Class.")] = None,
    everything: Annotated[bool, Option("--all", help="Give the fields of every kind, not a line for each.")] = False,
    schema: Annotated[bool, Option("--schema", help="Print the JSON Schema of scenarios, for an editor.")] = False,
    markdown: Annotated[bool, Option("--markdown", help="Print it as a page of tables.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the kinds of world, agent and part, with their fields, defaults and meanings."""
    from tatonne.reference import describing, writing
    from tatonne.reference.schema import scenario_schema

    if schema and kind:
        raise InputError(f"--schema covers every kind. Leave out {kind!r}.")
    if schema:
        print(json.dumps(scenario_schema(), indent=1))
    elif as_json:
        print(json.dumps({"kinds": list(map(asdict, describing.describe(kind)))}))
    else:
        as_text = writing.in_full if kind or everything else writing.index
        write = writing.as_markdown if markdown else as_text
        print(write(describing.describe(kind)))
