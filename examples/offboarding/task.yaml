goal: Offboard a person who has left.
inputs:
  owner: acme
  repo: billing
  user: ann
  manager: lead@example.com
steps:
  - id: access
    action: git.remove_collaborator
    with: {owner: "${inputs.owner}", repo: "${inputs.repo}", user: "${inputs.user}"}
  - id: ticket
    action: git.create_issue
    with:
      owner: ${inputs.owner}
      repo: ${inputs.repo}
      title: Collect the laptop of ${inputs.user}
  - id: notice
    action: mail.send
    with:
      to: ["${inputs.manager}"]
      subject: ${inputs.user} no longer has access to ${inputs.repo}
      body: "What is left to do: ${steps.ticket.ref}"
