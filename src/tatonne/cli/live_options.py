"""The options that the daemon's commands share. AutoAgora's flags and variables keep their names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option
from typer.models import OptionInfo

if TYPE_CHECKING:
    from tatonne.live.settings import Settings

_AUTOAGORAS = (
    *("--indexer-agent-", "--indexer-service-", "--postgres-", "--relative-", "--qps-", "--manual-entry-"),
    *("--log-level", "--json-logs"),
)
_STATE_SETTINGS = ("state", *(f"postgres_{part}" for part in ("host", "port", "database", "username", "password")))
_SERVICE_LINK = re.compile(r"(tcp|udp|sctp)://")
"""For a service named `postgres`, Kubernetes gives every pod POSTGRES_PORT=tcp://..., which is no setting of ours."""


def option(help: str, *flags: str, metavar: str | None = None, hidden: bool = False) -> OptionInfo:
    """An option whose help gives its default, since `Settings` and not the command holds that."""
    return Option(*flags, help=help, show_default=False, metavar=metavar, hidden=hidden)


def settings_from(context: Context) -> "Settings":
    """A flag comes before its variable, and that before `--config`. `--a-b` reads `TATONNE_A_B`."""
    from tatonne.core.spec import explained
    from tatonne.live.settings import Settings

    given = {}
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if value in (None, (), []) and parameter.param_type_name == "option":
            value = _from_environment(parameter.opts)
        if value not in (None, (), []):
            given[parameter.name or ""] = value
    chosen = {name: value for name, value in given.items() if name in Settings.model_fields}
    if "config" in given:
        return Settings.from_file(given["config"], **chosen)
    with explained():
        return Settings(**chosen)


def state_from(context: Context) -> str:
    """Where the state is. A command that only reads it or leaves an order needs none of the daemon's secrets."""
    from tatonne.core.spec import explained
    from tatonne.live.settings import Settings

    given = {name: _from_environment([f"--{name.replace('_', '-')}"]) for name in ("config", *_STATE_SETTINGS)}
    given |= {name: value for name, value in context.params.items() if name in given and value is not None}
    path = given.pop("config")
    written = Settings.written_in(path) if path else {}
    chosen = written | {name: value for name, value in given.items() if value is not None}
    with explained():
        return Settings.model_validate(
            {name: chosen[name] for name in _STATE_SETTINGS if name in chosen}
        ).state_location


def _from_environment(flags: Iterable[str]) -> str | None:
    for flag in flags:
        name = flag.lstrip("-").upper().replace("-", "_")
        for variable in (f"TATONNE_{name}", name) if flag.startswith(_AUTOAGORAS) else (f"TATONNE_{name}",):
            if (value := os.environ.get(variable)) and not _SERVICE_LINK.match(value):
                return value
    return None


Text = str | None
Many = list[str] | None

Config = Annotated[Path | None, option("A TOML file of settings, and of each product's.", "--config", metavar="FILE")]
Agent = Annotated[Text, option("indexer-agent's management URL.", "--agent", "--indexer-agent-mgmt-endpoint")]
IndexerDatabase = Annotated[Text, option("The indexer's database URL.", "--indexer-database")]
Counter = Annotated[Text, option('Price another service by this counter: name{label="value"}.', "--counter")]
Webhook = Annotated[Text, option("With --counter, send prices to this URL.", "--webhook")]
WebhookMethod = Annotated[Text, option("POST, PUT or PATCH. [default: POST]", "--webhook-method")]
WebhookHeaders = Annotated[
    Many, option("'Name: value'; $NAME is read from the environment.", "--webhook-header", "--webhook-headers")
]
WebhookBody = Annotated[
    Text, option('JSON with $product, $price or $cents. [default: all "$prices"]', "--webhook-body")
]
WebhookRetries = Annotated[int | None, option("After a timeout, a 429 or a 5xx. [default: 2]", "--webhook-retries")]
Only = Annotated[Many, option("Just these products, separated by commas.", "--only")]
Exclude = Annotated[Many, option("Products to leave alone.", "--exclude", "--relative-query-costs-exclude-subgraphs")]
Timeout = Annotated[Text, option("For any request, as in 90 or 2m. [default: 20]", "--timeout")]
State = Annotated[Text, option("A SQLite file or PostgreSQL URL. [default: tatonne.db]", "--state")]
PostgresHost = Annotated[Text, option("AutoAgora's database, for starting prices and state.", "--postgres-host")]
PostgresPort = Annotated[int | None, option("[default: 5432]", "--postgres-port")]
PostgresDatabase = Annotated[Text, option("[default: autoagora]", "--postgres-database")]
PostgresUsername = Annotated[Text, option("", "--postgres-username")]
PostgresPassword = Annotated[Text, option("Better given as POSTGRES_PASSWORD.", "--postgres-password")]
Products = Annotated[Many, Argument(metavar="[PRODUCT]...", help="By default, all of them.", show_default=False)]
