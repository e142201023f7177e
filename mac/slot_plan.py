"""Where each burst lies in a slot, in samples from the slot's start."""

import bisect
import math
from typing import NamedTuple

from mac.frames import Feedback, Packet, Report, encoded_bytes, marker_payload
from mac.logs import Role
from mac.observation import Setting as Setting
from radio.chirp import Chirp
from radio.modem.layout import MAX_PAYLOAD_BYTES, burst_samples
from radio.units import SAMPLE_RATE_HZ

CONTROL_ORDER = 2
PU_ORDER = 4
MIN_DATA_SAMPLES = burst_samples(PU_ORDER, encoded_bytes(Packet))

# Noise alone passes the first about once in 10^9 windows. The second is where the PU's frames arrive.
LEAD_IN_ESN0_DB = 2.0
GOOD_CQI_ESN0_DB = 6.0

_BASE_MARGIN_SAMPLES = 20
_MIN_WINDOW_SAMPLES = 128
_MARGINS_PER_WINDOW = 6
_SLOTS_OF_DRIFT_IN_MARGIN = 8


class Span(NamedTuple):
    start: int
    stop: int

    @property
    def samples(self) -> int:
        return self.stop - self.start

    def widened(self, margin: int) -> "Span":
        return Span(self.start - margin, self.stop + margin)

    def shifted(self, samples: int) -> "Span":
        return Span(self.start + samples, self.stop + samples)


class SlotPlan:
    """Lead-in, data, pilot, then a mini-slot for each PU receiver and each SU receiver.

    Every burst has `margin` samples of silence on either side, which cover the links' delays and the drift
    of the nodes' clocks. A turnaround gap stands wherever a node must hear before it answers.
    With `markers`, each node has a mini-slot for its sync marker: transmitters after the data, receivers
    before the feedback.
    """

    def __init__(
        self,
        data_samples: int,
        *,
        turnaround_samples: int = 0,
        sensing: bool = False,
        pu_count: int = 1,
        su_count: int = 1,
        sus_take_turns: bool = False,
        max_delay_samples: float = 0.0,
        clock_spread_ppm: float = 0.0,
        markers: bool = False,
    ) -> None:
        self.turnaround_samples = turnaround_samples
        self.sensing, self.pu_count, self.su_count = sensing, pu_count, su_count
        self._sus_take_turns = sus_take_turns or su_count == 1
        drift_per_sample = clock_spread_ppm * 1e-6
        drift_allowance = (
            _SLOTS_OF_DRIFT_IN_MARGIN * drift_per_sample * (data_samples + 3 * turnaround_samples)
        )
        # A node that follows a delayed beacon is late by the delay, and its burst by twice that.
        self.margin = _BASE_MARGIN_SAMPLES + math.ceil(2 * max_delay_samples + drift_allowance)
        self.window_samples = max(_MIN_WINDOW_SAMPLES, _MARGINS_PER_WINDOW * self.margin)
        chirp_samples = self.window_samples + 2 * self.margin
        self.chirp = Chirp(chirp_samples, self.window_samples)

        self._data_samples = data_samples
        self.slot_samples = 0
        self.lead_in = self._append(chirp_samples)
        self.slot_samples += turnaround_samples if sensing else 0
        self.data = self._append(data_samples)
        self.markers = self._append_markers("pu-tx", "su-tx") if markers else {}
        self.pilot = self._append(chirp_samples)
        self.slot_samples += turnaround_samples
        self.markers |= self._append_markers("pu-rx", "su-rx") if markers else {}
        self.feedback = self._append_mini_slots(pu_count, encoded_bytes(Feedback))
        self.report = self._append_mini_slots(su_count, encoded_bytes(Report))
        self.slot_samples += turnaround_samples

        drift_per_slot = drift_per_sample * self.slot_samples
        slack = self.margin - 2 * max_delay_samples - _BASE_MARGIN_SAMPLES / 4
        self.holdover_slots = slack / drift_per_slot if drift_per_slot else math.inf

        self.pu_fragments = math.ceil(data_samples / burst_samples(PU_ORDER, MAX_PAYLOAD_BYTES))
        self.pu_fragment_bytes = longest_frame_bytes(PU_ORDER, data_samples // self.pu_fragments)

    @property
    def slot_s(self) -> float:
        return self.slot_samples / SAMPLE_RATE_HZ

    def frames_that_fit(self, setting: Setting) -> int:
        return self._data_samples // burst_samples(setting.modulation_order, setting.frame_bytes)

    def sole_su(self, slot: int) -> int | None:
        """The only SU that may send in `slot`. None if they contend."""
        return slot // self.pu_count % self.su_count if self._sus_take_turns else None

    def _append(self, samples: int) -> Span:
        start = self.slot_samples + self.margin
        self.slot_samples = start + samples + self.margin
        return Span(start, start + samples)

    def _append_markers(self, pu_role: Role, su_role: Role) -> dict[tuple[Role, int], Span]:
        return {
            (role, index): self._append(burst_samples(CONTROL_ORDER, len(marker_payload(role, index))))
            for role, count in ((pu_role, self.pu_count), (su_role, self.su_count))
            for index in range(count)
        }

    def _append_mini_slots(self, count: int, frame_bytes: int) -> tuple[Span, ...]:
        return tuple(self._append(burst_samples(CONTROL_ORDER, frame_bytes)) for _ in range(count))


def longest_frame_bytes(order: int, samples: int) -> int:
    """The longest payload whose burst fits in `samples`; 0 if none does."""
    sizes = range(1, MAX_PAYLOAD_BYTES + 1)
    return bisect.bisect_right(sizes, samples, key=lambda size: burst_samples(order, size))
