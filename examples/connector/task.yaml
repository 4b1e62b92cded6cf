goal: Tag a release.
inputs: {version: v1.0.0, commit: ""}
steps:
  - id: tag
    action: git.tag
    with: {name: "${inputs.version}", commit: "${inputs.commit}", message: "Release ${inputs.version}"}
