goal: Leave behind what the agent of transcript.jsonl really did.
steps:
  - {id: note, action: file.write, with: {path: order-1041.md, content: Paid.}}
  - {id: post, action: slack.post, with: {channel: "#support", text: Order 1041 is paid.}}
