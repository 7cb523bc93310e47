"""`jaxlint memory`: measure files, and show where their memory goes."""
