id: refund-1042
goal: Refund order 1042 and tell support.
inputs: {payment: pi_123, amount: 2500}
steps:
  - id: refund
    action: stripe.refund
    with: {payment_intent: "${inputs.payment}", amount: "${inputs.amount}", currency: usd}
    approve: {by: [oncall], within: 4h}      # ask before writing
    timeout: 30s
    settle: 1m
  - id: tell
    action: slack.post
    with:
      channel: "#support"
      text: |
        Refunded to Zoë as ${steps.refund.observed.id}.
        Nothing more is owed.
accept:
  - id: refund_settled
    read: stripe.get_refund
    with: {id: "${steps.refund.observed.id}"}
    expect: observed.status == "succeeded"
confirm: {by: [oncall], within: 24h, question: "Was this the right order?"}
budget: {time: 1h, attempts: 3, money: {usd: 10000}}
