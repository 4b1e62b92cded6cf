tools:
  # The read-back of file.write checks this tool, and knows what it overwrites.
  save_note:
    action: file.write
    with: {path: "${args.name}", content: "${args.text}"}
  # A tool that creates something says where its result names it.
  charge_card:
    action: stripe.charge
    with: {customer: cus_sandbox, amount: "${args.cents}", currency: usd, payment_method: pm_card_visa}
    ref: stripe:${reply.payment}
  # Any read can check a tool too.
  tell_team:
    read: slack.list_messages
    with: {channel: "#support", text: "${args.text}"}
    absent_if: observed.count == 0
