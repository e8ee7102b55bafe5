import json
from typing import Any

from tatonne.cli import live_options as shared
from tatonne.cli import options


def main(
    state: shared.State = None,
    postgres_host: shared.PostgresHost = None,
    postgres_port: shared.PostgresPort = None,
    postgres_database: shared.PostgresDatabase = None,
    postgres_username: shared.PostgresUsername = None,
    postgres_password: shared.PostgresPassword = None,
    as_json: options.Json = False,
) -> None:
    """Show each deployment's latest window, from the daemon's state."""
    settings = shared.settings_from(locals())
    from datetime import UTC, datetime

    from rich.console import Console
    from rich.table import Table

    from tatonne.live.journal import earned, status

    rows: list[dict[str, Any]] = [row | {"revenue": earned(row)} for row in status(settings.state_location)]
    if as_json or not rows:
        print(json.dumps({"deployments": rows}) if as_json else "No window has finished yet.")
        return
    columns = ("price", "best_price", "spread", "queries", "refused", "revenue")
    table = Table("deployment", *columns, box=None)
    for row in rows:
        table.add_row(row["deployment"], *("n/a" if row[name] is None else f"{row[name]:.4g}" for name in columns))
    console = Console(highlight=False, markup=False, width=130)
    console.print(
        f"Cycle {rows[0]['cycle']}, from {datetime.fromtimestamp(rows[0]['time'], UTC):%Y-%m-%d %H:%M:%S} UTC"
    )
    console.print(table)
