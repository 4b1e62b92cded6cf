columns:
  run_id: text
  finished: time
  result_channel: text   # finds the nested result.channel
  result_text: text
id: run_id
time: finished
checks:
  - read: slack.list_messages
    with:
      channel: ${item.result_channel}
      text: ${item.result_text}
      since: ${timestamp(item.finished) - duration("1h")}
    absent_if: observed.count == 0
    duplicate_if: observed.count > 1
