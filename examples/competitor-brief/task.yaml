goal: Brief the research channel on what three competitors have released.
inputs:
  from: "2026-01-01" # year-month-day; any other spelling stops the task before it writes
  channel: "#research"
  # A release's heading, and the date in it: 2026-11-14, or June 3, 2026.
  heading: '(?m)^#{1,2} (\[?v?\d+\.\d+\.\d+.*?)\r?$'
  months: {Jan: "01", Feb: "02", Mar: "03", Apr: "04", May: "05", Jun: "06", Jul: "07", Aug: "08", Sep: "09", Oct: "10", Nov: "11", Dec: "12"}

steps:
  - {id: slack_go, read: file.read, with: {path: changelogs/slack-go.md}}
  - {id: stripe_go, read: file.read, with: {path: changelogs/stripe-go.md}}
  - {id: pgx, read: file.read, with: {path: changelogs/pgx.md}}

  - id: brief
    action: file.write
    with:
      path: briefs/${task.id}.md
      content: |
        # Competitor brief

        Time range: ${string(timestamp(inputs.from + 'T00:00:00Z')).substring(0, 10)} to ${string(task.started_at).substring(0, 10)}

        ${[steps.slack_go, steps.stripe_go, steps.pgx].map(log,
          cel.bind(all, regex.extractAll(log.observed.content, inputs.heading),
          cel.bind(recent, all.filter(h, cel.bind(date,
              regex.extract(h, r'\d{4}-\d\d-\d\d').or(regex.extract(h, r'[A-Z][a-z]+ \d+, \d{4}').optMap(d,
                d.split(' ')[2] + '-' + inputs.months[d.substring(0, 3)] + '-' + regex.extract('0' + d.split(' ')[1], r'(\d\d),').value()
              )).orValue(''),
              date >= inputs.from && date <= string(task.started_at).substring(0, 10))),
            '## ' + regex.extract(log.observed.path, r'([^/]+)\.md$').value() + '\n\n' +
            'Latest: ' + all[0] + '. Releases in the time range: ' + string(size(recent)) + '.\n\n' +
            recent.map(h, '- ' + h + '\n').join('')
          ))).join('\n')}
        ## Sources

        ${[steps.slack_go, steps.stripe_go, steps.pgx].map(log,
          '- ' + log.observed.path + ' (sha256 ' + log.observed.sha256 + ')').join('\n')}

  - id: post
    action: slack.post
    with:
      channel: ${inputs.channel}
      text: "The competitor brief since ${inputs.from} is ready: ${steps.brief.observed.url}"

accept:
  - id: all_three_covered
    read: file.read
    with: {path: "${steps.brief.observed.path}"}
    expect: >
      observed.content.contains('Time range: ' + inputs.from) &&
      [steps.slack_go, steps.stripe_go, steps.pgx].all(log,
        observed.content.contains(regex.extract(log.observed.content, inputs.heading).value()) &&
        observed.content.contains(log.observed.sha256))
  - id: link_opens_for_a_reader
    read: reader.get
    with: {url: "${steps.post.observed.links[0]}", format: text}
    expect: observed.sha256 == steps.brief.observed.sha256
  - id: exactly_one_message
    read: slack.list_messages
    with: {channel: "${inputs.channel}", contains: "${steps.brief.observed.url}"}
    expect: observed.count == 1

confirm:
  by: [research]
  within: 24h
  question: Is this brief good enough to stand?
budget: {time: 10m}
