"""The 36 items of Dietrich, Wolfe and Vanhoy's Table II: all weights in tenths, none of them zero."""

from learning.engines.engine import Task, Weights
from learning.engines.items.item import Item
from learning.engines.items.link import HiddenLink


def paper_items(*, live: bool = False) -> list[Item]:
    """A live item keeps Eq. 1 to 4, but its frame errors are the modem's, and so its optimum is another."""
    tenths = [
        (throughput, power, 10 - throughput - power)
        for throughput in range(1, 9)
        for power in range(9 - throughput, 0, -1)
    ]
    return [
        Item(number, Task(Weights(*(part / 10 for part in parts)), "paper", exact=not live), HiddenLink())
        for number, parts in enumerate(tenths, start=1)
    ]
