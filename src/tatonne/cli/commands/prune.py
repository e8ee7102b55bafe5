from typing import Annotated

from typer import Context, Option

from tatonne.cli import live_options as shared
from tatonne.core.errors import InputError


def main(
    context: Context,
    indexer_database: shared.IndexerDatabase = None,
    older_than: Annotated[str, Option(help="Keep rows newer than this, as in 12h or 30d.")] = "1d",
    dry_run: Annotated[bool | None, shared.option("Only count them.", "--dry-run")] = None,
    config: shared.Config = None,
) -> None:
    """Delete Tatonne's old rows from indexer-agent's history of cost models. Prices in force stay as they are."""
    from tatonne.live.venues.pruning import prune

    settings = shared.settings_from(context)
    if settings.indexer_database is None:
        raise InputError("give --indexer-database, with a login that may change CostModelsHistory.")
    deleted, left = prune(settings.indexer_database, older_than, settings.dry_run)
    print(f"{'Would delete' if settings.dry_run else 'Deleted'} {deleted:,} rows, leaving {left:,}.")
