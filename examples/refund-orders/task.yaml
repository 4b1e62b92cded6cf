id: refund-cancelled-orders
goal: Refund every cancelled order, and mark each one refunded.
steps:
  - id: cancelled
    read: orders.query
    with:
      sql: SELECT id, payment_intent, amount, currency FROM sample_orders WHERE status = 'cancelled' ORDER BY id
  - id: each_order
    for_each: ${steps.cancelled.observed.rows}
    item_key: ${item.id}
    max_items: 100
    concurrency: 4
    # One request, which shows every order and the total.
    approve: {by: [finance], within: 4h}
    steps:
      - id: refund
        action: stripe.refund
        with: {payment_intent: "${item.payment_intent}", amount: "${item.amount}", currency: "${item.currency}"}
        # Not even another task can refund this order a second time.
        once: refund:${item.id}
        timeout: 10s
      - id: mark
        action: orders.update
        with:
          table: sample_orders
          key: {id: "${item.id}"}
          values: {status: refunded, refund_id: "${steps.refund.observed.id}"}
        timeout: 10s
        settle: 10s
accept:
  - id: none_left
    read: orders.query
    with:
      sql: SELECT id FROM sample_orders WHERE status = 'cancelled' AND id = ANY($1)
      params: ["${steps.cancelled.observed.rows.map(order, order.id)}"]
    expect: observed.count == 0
budget: {money: {usd: 100000}}
