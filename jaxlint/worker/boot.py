"""Start the fork server: `python boot.py SCRATCH_FOLDER WORKER_COUNT dry|fallback`.

Or the compiler: `python boot.py SCRATCH_FOLDER ACCELERATOR compile`.
"""

import gc
import importlib
import os
import sys
import types

# Not "jaxlint": the project may have that name installed, and its environment must win.
PACKAGE = "_jaxlint"


def main() -> None:
    gc.disable()  # Imports make little garbage, and looking for it slows them by a tenth.
    worker_folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != worker_folder]
    package = types.ModuleType(PACKAGE)
    package.__path__ = [os.path.dirname(worker_folder)]
    sys.modules[PACKAGE] = package
    scratch, workers, mode = sys.argv[1:]
    if mode == "compile":
        importlib.import_module(f"{PACKAGE}.worker.compiler.process").serve(*sys.argv[1:3])
    importlib.import_module(f"{PACKAGE}.worker.process.fork_server").serve(
        scratch, int(workers), mode == "dry"
    )


if __name__ == "__main__":
    main()
