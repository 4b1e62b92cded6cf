goal: Leave in Slack what the agent of claims.jsonl really posted.
steps:
  - {id: once, action: slack.post, with: {channel: "#support", text: Ticket 301 is resolved.}}
  - {id: twice, action: slack.post, with: {channel: "#support", text: Ticket 302 is resolved.}}
  - {id: twice_again, action: slack.post, with: {channel: "#support", text: Ticket 302 is resolved.}}
  - {id: brief, action: slack.post, with: {channel: "#research", text: The March brief is ready.}}
