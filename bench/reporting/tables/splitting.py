"""Cut a table that is too wide or too long into even parts, so that no column or row is left over by itself."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil


def even_parts(sizes: Sequence[float], room: float) -> list[list[int]]:
    """Share items out, in order, over the fewest parts of about equally many that each fit into `room`.

    >>> even_parts([1] * 7, room=6)
    [[0, 1, 2, 3], [4, 5, 6]]
    """
    count = len(sizes)
    fewest = ceil(sum(sizes) / room) if room > 0 else count
    for parts in range(max(fewest, 1), count):
        spans = list(pairwise(ceil(count * part / parts) for part in range(parts + 1)))
        if all(sum(sizes[start:end]) <= room or end - start == 1 for start, end in spans):
            return [list(range(start, end)) for start, end in spans]
    return [[item] for item in range(count)]


def column_sets(widths: Sequence[float], stubs: int, room: float) -> list[list[int]]:
    """Share columns out over parts of the width `room`. Each part repeats the first `stubs` columns."""
    parts = even_parts(widths[stubs:], room - sum(widths[:stubs]))
    return [[*range(stubs), *(stubs + column for column in part)] for part in parts]
