import json
from typing import Annotated

from typer import Argument, Context, Option

from tatonne.cli import live_options as shared
from tatonne.cli import options


def main(
    context: Context,
    name: Annotated[str | None, Argument(metavar="[PRODUCT]", help="Show this one, with its history.")] = None,
    history: Annotated[int, Option(min=0, help="How many of the latest windows to show.")] = 20,
    config: shared.Config = None,
    state: shared.State = None,
    postgres_host: shared.PostgresHost = None,
    postgres_port: shared.PostgresPort = None,
    postgres_database: shared.PostgresDatabase = None,
    postgres_username: shared.PostgresUsername = None,
    postgres_password: shared.PostgresPassword = None,
    as_json: options.Json = False,
) -> None:
    """Show each product's price, old price, gain and revenue, from the daemon's state."""
    from tatonne.live.watch.overview import overview
    from tatonne.live.watch.terminal import print_overview

    found = overview(shared.state_from(context), history, name)
    if as_json:
        print(json.dumps(found))
    else:
        print_overview(found, is_of_one=name is not None)
