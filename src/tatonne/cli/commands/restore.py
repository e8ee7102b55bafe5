import json
import sys
from typing import Annotated

from typer import Context, Exit

from tatonne.cli import live_options as shared
from tatonne.cli import options


def main(
    context: Context,
    indexer_agent_mgmt_endpoint: shared.Agent = None,
    counter: shared.Counter = None,
    webhook: shared.Webhook = None,
    webhook_method: shared.WebhookMethod = None,
    webhook_headers: shared.WebhookHeaders = None,
    webhook_body: shared.WebhookBody = None,
    webhook_retries: shared.WebhookRetries = None,
    only: shared.Only = None,
    dry_run: Annotated[bool | None, shared.option("Show what it would do. `serve` may run.", "--dry-run")] = None,
    timeout: shared.Timeout = None,
    config: shared.Config = None,
    state: shared.State = None,
    postgres_host: shared.PostgresHost = None,
    postgres_port: shared.PostgresPort = None,
    postgres_database: shared.PostgresDatabase = None,
    postgres_username: shared.PostgresUsername = None,
    postgres_password: shared.PostgresPassword = None,
    as_json: options.Json = False,
) -> None:
    """Put back the prices that `serve` found. Stop it first. Exits with 1 if any could not be put back."""
    from tatonne.live.restoring import restore_in_detail

    settings = shared.settings_from(context)
    restored, kept, failures = restore_in_detail(settings)
    if as_json:
        print(json.dumps({"restored": list(restored), "to": restored, "kept": kept, "failures": failures}))
    else:
        verb = "Would restore" if settings.dry_run else "Restored"
        for name, original in restored.items():
            print(f"{verb} {name} to {original or 'no model of its own'}")
        for name, reason in kept.items():
            print(f"Left {name} as it is: {reason}.")
        if not (restored or kept or failures):
            print("There is nothing to restore.")
    for name, cause in failures.items():
        print(f"Not restored: {name}: {cause}", file=sys.stderr)
    raise Exit(bool(failures))
