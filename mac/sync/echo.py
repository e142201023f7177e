"""Finds a slip that the radio did not report, by listening for the node's own bursts."""

from mac.slot_plan import Span
from mac.sync.capture import Capture

_JAMMED_RATIO = 1.3
_MAX_JAMMED_ECHOES = 4


class EchoCheck:
    """Awaits one burst at a time."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._awaited: tuple[int, Span, bytes] | None = None
        self._powers: dict[Span, float] = {}
        self._lost = 0

    @property
    def is_waiting(self) -> bool:
        return self._awaited is not None

    def expect(self, due: int, span: Span, payload: bytes) -> None:
        self._awaited = due, span, payload

    def shows_slip(self, intact: bool) -> bool:
        """Asked after each capture. One that is not `intact` shows nothing new."""
        if self._awaited is None:
            return False
        capture, (due, span, payload) = self._capture, self._awaited
        if not capture.covers(due, span.samples):
            return False
        self._awaited = None
        if not intact:
            return False
        power = float(capture.between(due, capture.stop)[: span.samples].var())
        if capture.start_of(payload, due, span.samples) is not None:
            self._powers[span], self._lost = power, 0
            return False
        # A slip leaves the place empty, whereas an interferer makes it louder, and passes.
        self._lost += 1
        if power > _JAMMED_RATIO * self._powers.get(span, power) and self._lost < _MAX_JAMMED_ECHOES:
            return False
        self._lost = 0
        return True
