- id: jaxlint
  name: jaxlint
  description: Dry-run JAX code in the project's own environment and report its hazards
  entry: jaxlint
  language: python
  types_or: [python, jupyter]
  exclude_types: [gyp]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
- id: jaxlint-no-exec
  name: jaxlint (source only)
  description: Report the JAX hazards that the source alone makes certain, and run none of it
  entry: jaxlint --no-exec
  language: python
  types_or: [python, jupyter]
  exclude_types: [gyp]
  require_serial: true
  minimum_pre_commit_version: "2.9.2"
