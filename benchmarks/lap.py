"""Run a command, then print its seconds and peak gigabytes: lap.py COMMAND...

A child's peak memory starts from its parent's, so the parent has to be this small.
"""

import os
import sys
import time

start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024))
sys.exit(os.waitstatus_to_exitcode(status))
