rule_files: [../../deploy/alerts.yml]
evaluation_interval: 5m
tests:
  - name: all is well, with one bad cycle, one refused probe and a product that never sells
    interval: 5m
    input_series:
      - {series: tatonne_healthy, values: 1x10 0 1x400}
      - {series: 'tatonne_queries_per_second{deployment="a"}', values: 5x10 0 5x400}
      - {series: 'tatonne_refused_per_second{deployment="a"}', values: 0x10 5 1x400}
      - {series: 'tatonne_queries_per_second{deployment="b"}', values: 0x400}
      - {series: 'tatonne_gain_high{deployment="a"}', values: 0.1x400}
      - {series: 'tatonne_proposed_price{deployment="a"}', values: 2x10}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30h])', eval_time: 30h, exp_samples: []}

  - name: everything goes wrong after a day
    interval: 5m
    input_series:
      - {series: tatonne_healthy, values: 1x290 0x60}
      - {series: 'tatonne_queries_per_second{deployment="a"}', values: 5x290 0x60}
      - {series: 'tatonne_refused_per_second{deployment="a"}', values: 0x290 5x60}
      - {series: 'tatonne_gain_high{deployment="a"}', values: 0.1x290 -0.1x60}
      - {series: 'tatonne_proposed_price{deployment="a"}', values: 2x350}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 28h
        exp_samples:
          - {labels: '{alertname="TatonneUnhealthy"}', value: 1}
          - {labels: '{alertname="TatonneReceiptsRefused"}', value: 1}
          - {labels: '{alertname="TatonneSalesStopped"}', value: 1}
          - {labels: '{alertname="TatonneLossProved"}', value: 1}
          - {labels: '{alertname="TatonneApprovalWaiting"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing", alertname="TatonneDown"})
        eval_time: 31h
        exp_samples:
          - {labels: '{alertname="TatonneDown"}', value: 1}
