goal: Refund the orders that were cancelled in May.
inputs:
  # This row shows the columns of the file and their types.
  rows: [{order: "1042", payment: pi_123, amount: 2500, currency: usd}]
steps:
  - id: each
    for_each: ${inputs.rows}
    item_key: ${item.order}
    concurrency: 10
    on_item_failure: continue
    approve: {by: [finance], notify: {channel: "#general"}}
    steps:
      - id: refund
        action: stripe.refund
        with: {payment_intent: "${item.payment}", amount: "${item.amount}", currency: "${item.currency}"}
        once: refund:${item.order}
  - id: tell
    action: slack.post
    with:
      channel: "#support"
      text: Refunded ${money(sum(steps.each.output.items.map(i, i.steps.refund.observed.amount)), "usd")} for ${steps.each.output.done} orders.
