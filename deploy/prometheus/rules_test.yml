# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  # 99.4% fires. 99.6% across two workers does not, nor does an idle operation.
  - interval: 1m
    input_series:
      - {series: 'readback_assertions_total{operation="slack.post", verdict="matched"}', values: 0+994x30}
      - {series: 'readback_assertions_total{operation="slack.post", verdict="absent"}', values: 0+6x30}
      - {series: 'readback_assertions_total{operation="stripe.refund", verdict="matched", instance="a"}', values: 0+990x30}
      - {series: 'readback_assertions_total{operation="stripe.refund", verdict="matched", instance="b"}', values: 0+6x30}
      - {series: 'readback_assertions_total{operation="stripe.refund", verdict="mismatch", instance="b"}', values: 0+4x30}
      - {series: 'readback_assertions_total{operation="file.write", verdict="matched"}', values: 0+0x30}
    alert_rule_test:
      - {eval_time: 3m, alertname: ReadbackAssertionSuccessLow, exp_alerts: []}
      - eval_time: 20m
        alertname: ReadbackAssertionSuccessLow
        exp_alerts:
          - exp_labels: {severity: critical, operation: slack.post}
            exp_annotations: {summary: "slack.post: 99.4% of writes were proven in the last hour", action: readback dlq list}
      - {eval_time: 20m, alertname: ReadbackDuplicateEffect, exp_alerts: []}

  # One write that fails is enough when nothing has matched, and the alert clears after an hour.
  - interval: 1m
    input_series:
      - {series: 'readback_assertions_total{operation="crm.update", verdict="matched"}', values: 0+0x90}
      - {series: 'readback_assertions_total{operation="crm.update", verdict="duplicate"}', values: 0 0 1+0x88}
      - {series: 'readback_tasks_total{status="unknown"}', values: 0 0 1+0x88}
    alert_rule_test:
      - eval_time: 10m
        alertname: ReadbackAssertionSuccessLow
        exp_alerts:
          - exp_labels: {severity: critical, operation: crm.update}
            exp_annotations: {summary: "crm.update: 0% of writes were proven in the last hour", action: readback dlq list}
      - eval_time: 3m
        alertname: ReadbackDuplicateEffect
        exp_alerts:
          - exp_labels: {severity: critical, operation: crm.update}
            exp_annotations: {summary: "crm.update: a write took effect more than once", action: readback dlq list}
      - eval_time: 3m
        alertname: ReadbackUnknownOutcome
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A task ended with an effect that may or may not exist, action: readback dlq list}
      - {eval_time: 70m, alertname: ReadbackAssertionSuccessLow, exp_alerts: []}
      - {eval_time: 70m, alertname: ReadbackUnknownOutcome, exp_alerts: []}

  # A pending effect is no mismatch, and a handful of writes is too few to tell.
  - interval: 1m
    input_series:
      - {series: 'readback_first_assertions_total{operation="slack.post", verdict="matched"}', values: 0+9x30}
      - {series: 'readback_first_assertions_total{operation="slack.post", verdict="absent"}', values: 0+1x30}
      - {series: 'readback_first_assertions_total{operation="stripe.refund", verdict="pending"}', values: 0+9x30}
      - {series: 'readback_first_assertions_total{operation="stripe.refund", verdict="absent"}', values: 0+0x30}
      - {series: 'readback_first_assertions_total{operation="file.write", verdict="mismatch"}', values: 0 1+0x29}
    alert_rule_test:
      - eval_time: 25m
        alertname: ReadbackFirstTryMismatchHigh
        exp_alerts:
          - exp_labels: {severity: warning, operation: slack.post}
            exp_annotations:
              summary: "slack.post: 10% of writes were not as asked at the first read-back"
              action: search the logs for state_matched with matched=false

  # Two workers that report one ledger raise one alert.
  - interval: 1m
    input_series:
      - {series: 'readback_open_circuits{instance="a"}', values: 0+0x9 1+0x70}
      - {series: 'readback_open_circuits{instance="b"}', values: 0+0x9 1+0x70}
      - {series: 'readback_dead_letters{instance="a"}', values: 2+0x80}
      - {series: 'readback_ledger_up{instance="a"}', values: 1+0x80}
      - {series: 'readback_ledger_up{instance="b"}', values: 0+0x80}
      - {series: 'up{job="readback", instance="a"}', values: 1+0x29 0+0x50}
      - {series: 'up{job="readback", instance="b"}', values: 0+0x80}
    alert_rule_test:
      - {eval_time: 9m, alertname: ReadbackCircuitOpen, exp_alerts: []}
      - eval_time: 20m
        alertname: ReadbackCircuitOpen
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Writes to a connection are blocked by an open circuit, action: readback dlq list}
      - {eval_time: 50m, alertname: ReadbackDeadLettersWaiting, exp_alerts: []}
      - eval_time: 65m
        alertname: ReadbackDeadLettersWaiting
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Dead letters have been open for an hour, action: readback dlq list}
      - eval_time: 10m
        alertname: ReadbackLedgerDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: {summary: b cannot read the ledger, action: readback doctor}
      - {eval_time: 20m, alertname: ReadbackNoWorker, exp_alerts: []}
      - eval_time: 40m
        alertname: ReadbackNoWorker
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No worker answers, so the other alerts cannot fire", action: readback worker}
