"""How glibc's allocator treats a network's large buffers. It holds for the whole process."""

import ctypes
import gc
import platform

import jax

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4
_NEVER = -1
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """Stops glibc returning each call's buffers to the system, only to fault them in again for the next.

    Call it before JAX first computes.
    """
    if _GLIBC:
        # Only the main thread's heap holds blocks of over 64 MiB, so CPU programs must start there.
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        for option, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, _NEVER), (_M_TOP_PAD, 2**28)):
            _GLIBC.mallopt(option, value)


def return_freed_memory() -> None:
    """Hands back what was kept for reuse, so that the system counts it as free."""
    if _GLIBC:
        gc.collect()
        _GLIBC.malloc_trim(ctypes.c_size_t(0))
