"""`pytest --jaxlint`: lint the JAX work of a project's tests. The tests run as usual."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--jaxlint", action="store_true", help="lint the JAX work that the tests do")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("jaxlint"):
        from jaxlint.pytest_plugin.watcher import Watcher  # Every run of pytest loads this module.

        config.pluginmanager.register(Watcher(config), "jaxlint-watcher")
