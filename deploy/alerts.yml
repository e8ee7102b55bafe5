# Alert rules for Prometheus. Add this file to `rule_files`, and scrape the daemon's /metrics.
# The times suit the default cycle of two minutes; lengthen them for a longer --window.
groups:
  - name: tatonne
    rules:
      - alert: TatonneDown
        expr: absent(tatonne_healthy)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The daemon does not answer. If it was killed, a probe may still be in force.

      - alert: TatonneUnhealthy
        expr: tatonne_healthy == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The daemon cannot measure, post or save. `tatonne status` says which.

      - alert: TatonneReceiptsRefused
        expr: tatonne_refused_per_second > tatonne_queries_per_second
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Most receipts for {{ $labels.deployment }} are refused. Check escrow, the deny list and the clock.

      - alert: TatonneSalesStopped
        expr: >
          max_over_time(tatonne_queries_per_second[1h]) == 0
          and avg_over_time(tatonne_queries_per_second[1h] offset 1d) > 0.1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.deployment }} has sold nothing for an hour. It was selling at this time yesterday."

      - alert: TatonneLossProved
        expr: tatonne_gain_high < 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.deployment }} has earned less than its old price would have."

      - alert: TatonneApprovalWaiting
        expr: tatonne_proposed_price
        for: 4h
        labels: {severity: info}
        annotations:
          summary: A change to the price of {{ $labels.deployment }} waits for `tatonne approve`.
