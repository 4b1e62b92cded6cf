groups:
  - name: readback
    rules:
      - record: operation:readback_assertion_success:ratio_rate1h
        expr: |
          sum by (operation) (rate(readback_assertions_total{verdict="matched"}[1h]))
          / (sum by (operation) (rate(readback_assertions_total[1h])) > 0)

      - record: operation:readback_first_try_mismatch:ratio_rate1h
        expr: |
          sum by (operation) (rate(readback_first_assertions_total{verdict=~"absent|mismatch|duplicate"}[1h]))
          / (sum by (operation) (rate(readback_first_assertions_total[1h])) > 0)

      - alert: ReadbackAssertionSuccessLow
        expr: operation:readback_assertion_success:ratio_rate1h < 0.995
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.operation }}: {{ $value | humanizePercentage }} of writes were proven in the last hour"
          action: readback dlq list

      # Resends and waiting hide these from the alert above, until they no longer can.
      - alert: ReadbackFirstTryMismatchHigh
        expr: |
          operation:readback_first_try_mismatch:ratio_rate1h > 0.05
          and sum by (operation) (increase(readback_first_assertions_total[1h])) >= 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.operation }}: {{ $value | humanizePercentage }} of writes were not as asked at the first read-back"
          action: search the logs for state_matched with matched=false

      - alert: ReadbackDuplicateEffect
        expr: sum by (operation) (increase(readback_assertions_total{verdict="duplicate"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.operation }}: a write took effect more than once"
          action: readback dlq list

      - alert: ReadbackUnknownOutcome
        expr: sum(increase(readback_tasks_total{status="unknown"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: A task ended with an effect that may or may not exist
          action: readback dlq list

      # Every worker reports the same ledger, hence max and not sum.
      - alert: ReadbackCircuitOpen
        expr: max(readback_open_circuits) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Writes to a connection are blocked by an open circuit
          action: readback dlq list

      - alert: ReadbackDeadLettersWaiting
        expr: max(readback_dead_letters) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Dead letters have been open for an hour
          action: readback dlq list

      - alert: ReadbackLedgerDown
        expr: readback_ledger_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the ledger"
          action: readback doctor

      - alert: ReadbackNoWorker
        expr: absent(up{job="readback"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker answers, so the other alerts cannot fire
          action: readback worker
