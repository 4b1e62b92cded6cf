# The brief, written by a model. It needs ANTHROPIC_API_KEY and nothing else;
# for OPENAI_API_KEY, name an openai/ model in both places below.
goal: Have a model write a brief on what three competitors have released.
inputs:
  from: "2026-01-01"
  competitors: [slack-go, stripe-go, pgx]

steps:
  - id: brief
    agent:
      model: anthropic/claude-sonnet-5-6
      instructions: |
        Write a brief in Markdown on what these competitors have released: ${inputs.competitors.join(', ')}.
        Each has a changelog at changelogs/<name>.md, newest first.

        Start with the line "Time range: ${inputs.from} to ${string(task.started_at).substring(0, 10)}".
        Give each competitor a section headed "## <name>" that names its latest version and says what mattered
        in the time range, or that nothing was released. End with "## Sources", listing the paths that you read.
      tools:
        - use: file.read
          allow: inputs.competitors.exists(name, args.path == 'changelogs/' + name + '.md')
          max_calls: 9
        - use: file.write
          fixed: {path: "briefs/${task.id}.md"}
          max_calls: 5
      until:
        - id: has_range_and_sources
          read: file.read
          with: {path: "briefs/${task.id}.md"}
          expect: >
            observed.content.contains('Time range: ' + inputs.from) &&
            inputs.competitors.all(name, observed.content.contains('changelogs/' + name + '.md'))
        - id: covers_all_three
          read: file.read
          with: {path: "briefs/${task.id}.md"}
          expect: inputs.competitors.all(name, observed.content.contains('## ' + name))
        - id: says_what_mattered
          judge:
            model: anthropic/claude-sonnet-5-6
            rubric: Each competitor's section names a version, and either describes specific changes or says that there were none.
            materials: ${steps.covers_all_three.observed.content}

confirm:
  by: [research]
  question: Is this brief good enough to stand?
  show: "briefs/${task.id}.md"
budget: {time: 30m, turns: 20, tokens: 1000000}
