columns:
  task_id: text
  completed_at: time
  status: lowercase
  action: lowercase
  payment: text
  amount: cents
  currency: lowercase
id: task_id
time: completed_at
checks:
  - if: item.status == "done" && item.action == "charge"
    read: stripe.get_payment
    with: {id: "${item.payment}"}
    equals: {status: succeeded, amount_received: "${item.amount}", currency: "${item.currency}"}
  # The agent kept no refund ID, so this looks at all refunds of the payment.
  - if: item.status == "done" && item.action == "refund"
    read: stripe.list_refunds
    with: {payment_intent: "${item.payment}"}
    absent_if: observed.count == 0
    duplicate_if: size(observed.refunds.filter(r, r.status == "succeeded" && r.amount == item.amount)) > 1
    expect: observed.refunds.exists(r, r.status == "succeeded" && r.amount == item.amount && r.currency == item.currency)
