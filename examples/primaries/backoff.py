"""A PU with binary exponential back-off, for `pu.mac`."""

from overheard import Arq, PrimaryUser, PuOptions


class Backoff(PrimaryUser):
    class Options(PuOptions):
        max_window: int = 16

    def __init__(self, context):
        super().__init__(context)
        self.window = 1
        self.wait = 0

    def sends(self, seen):
        if seen.arq is Arq.NACK:
            self.window = min(2 * self.window, self.context.options.max_window)
            self.wait = 1 + self.context.rng.integers(self.window)
        elif seen.arq is Arq.ACK:
            self.window = 1
        self.wait = max(self.wait - 1, 0)
        return self.wait == 0
