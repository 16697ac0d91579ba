"""Pairs expected calls with calls that were made, one to one, whatever order they are listed in."""

from collections.abc import Collection, Mapping, Sequence


def largest_matching(options: Mapping[int, Sequence[int]]) -> dict[int, int]:
    """Gives as many keys as can be a different one of their options, by augmenting paths."""
    chosen: dict[int, int] = {}
    owners: dict[int, int] = {}
    for start in options:
        reached_from: dict[int, int] = {}
        free = _free_option(start, options, owners, reached_from)
        while free is not None:
            key = reached_from[free]
            given_up = chosen.get(key)
            chosen[key], owners[free] = free, key
            free = given_up
    return chosen


def _free_option(
    start: int, options: Mapping[int, Sequence[int]], owners: dict[int, int], reached_from: dict[int, int]
) -> int | None:
    queue = [start]
    for key in queue:
        for option in options[key]:
            if option not in reached_from:
                reached_from[option] = key
                if option not in owners:
                    return option
                queue.append(owners[option])
    return None


def fits_in_order(options: Sequence[Collection[int]], calls: int, required: Collection[int]) -> bool:
    """Whether each entry can take a later call than the one before, leaving out no `required` call."""
    # How many entries the calls so far can have served.
    served = {0}
    for call in range(calls):
        advanced = {count + 1 for count in served if count < len(options) and call in options[count]}
        served = advanced if call in required else served | advanced
    return len(options) in served
