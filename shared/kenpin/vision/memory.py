"""Tuning glibc's allocator for the engines. With another C library, nothing is done."""

import ctypes
from contextlib import suppress

# For the environment of a new process. Convolutions run a few percent faster with fewer page-table misses.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}

_M_ARENA_MAX = -8


def use_one_heap() -> None:
    """The threads of engines and decoders would each get a heap, whose free end cannot be returned."""
    _call("mallopt", _M_ARENA_MAX, 1)


def return_free_memory() -> None:
    """glibc would keep it for good."""
    _call("malloc_trim", 0)


def _call(function: str, *arguments: int) -> None:
    with suppress(AttributeError, OSError, TypeError):
        getattr(ctypes.CDLL(None), function)(*arguments)
