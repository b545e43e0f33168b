"""Runs a command, and prints its seconds, CPU seconds and peak memory in megabytes.

This is a separate process because Linux includes a parent's memory in the peak of its child.
"""

import resource
import subprocess
import sys
import time

started_at = time.perf_counter()
exit_code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started_at, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(exit_code)
