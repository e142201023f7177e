"""How nodes on radios, which start in any order, come to begin their first slot together."""

from collections.abc import Callable

from mac.frames import marker_payload
from mac.logs import node_name
from mac.sync.capture import Search
from mac.sync.radio import RadioSync
from mac.sync.states import Lock
from radio.frontend import FrontEndError
from radio.units import samples_in

COUNTDOWN_SLOTS = 4  # the beacon repeats a number this far before the first slot until all have come

_SPEAK_AFTER_SAMPLES = samples_in(3.0)


def join(
    sync: RadioSync, first_slot: int, within_s: float, power_dbm: float, on_wait: Callable[[str], None]
) -> None:
    """Returns when `first_slot` is next, or past. `power_dbm` is the beacon's, if this node gives it."""
    sync.tracker.first_slot = first_slot
    if sync.leads:
        _count_down(sync, first_slot, within_s, power_dbm, on_wait)
    else:
        _await_countdown(sync, first_slot, within_s, on_wait)


def _count_down(
    sync: RadioSync, first_slot: int, within_s: float, power_dbm: float, on_wait: Callable[[str], None]
) -> None:
    plan, beacon, capture, clock = sync.plan, sync.beacon, sync.capture, sync.clock
    absent = {marker_payload(*node): node_name(*node) for node in plan.markers if node != sync.node}
    search, said = Search(capture), ""
    sync.slot = gathering_slot = first_slot - COUNTDOWN_SLOTS
    clock.set(sync.slot, beacon.span.start + plan.margin)
    while sync.slot < first_slot:
        sync.hear_until(sync.index(plan.pilot.stop + plan.margin))
        sync.answer(beacon.span, beacon.bare_frame(sync.slot), power_dbm)
        for reception in search.receptions_from(capture.start):
            absent.pop(reception.payload or b"", None)
        if sync.slot == gathering_slot and (missing := ", ".join(absent.values())):
            if capture.stop < samples_in(within_s):
                if missing != said and capture.stop > _SPEAK_AFTER_SAMPLES:
                    on_wait(f"waiting to hear {(said := missing)}")
                clock.set(sync.slot, clock.heard_at + plan.slot_samples)
                continue
            on_wait(f"starting without having heard {missing}")
        sync.slot += 1


def _await_countdown(
    sync: RadioSync, first_slot: int, within_s: float, on_wait: Callable[[str], None]
) -> None:
    """Answers each beacon with a sync marker, by which the beacon's node knows that this one has come."""
    plan, capture, clock, said = sync.plan, sync.capture, sync.clock, False
    while sync.state.lock is Lock.ACQUIRING or clock.slot < first_slot - 1:
        sync.slot = clock.slot + 1
        if sync.locked and (due := sync.index(sync.beacon.span.stop + plan.margin)) > capture.stop:
            sync.place_marker()
        else:
            due = capture.stop + plan.turnaround_samples // 2
        sync.hear_until(due)
        waited = capture.stop - (0 if sync.state.lock is Lock.ACQUIRING else clock.heard_at)
        if waited > samples_in(within_s):
            raise FrontEndError(f"{node_name(*sync.node)} did not hear {sync.beacon} in {within_s:g} s")
        if waited > _SPEAK_AFTER_SAMPLES and not said:
            said = True
            on_wait(f"waiting to hear {sync.beacon}")
