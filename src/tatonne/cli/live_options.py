"""The options that `serve`, `restore` and `status` share. AutoAgora's flags and variables keep their names."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from tatonne.live.settings import Settings


def option(help: str, *flags: str, hidden: bool = False) -> Any:
    """An option with a variable for each flag: `--a-b` reads `TATONNE_A_B`, and `A_B` too if it was AutoAgora's."""
    inherited = ("--indexer-agent-", "--indexer-service-", "--postgres-", "--relative-", "--qps-", "--manual-entry-")
    variables = [
        ("" if flag.startswith((*inherited, "--log-level", "--json-logs")) else "TATONNE_")
        + flag[2:].upper().replace("-", "_")
        for flag in flags
    ]
    return Option(*flags, help=help, envvar=variables, show_envvar=False, hidden=hidden)


def settings_from(given: dict[str, Any]) -> "Settings":
    """Options that were not given keep the defaults of `Settings`."""
    from tatonne.core.spec import explained
    from tatonne.live.settings import Settings

    with explained():
        return Settings(
            **{key: value for key, value in given.items() if key in Settings.model_fields and value is not None}
        )


Agent = Annotated[str | None, option("indexer-agent's management URL.", "--agent", "--indexer-agent-mgmt-endpoint")]
Counter = Annotated[str | None, option('Price another service by this counter: name{label="value"}.', "--counter")]
Webhook = Annotated[str | None, option("With --counter, POST prices here as JSON.", "--webhook")]
State = Annotated[str | None, option("A SQLite file or PostgreSQL URL. [default: tatonne.db]", "--state")]
PostgresHost = Annotated[str | None, option("AutoAgora's database, for starting prices and state.", "--postgres-host")]
PostgresPort = Annotated[int | None, option("[default: 5432]", "--postgres-port")]
PostgresDatabase = Annotated[str | None, option("[default: autoagora]", "--postgres-database")]
PostgresUsername = Annotated[str | None, option("", "--postgres-username")]
PostgresPassword = Annotated[str | None, option("Better given as POSTGRES_PASSWORD.", "--postgres-password")]
