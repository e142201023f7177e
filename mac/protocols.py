"""What a primary user is: `sends` says whether it uses a slot. The built-in kinds are here too."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from mac.observation import Arq, Cqi
from radio.seeding import uniforms


class PuOptions(BaseModel):
    """The keys of the scenario's `[pu]` table that a class of your own takes."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class PuContext:
    """`rng` follows from the run's seed, and `options` is an instance of the class's `Options`."""

    rng: np.random.Generator
    options: Any = None


class PuObservation(NamedTuple):
    """What a PU's transmitter knows at the start of one of its slots."""

    slot: int
    queue: int  # packets that it could send; always 0 without `has_queue`
    arq: Arq  # its receiver's word on its last slot
    cqi: Cqi  # for this slot; GOOD if the feedback was missed
    heard_su: bool  # it was silent in its last slot and sensed someone else; False without `senses_su`


class PrimaryUser:
    """Subclass this and write `sends`. The queue, the ARQ and the radio are Overheard's.

    With `has_queue`, packets come from the scenario's traffic, and a lost one is repeated within the
    scenario's limits. Without, each slot that it uses carries a new packet that is never repeated.
    """

    Options: ClassVar[type[PuOptions]] = PuOptions
    has_queue: ClassVar[bool] = True
    senses_su: ClassVar[bool] = False

    def __init__(self, context: PuContext) -> None:
        self.context = context

    def sends(self, seen: PuObservation) -> bool:
        """Asked in each of its slots. With an empty queue the answer has no effect."""
        raise NotImplementedError(f"{type(self).__name__} has no sends(self, seen) method")


class Aloha(PrimaryUser):
    """Slotted ALOHA: a packet that waits is sent with chance `access`, whatever the CQI."""

    def __init__(self, context: PuContext, access: float) -> None:
        super().__init__(context)
        self._access, self._draws = access, uniforms(context.rng)

    def sends(self, seen: PuObservation) -> bool:
        return next(self._draws) < self._access


class Scheduled(PrimaryUser):
    """Uses the slots that are marked in `busy`, which loops."""

    has_queue = False

    def __init__(self, context: PuContext, busy: Sequence[int]) -> None:
        super().__init__(context)
        self._busy = busy

    def sends(self, seen: PuObservation) -> bool:
        return bool(self._busy[seen.slot % len(self._busy)])


class Markov(PrimaryUser):
    """Two-state occupancy: busy while the on-off chain `states` is on."""

    has_queue = False

    def __init__(self, context: PuContext, states: Iterator[int]) -> None:
        super().__init__(context)
        self._states = states

    def sends(self, seen: PuObservation) -> bool:
        return bool(next(self._states))


class Jammer(PrimaryUser):
    """Listens, and fills its next `jam_slots` slots whenever it senses the SU."""

    has_queue = False
    senses_su = True

    def __init__(self, context: PuContext, jam_slots: int) -> None:
        super().__init__(context)
        self._jam_slots, self._slots_left = jam_slots, 0

    def sends(self, seen: PuObservation) -> bool:
        self._slots_left = self._jam_slots if seen.heard_su else max(self._slots_left - 1, 0)
        return self._slots_left > 0
