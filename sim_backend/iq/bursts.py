"""What one node has sent and someone may still hear."""

from bisect import bisect_left, bisect_right

from radio.frontend import Samples

_BOOKKEEPING_SAMPLES = 32  # the memory that a burst takes beyond its samples


class Bursts:
    def __init__(self) -> None:
        self.end = 0
        self.held_samples = 0
        self._starts: list[int] = []
        self._stops: list[int] = []
        self._bursts: list[tuple[int, Samples]] = []

    def __len__(self) -> int:
        return len(self._bursts)

    def append(self, start: int, samples: Samples) -> None:
        self.end = start + len(samples)
        self.held_samples += len(samples) + _BOOKKEEPING_SAMPLES
        self._starts.append(start)
        self._stops.append(self.end)
        self._bursts.append((start, samples))

    def touching(self, start: int, stop: int) -> list[tuple[int, Samples]]:
        """The bursts that reach into a range, each with its first index."""
        return self._bursts[bisect_right(self._stops, start) : bisect_left(self._starts, stop)]

    def within(self, start: int, stop: int) -> list[tuple[int, Samples]]:
        """The parts of them that lie in it."""
        return [
            (max(first, start), samples[max(start - first, 0) : stop - first])
            for first, samples in self.touching(start, stop)
        ]

    def clear(self) -> None:
        self.forget_before(self.end)
        self.end = 0

    def forget_before(self, index: int) -> None:
        count = bisect_right(self._stops, index)
        self.held_samples -= sum(len(samples) + _BOOKKEEPING_SAMPLES for _, samples in self._bursts[:count])
        del self._starts[:count], self._stops[:count], self._bursts[:count]
