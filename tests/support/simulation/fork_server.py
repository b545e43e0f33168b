"""Runs each script in a forked child of a process that has imported the library already.

A child is a real process that can be killed, at a fraction of the cost of starting Python.
For each JSON line [script path, environment, stderr path] on stdin, print the child's id and then its
exit code, which is negative for a signal.
"""

import gc
import importlib
import json
import os
import runpy
import sys
import traceback
from pathlib import Path

import shelfsync

PRELOADED_PACKAGES = ("engine", "offers", "reconcile", "resources", "shopify", "store")
# These import numpy or openai, which are slow to load and may start threads.
EXCLUDED_PACKAGES = {"classifier", "evaluation", "llm"}


def preload_modules():
    """Import the modules that the apply steps would otherwise import lazily in each child."""
    library_directory = Path(shelfsync.__file__).parent
    for package in PRELOADED_PACKAGES:
        for path in sorted((library_directory / package).rglob("[a-z]*.py")):
            parts = path.relative_to(library_directory.parent).with_suffix("").parts
            if EXCLUDED_PACKAGES.isdisjoint(parts):
                importlib.import_module(".".join(parts))
    for name in ("dotenv", "netrc", "shelfsync.commands.entry_point"):
        importlib.import_module(name)


def run_script_and_exit(script_path, env, stderr_path):
    """Run the script as `__main__` in the child, and end the child with the script's exit code."""
    exit_code = 1
    try:
        os.environ.clear()
        os.environ.update(env)
        null_descriptor = os.open(os.devnull, os.O_RDWR)
        os.dup2(null_descriptor, 0)
        os.dup2(null_descriptor, 1)
        os.dup2(os.open(stderr_path, os.O_WRONLY), 2)
        sys.argv = [script_path]
        runpy.run_path(script_path, run_name="__main__")
    except SystemExit as system_exit:
        exit_code = system_exit.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(exit_code)


def main():
    preload_modules()
    # A garbage collection in a child would otherwise copy every page of the heap.
    gc.freeze()
    for line in sys.stdin:
        process_id = os.fork()
        if process_id == 0:
            run_script_and_exit(*json.loads(line))
        print(process_id, flush=True)
        _, status = os.waitpid(process_id, 0)
        print(os.waitstatus_to_exitcode(status), flush=True)


if __name__ == "__main__":
    main()
