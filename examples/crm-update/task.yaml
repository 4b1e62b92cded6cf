goal: Add to a deal's amount without losing anybody else's change.
inputs: {deal: "42", add: 250}
steps:
  - id: deal
    read: crm.get
    with: {path: "/deals/{id}", params: {id: "${inputs.deal}"}}
  - id: raise
    action: crm.set_amount
    with:
      id: ${inputs.deal}
      amount: ${steps.deal.observed.amount + inputs.add}
      version: ${steps.deal.version}
    # If the deal has changed since it was read, read it again and add to the new amount.
    on_conflict: {redo_from: deal, max: 3}
