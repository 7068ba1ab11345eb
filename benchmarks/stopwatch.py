"""Run a command, then print its seconds and its peak memory in MB."""

import resource
import subprocess
import sys
import time

started = time.perf_counter()
code = subprocess.call(sys.argv[1:])
unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
print(time.perf_counter() - started, round(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / unit))
sys.exit(code)
