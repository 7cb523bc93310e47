"""What passes between jaxlint and its worker: plain, versioned data.

The two sides may run different Pythons, so this package needs only the standard library.
"""

from .codec import *
from .host import *
from .jobs import *
from .memory import *
from .trace import *
