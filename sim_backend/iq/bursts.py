"""What one node has sent and someone may still hear."""

from bisect import bisect_right

from radio.frontend import Samples

_BOOKKEEPING_SAMPLES = 32  # the memory that a burst takes beyond its samples


class Bursts:
    def __init__(self) -> None:
        self.end = 0
        self.held_samples = 0
        self._stops: list[int] = []
        self._bursts: list[tuple[int, Samples]] = []

    def __len__(self) -> int:
        return len(self._bursts)

    def append(self, start: int, samples: Samples) -> None:
        self.end = start + len(samples)
        self.held_samples += len(samples) + _BOOKKEEPING_SAMPLES
        self._stops.append(self.end)
        self._bursts.append((start, samples))

    def within(self, start: int, stop: int) -> list[tuple[int, Samples]]:
        """The parts of bursts that lie in a range, each with its first index."""
        parts = []
        for position in range(bisect_right(self._stops, start), len(self._stops)):
            first, samples = self._bursts[position]
            if first >= stop:
                break
            skipped = start - first if first < start else 0
            parts.append((first + skipped, samples[skipped : stop - first]))
        return parts

    def clear(self) -> None:
        self.forget_before(self.end)
        self.end = 0

    def forget_before(self, index: int) -> None:
        count = bisect_right(self._stops, index)
        self.held_samples -= sum(len(samples) + _BOOKKEEPING_SAMPLES for _, samples in self._bursts[:count])
        del self._stops[:count], self._bursts[:count]
