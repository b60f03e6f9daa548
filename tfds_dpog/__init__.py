"""The `dpog` TFDS data set. `import tfds_dpog` registers it; nothing here imports JAX."""

import sys

# `python -m tfds_dpog` imports this package before it parses flags, and --help should not wait for TFDS.
if sys.argv[:1] != ["-m"] or "tfds_dpog" not in sys.orig_argv:
    from tfds_dpog.dpog import Dpog

    __all__ = ["Dpog"]
