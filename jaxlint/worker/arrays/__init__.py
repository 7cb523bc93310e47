"""Arrays with no data, and the values that Python asks of them."""
