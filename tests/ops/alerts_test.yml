# Each alert stays quiet at the first time, and fires at the second.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: up{job="budgetd"}
        values: 1x9 0x9
      - series: up{job="other"}
        values: 0x19
    alert_rule_test:
      - { alertname: BudgetdDown, eval_time: 11m }
      - alertname: BudgetdDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, job: budgetd }
            exp_annotations:
              summary: budgetd does not answer, so its backend serves nothing.

  - interval: 1m
    input_series:
      - series: budgetd_ready
        values: 1 0 1x7 0x9
    alert_rule_test:
      - { alertname: BudgetdNotReady, eval_time: 2m }
      - alertname: BudgetdNotReady
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: budgetd grants nothing. /readyz says why.

  - interval: 1m
    input_series:
      - series: budgetd_disk_free_bytes
        values: 20000000000x59 20000000000-100000000x90
    alert_rule_test:
      - { alertname: BudgetdDiskLow, eval_time: 59m }
      - alertname: BudgetdDiskLow
        eval_time: 130m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The ledger's disk is nearly full, or will be within six hours.

  - interval: 1m
    input_series:
      - series: budgetd_faults_total{reason="internal"}
        values: 0x9 1x9
    alert_rule_test:
      - { alertname: BudgetdFaults, eval_time: 9m }
      - alertname: BudgetdFaults
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, reason: internal }
            exp_annotations:
              summary: Calls are failing with internal.

  - interval: 1m
    input_series:
      - series: budgetd_journal_entries_total{kind="presumed"}
        values: 0x9 1x9
      - series: budgetd_journal_entries_total{kind="charge"}
        values: 0+100x19
    alert_rule_test:
      - { alertname: BudgetdPresumedCharges, eval_time: 9m }
      - alertname: BudgetdPresumedCharges
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, kind: presumed }
            exp_annotations:
              summary: People were charged whole holds, because no cost was reported.

  - interval: 1m
    input_series:
      - series: budgetd_overrun_amount_total{unit="USD"}
        values: 0x9 0.000001x9
    alert_rule_test:
      - { alertname: BudgetdOverrun, eval_time: 9m }
      - alertname: BudgetdOverrun
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, unit: USD }
            exp_annotations:
              summary: Work cost more than could be charged. The backend's max_cost is too low.

  - interval: 1m
    input_series:
      - series: budgetd_as_of_lag_seconds
        values: 0+60x40
    alert_rule_test:
      - { alertname: BudgetdReadingsLag, eval_time: 30m }
      - alertname: BudgetdReadingsLag
        eval_time: 37m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A hold has been open for half an hour, and its issuer cannot settle past it.

  - interval: 1m
    input_series:
      - series: budgetd_settlement_failures_total{step="reading"}
        values: 0 1x38 1+1x30
    alert_rule_test:
      - { alertname: BudgetdSettlementFailing, eval_time: 22m }
      - alertname: BudgetdSettlementFailing
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, step: reading }
            exp_annotations:
              summary: The issuer's reading calls keep failing, so money stays reserved.

  - interval: 1m
    input_series:
      - series: budgetd_sync_seconds_bucket{le="0.25"}
        values: 0+100x20 2000x30
      - series: budgetd_sync_seconds_bucket{le="1.0"}
        values: 0+100x50
      - series: budgetd_sync_seconds_bucket{le="+Inf"}
        values: 0+100x50
    alert_rule_test:
      - { alertname: BudgetdSlowSyncs, eval_time: 20m }
      - alertname: BudgetdSlowSyncs
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: Commits are slow, and every call waits for one.

  - interval: 1m
    input_series:
      - series: budgetd_wal_bytes
        values: 16777216x9 300000000x40
    alert_rule_test:
      - { alertname: BudgetdLogGrowing, eval_time: 30m }
      - alertname: BudgetdLogGrowing
        eval_time: 45m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A long read keeps SQLite's log from being reset.
