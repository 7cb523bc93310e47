"""The process that compiles what a dry run lowers. It runs no project code, and is not confined."""
