# Prometheus alert rules for budgetd. docs/monitoring.md says what to do about each.
# BudgetdDown expects the scrape job to be named budgetd.
groups:
  - name: budgetd
    rules:
      - alert: BudgetdDown
        expr: up{job="budgetd"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: budgetd does not answer, so its backend serves nothing.

      - alert: BudgetdNotReady
        expr: budgetd_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: budgetd grants nothing. /readyz says why.

      - alert: BudgetdDiskLow
        expr: |
          budgetd_disk_free_bytes < 256 * 2^20
          or predict_linear(budgetd_disk_free_bytes[1h], 6 * 3600) < 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The ledger's disk is nearly full, or will be within six hours.

      - alert: BudgetdFaults
        expr: increase(budgetd_faults_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Calls are failing with {{ $labels.reason }}.

      - alert: BudgetdPresumedCharges
        expr: increase(budgetd_journal_entries_total{kind="presumed"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: People were charged whole holds, because no cost was reported.

      - alert: BudgetdOverrun
        expr: increase(budgetd_overrun_amount_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Work cost more than could be charged. The backend's max_cost is too low.

      - alert: BudgetdReadingsLag
        expr: budgetd_as_of_lag_seconds > 1800
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A hold has been open for half an hour, and its issuer cannot settle past it.

      - alert: BudgetdSettlementFailing
        expr: increase(budgetd_settlement_failures_total[15m]) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: The issuer's {{ $labels.step }} calls keep failing, so money stays reserved.

      - alert: BudgetdSlowSyncs
        expr: histogram_quantile(0.99, rate(budgetd_sync_seconds_bucket[10m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Commits are slow, and every call waits for one.

      - alert: BudgetdLogGrowing
        expr: budgetd_wal_bytes > 256 * 2^20
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A long read keeps SQLite's log from being reset.
