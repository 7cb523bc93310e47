"""Choose the project's interpreter and run jobs in it."""
