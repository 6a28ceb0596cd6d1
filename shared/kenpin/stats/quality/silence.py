"""Whether a source that has stopped sending would usually be sending now."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

HOUR = 3600
SHORTEST_HOURS = 3

_DAY, _WEEK = 24, 168
_WEEKS = 3
_FEWEST_MISSED = 20
_LONG_WEEKEND = 4 * _DAY
_FEWEST_PHOTOS = 100


def counted(hours: Mapping[int, int], times: Iterable[float]) -> dict[int, int]:
    """Photos for each hour since 1970, with these added and the hours that no longer matter left out."""
    counts = dict(hours)
    for time in times:
        counts[int(time // HOUR)] = counts.get(int(time // HOUR), 0) + 1
    oldest = max(counts) - _WEEKS * _WEEK - _DAY
    return {hour: count for hour, count in counts.items() if hour >= oldest}


def missed(hours: Mapping[int, int], now: float) -> int:
    """About how many photos should have come since the last one, or 0 if such a pause is usual for this source."""
    first, last, present = min(hours), max(hours), int(now // HOUR)
    pause = present - last
    if pause < SHORTEST_HOURS:
        return 0
    # The same hours of earlier weeks, less one at each end for a late start or a change of the clocks.
    shifts = [shift for shift in range(_WEEK, _WEEKS * _WEEK + 1, _WEEK) if last - shift >= first]
    usual = [sum(n for hour, n in hours.items() if last + 1 < hour + shift < present - 1) for shift in shifts]
    if len(usual) >= 2 and min(usual) >= _FEWEST_MISSED:
        return min(usual)
    # With little history or little traffic, only a pause far longer than any before counts.
    active, total = sorted(hours), sum(hours.values())
    longest = max((later - earlier for earlier, later in pairwise(active)), default=0)
    is_regular = total >= _FEWEST_PHOTOS and len({hour // _DAY for hour in active}) >= 4
    return round(total * pause / (last - first)) if is_regular and pause > max(_LONG_WEEKEND, 2 * longest) else 0
