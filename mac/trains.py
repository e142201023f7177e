"""The samples of a node's data phase."""

import random

import numpy as np

from mac.frames import Frame, encode
from mac.slot_plan import Setting
from radio.frontend import Samples
from radio.modem.transmitter import modulate_train
from radio.units import tx_amplitude


class TrainMaker:
    """Payloads depend on `rng`'s first draw and the slot alone, so a resumed run sends the same bytes."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._seed = int.from_bytes(rng.bytes(16))
        self._payloads = random.Random()  # far quicker than numpy for a few bytes

    def train(self, slot: int, frame: Frame, copies: int, setting: Setting) -> Samples:
        """Bursts back to back, each with the frame's fields and then a random payload."""
        fields = encode(frame)
        power_dbm, order, frame_bytes = setting
        self._payloads.seed(self._seed + slot)
        payloads = [fields + self._payloads.randbytes(frame_bytes - len(fields)) for _ in range(copies)]
        return modulate_train(payloads, order, tx_amplitude(power_dbm))
