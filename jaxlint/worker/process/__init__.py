"""The fork server, its confined children, and what they depend on."""
