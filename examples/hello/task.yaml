goal: Write a greeting, and prove that it is on disk.
inputs: {name: world}
steps:
  - id: greet
    action: file.write
    with: {path: hello.md, content: "# Greeting\n\nHello, ${inputs.name}.\n"}
accept:
  - id: has_greeting
    read: file.sections
    with: {path: hello.md, required: [Greeting]}
    expect: observed.ok
