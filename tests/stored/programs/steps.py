"""A loop on the driver API: 8 MiB, and 2 MiB a sample. It takes `warm` MiB more in a warm trial."""

import sys

is_warm = "loop" in sys.modules
from loop import Loop  # noqa: E402

batch, warm = map(int, sys.argv[1:])
loop = Loop(batch)
loop.start(model=8 + warm * is_warm)
loop.train()
