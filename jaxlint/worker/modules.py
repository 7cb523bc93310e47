"""Run a project file as Python would: as a script, or as a module of its package."""

from __future__ import annotations

import importlib
import os
import sys
from types import ModuleType

from . import instrument


def prepare_module(path: str, root: str, as_script: bool) -> ModuleType:
    """Set up the import path, working folder and command line, and return the empty module."""
    folder, filename = os.path.split(path)
    top, packages = folder, list[str]()
    while os.path.isfile(os.path.join(top, "__init__.py")):
        parent, name = os.path.split(top)
        if not name.isidentifier():
            break
        top, packages = parent, [name, *packages]
    # The rest come last, so that a checkout of a library never hides the installed one.
    sys.path.insert(0, top)
    sys.path += dict.fromkeys([folder, root, os.path.join(root, "src")])
    os.chdir(top)
    sys.argv = [path]
    stem = os.path.splitext(filename)[0]
    name = ".".join(packages if stem == "__init__" and packages else [*packages, stem])
    module = ModuleType("__main__" if as_script else name)
    module.__file__ = path
    module.__package__ = ".".join(packages)
    return module


def execute(module: ModuleType) -> ModuleType:
    """Run the file. The result is another object if its package imports the file itself."""
    path = str(module.__file__)
    if module.__name__ != "__main__" and module.__package__:
        imported = importlib.import_module(module.__name__)
        if imported.__file__ == path:
            return imported
    if module.__name__ == "__main__" or module.__name__ not in sys.modules:
        sys.modules[module.__name__] = module
    with open(path, "rb") as file:
        code = instrument.compile_file(file.read(), path)
    exec(code, vars(module))
    return module
