"""The rules that come with jaxlint. Each folder holds a rule, its page and its examples."""
