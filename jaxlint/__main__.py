from jaxlint.cli import run

run()
