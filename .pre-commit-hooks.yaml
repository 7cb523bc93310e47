- id: jaxlint
  name: jaxlint
  description: Dry-run JAX code in the project's own environment and report its hazards
  # As with grep, /dev/null keeps an empty list of files from meaning the whole folder.
  entry: jaxlint /dev/null
  language: python
  # Any file may be a script's config, and pre-commit passes none that a commit deletes.
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  require_serial: true
  minimum_pre_commit_version: "3.2.0"
- id: jaxlint-no-exec
  name: jaxlint (source only)
  description: Report the JAX hazards that the source alone makes certain, and run none of it
  entry: jaxlint --no-exec
  language: python
  types_or: [python, jupyter]
  exclude_types: [gyp]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
