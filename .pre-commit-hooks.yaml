- id: jaxlint
  name: jaxlint
  description: Dry-run JAX code in the project's own environment and report its hazards
  entry: jaxlint
  language: python
  types_or: [python, jupyter]
  require_serial: true
