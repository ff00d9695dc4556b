"""Keep freed memory in the process, where the next batch of images can use it."""

import ctypes
import platform

M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
KEPT_BYTES = 2**30


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel.

    A network frees and allocates its activations at every layer. By default each costs a page fault
    per 4 kB, which on a CPU can take longer than the convolutions.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, KEPT_BYTES)
        libc.mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
