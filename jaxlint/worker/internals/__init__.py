"""Every use of JAX's private interface. `selftest` checks that they still work."""

from .access import *
from .execution import *
from .jaxprs import *
from .sharding import *
from .watching import *
