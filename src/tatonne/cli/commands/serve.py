from pathlib import Path
from typing import Annotated

from tatonne.cli import live_options as shared
from tatonne.cli.live_options import option

Text = str | None
Number = float | None
Whole = int | None
Many = list[str] | None


def main(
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
    indexer_database: Annotated[
        Text, option("The indexer's database URL, to learn from receipts.", "--indexer-database")
    ] = None,
    counter: shared.Counter = None,
    counter_label: Annotated[Text, option("Give each value of this label its own price.", "--counter-label")] = None,
    webhook: shared.Webhook = None,
    start_price: Annotated[Number, option("Where no price is set. [default: 2.5e-6 GRT]", "--start-price")] = None,
    floor: Annotated[Number, option("[default: 1e-9 GRT, or a tenth of the start]", "--floor")] = None,
    ceiling: Annotated[Number, option("[default: 0.9 of the receipt cap, or ten times the start]", "--ceiling")] = None,
    max_step: Annotated[Number, option("The largest factor between prices. [default: 2]", "--max-step")] = None,
    receipt_cap: Annotated[
        Number, option("indexer-service's max_receipt_value_grt. [default: 0.001]", "--receipt-cap")
    ] = None,
    cost: Annotated[Number, option("Of serving one query.", "--cost")] = None,
    costs: Annotated[Path | None, option("costs.json from `tatonne agora build`.", "--costs")] = None,
    pricer: Annotated[Text, option("A scenario whose first agent does the pricing.", "--pricer")] = None,
    exclude: Annotated[
        Many, option("Deployments to leave alone.", "--exclude", "--relative-query-costs-exclude-subgraphs")
    ] = None,
    manual: Annotated[Many, option("DEPLOYMENT=PRICE, to hold there.", "--manual")] = None,
    manual_entry_path: Annotated[
        Path | None, option("A folder of DEPLOYMENT.agora files.", "--manual-entry-path")
    ] = None,
    dry_run: Annotated[bool, option("Measure and log, but post nothing.", "--dry-run")] = False,
    window: Annotated[
        Text,
        option("How long to measure, as in 90, 0.5 or 2m. [default: 60]", "--window", "--qps-observation-duration"),
    ] = None,
    settle: Annotated[Text, option("How long to wait after posting. [default: 60]", "--settle")] = None,
    timeout: Annotated[Text, option("For any request. [default: 20]", "--timeout")] = None,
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
    relative_query_costs: Annotated[bool, option("", "--relative-query-costs", hidden=True)] = False,
    refresh_interval: Annotated[Text, option("", "--relative-query-costs-refresh-interval", hidden=True)] = None,
    max_connections: Annotated[Text, option("", "--postgres-max-connections", hidden=True)] = None,
) -> None:
    """Price a live service: an indexer of The Graph, or anything with a Prometheus counter.

    Each option can also come from the environment, as TATONNE_FLOOR. AutoAgora's flags and variables work.
    """
    settings = shared.settings_from(locals())
    from tatonne.live.program import serve

    serve(settings)
