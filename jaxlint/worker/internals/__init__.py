"""Every use of JAX's private interface. `selftest` checks that they still work."""

from .access import *
from .constants import *
from .execution import *
from .jaxprs import *
from .names import *
from .sharding import *
from .watching import *
