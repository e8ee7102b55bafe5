import json
import sys

import typer

from tatonne.cli import live_options as shared
from tatonne.cli import options


def main(
    indexer_agent_mgmt_endpoint: shared.Agent = None,
    counter: shared.Counter = None,
    webhook: shared.Webhook = None,
    state: shared.State = None,
    postgres_host: shared.PostgresHost = None,
    postgres_port: shared.PostgresPort = None,
    postgres_database: shared.PostgresDatabase = None,
    postgres_username: shared.PostgresUsername = None,
    postgres_password: shared.PostgresPassword = None,
    as_json: options.Json = False,
) -> None:
    """Put back the prices that `serve` found. Stop it first."""
    settings = shared.settings_from(locals())
    from tatonne.live.program import restore

    restored, failures = restore(settings)
    print(json.dumps({"restored": restored, "failures": failures}) if as_json else f"Restored {len(restored)} prices.")
    for name, cause in failures.items():
        print(f"Not restored: {name}: {cause}", file=sys.stderr)
    raise typer.Exit(bool(failures))
