"""Settings, and the project that each file takes them from."""

from jaxlint.config.projects import Projects
from jaxlint.config.settings import Settings

__all__ = ["Projects", "Settings"]
