from pathlib import Path
from typing import Annotated

from typer import Context, Exit

from tatonne.cli import live_options as shared
from tatonne.cli.live_options import Many, Text, option

Number = float | None
Whole = int | None
Switch = bool | None


def main(
    context: Context,
    config: shared.Config = None,
    indexer_agent_mgmt_endpoint: shared.Agent = None,
    indexer_agent_protocol_network: Annotated[
        Text, option("[default: eip155:42161]", "--network", "--indexer-agent-protocol-network")
    ] = None,
    indexer_service_metrics_endpoint: Annotated[
        Many, option("Metrics URLs, separated by commas.", "--metrics-url", "--indexer-service-metrics-endpoint")
    ] = None,
    indexer_service_metrics_k8s_service: Annotated[
        Text,
        option("Or every pod of scheme://service:port/path.", "--k8s-service", "--indexer-service-metrics-k8s-service"),
    ] = None,
    prometheus: Annotated[Text, option("Or a Prometheus server's URL.", "--prometheus")] = None,
    prometheus_labels: Annotated[
        Text, option('Which indexer-service, as in job="indexer".', "--prometheus-labels")
    ] = None,
    scrape_headers: Annotated[
        Many, option("'Name: value'; $NAME is read from the environment.", "--scrape-header", "--scrape-headers")
    ] = None,
    indexer_database: shared.IndexerDatabase = None,
    counter: shared.Counter = None,
    counter_label: Annotated[Text, option("Each value of this label is a product.", "--counter-label")] = None,
    holdout_counter: Annotated[Text, option("Sales to those who keep the old price.", "--holdout-counter")] = None,
    holdout_share: Annotated[Number, option("Their share of all customers.", "--holdout-share")] = None,
    currency: Annotated[Text, option("What to call the service's money, as in USD.", "--currency")] = None,
    webhook: shared.Webhook = None,
    webhook_method: shared.WebhookMethod = None,
    webhook_headers: shared.WebhookHeaders = None,
    webhook_body: shared.WebhookBody = None,
    webhook_retries: shared.WebhookRetries = None,
    start_price: Annotated[Number, option("Where no price is set. [default: 2.5e-6 GRT]", "--start-price")] = None,
    floor: Annotated[Number, option("[default: 1e-9 GRT, or a tenth of the start]", "--floor")] = None,
    ceiling: Annotated[Number, option("[default: 0.9 of the receipt cap, or ten times the start]", "--ceiling")] = None,
    max_step: Annotated[Number, option("The largest factor between prices. [default: 2]", "--max-step")] = None,
    buyers: Annotated[Text, option("people or machines. [default: machines on The Graph]", "--buyers")] = None,
    max_daily_change: Annotated[
        Number, option("Highest over lowest price in a day, less 1. [default: 0.2 for people]", "--max-daily-change")
    ] = None,
    tick: Annotated[Number, option("Prices are multiples of this.", "--tick")] = None,
    capacity: Annotated[Number, option("The most sales a second that can be served.", "--capacity")] = None,
    controls: Annotated[
        Switch, option("Random windows at the old price. [default: for machines]", "--controls/--no-controls")
    ] = None,
    receipt_cap: Annotated[
        Number, option("indexer-service's max_receipt_value_grt. [default: 0.001]", "--receipt-cap")
    ] = None,
    cost: Annotated[Number, option("Of serving one query.", "--cost")] = None,
    costs: Annotated[Path | None, option("costs.json from `tatonne agora build`.", "--costs")] = None,
    pricer: Annotated[Text, option("A scenario whose first agent does the pricing.", "--pricer")] = None,
    only: shared.Only = None,
    exclude: shared.Exclude = None,
    take: Annotated[Many, option("Price these, or `all`, even if they could not be restored.", "--take")] = None,
    manual: Annotated[Many, option("PRODUCT=PRICE, to hold there.", "--manual")] = None,
    manual_entry_path: Annotated[
        Path | None, option("A folder of DEPLOYMENT.agora files.", "--manual-entry-path")
    ] = None,
    approve: Annotated[Switch, option("Post no change until `tatonne approve`.", "--approve")] = None,
    dry_run: Annotated[Switch, option("Measure, but post nothing.", "--dry-run")] = None,
    window: Annotated[
        Text,
        option("How long to measure, as in 90, 0.5 or 2m. [default: 60]", "--window", "--qps-observation-duration"),
    ] = None,
    settle: Annotated[Text, option("How long to wait after posting. [default: 60]", "--settle")] = None,
    longest_hold: Annotated[
        Whole, option("Cycles between writes, once a price has settled. [default: 16]", "--longest-hold")
    ] = None,
    timeout: shared.Timeout = None,
    cycles: Annotated[Whole, option("Stop after this many.", "--cycles")] = None,
    seed: Annotated[Whole, option("For new pricers. [default: random]", "--seed")] = None,
    state: shared.State = None,
    keep: Annotated[Whole, option("Cycles of journal to keep. [default: 10000]", "--keep")] = None,
    postgres_host: shared.PostgresHost = None,
    postgres_port: shared.PostgresPort = None,
    postgres_database: shared.PostgresDatabase = None,
    postgres_username: shared.PostgresUsername = None,
    postgres_password: shared.PostgresPassword = None,
    metrics_host: Annotated[
        Text, option("Where the status page listens. [default: 127.0.0.1]", "--metrics-host")
    ] = None,
    metrics_port: Annotated[Whole, option("[default: 8470]", "--metrics-port")] = None,
    log_level: Annotated[Text, option("[default: INFO]", "--log-level")] = None,
    json_logs: Annotated[Text, option("true or false.", "--json-logs")] = None,
    relative_query_costs: Annotated[Switch, option("", "--relative-query-costs", hidden=True)] = None,
    refresh_interval: Annotated[Text, option("", "--relative-query-costs-refresh-interval", hidden=True)] = None,
    max_connections: Annotated[Text, option("", "--postgres-max-connections", hidden=True)] = None,
) -> None:
    """Price a live service: an indexer of The Graph, or anything with a Prometheus counter.

    Each option can also come from the environment, as TATONNE_FLOOR. AutoAgora's flags and variables work.
    It exits with 1 if anything was wrong when it stopped.
    """
    settings = shared.settings_from(context)
    from tatonne.live.program import serve

    raise Exit(bool(serve(settings)))
