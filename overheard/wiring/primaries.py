"""The kind of PU that a scenario names: its checks and its instances."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path

from mac.logs import node_name
from mac.packet_queue import Limits
from mac.protocols import Aloha, Jammer, Markov, PrimaryUser, PuContext, PuObservation, PuOptions, Scheduled
from overheard.errors import InputError, RunError
from overheard.inputs.names import label, source_of
from overheard.scenario.keys import flatten, keys_of, unknown_key
from overheard.scenario.model import Scenario
from overheard.scenario.pu import BUILT_IN_MACS
from overheard.scenario.trace_table import check_every_row_is_there
from overheard.tables import read_table
from overheard.wiring.blame import call_primary
from overheard.wiring.plugins import checked_options, class_in_file, describe, unknown_plugin
from overheard.wiring.traffic import arrivals
from radio.seeding import stream


def pu_faults(scenario: Scenario) -> Iterator[str]:
    """What can be found without running a user's code."""
    pu, guard = scenario.pu, scenario.guard
    if pu.is_own_class and source_of(pu.mac) is None:
        raise unknown_plugin("pu.mac", pu.mac, BUILT_IN_MACS)
    if not pu.is_own_class:
        for key in flatten(pu.model_extra or {}, "pu."):
            yield unknown_key(key, keys_of(Scenario))
    if pu.mac == "aloha" and pu.access is None:
        yield "pu.mac = aloha needs pu.access, the chance that a waiting packet is sent"
    if pu.mac == "schedule":
        read_schedule(pu.schedule)
    if pu.mac == "jammer" and scenario.backend.has_radios:
        yield f"pu.mac = jammer {_CANNOT_SENSE}"
    if pu.deadline_slots is not None and pu.deadline_slots < pu.count:
        yield f"pu.deadline_slots = {pu.deadline_slots} passes before the next turn of each of {pu.count} PUs"
    if guard.enabled and (pu.mac != "arq" or pu.has_limits):
        which = f"pu.mac = {Path(label(pu.mac)).name}" if pu.mac != "arq" else "a PU that drops packets"
        if scenario.mac.feedback == "cqi":
            yield f"the guard cannot protect {which} with mac.feedback = cqi, as it needs the ARQ; use hybrid"
        if guard.max_pu_delay_slots is not None:
            yield (
                f"guard.max_pu_delay_slots cannot be held for {which}, as its feedback does not show how "
                "long packets wait; leave the cap out"
            )


_CANNOT_SENSE = "senses the SU against the noise floor, which only back ends slot and zmq know"


def limits(scenario: Scenario) -> Limits:
    pu = scenario.pu
    return Limits(pu.retry_limit, pu.buffer_packets, pu.deadline_slots)


def has_queue(scenario: Scenario) -> bool:
    return own_class(scenario).has_queue if scenario.pu.is_own_class else scenario.pu.has_traffic


def primary_user(scenario: Scenario, index: int) -> PrimaryUser | None:
    """None for `arq`, which sends whenever it has a packet and a good channel."""
    pu = scenario.pu
    if pu.mac == "arq":
        return None
    context = PuContext(stream(scenario.run.seed, f"protocol {node_name('pu-tx', index)}"))
    match pu.mac:
        case "aloha":
            return Aloha(context, pu.access or 0.0)
        case "schedule":
            return Scheduled(context, read_schedule(pu.schedule))
        case "markov":
            return Markov(context, arrivals(scenario.replacing("pu", traffic="bursty"), index))
        case "jammer":
            return Jammer(context, pu.jam_slots)
    kind = own_class(scenario)
    options = own_options(scenario, kind)
    try:
        return _Blamed(call_primary(kind, PuContext(context.rng, options)))
    except Exception as error:
        raise InputError(f"{kind.__name__}(context) failed: {describe(error)}") from error


def own_class(scenario: Scenario) -> type[PrimaryUser]:
    pu = scenario.pu
    kind = class_in_file(pu.mac, PrimaryUser, "pu.mac")
    if kind.senses_su and scenario.backend.has_radios:
        raise InputError(f"{kind.__name__} {_CANNOT_SENSE}")
    if not kind.has_queue:
        for key in ("arrival_rate", "traffic", *Limits._fields):
            if getattr(pu, key) != type(pu).model_fields[key].default:
                raise InputError(f"pu.{key} has no effect, as {kind.__name__} has no queue; leave it out")
    return kind


def own_options(scenario: Scenario, kind: type[PrimaryUser]) -> PuOptions:
    for key in kind.Options.model_fields.keys() & type(scenario.pu).model_fields.keys():
        raise InputError(f"{kind.__name__}'s option {key} has the name of the key pu.{key}; rename it")
    return checked_options(
        kind.Options, scenario.pu.model_extra or {}, scenario.pu.mac, "pu.mac", keys_of(Scenario)
    )


class _Blamed(PrimaryUser):
    """Keeps a failure of a user's class from being taken for ours or the agent's."""

    def __init__(self, user: PrimaryUser) -> None:
        self._user = user
        vars(self).update(has_queue=user.has_queue, senses_su=user.senses_su)

    def sends(self, seen: PuObservation) -> bool:
        try:
            answer = call_primary(self._user.sends, seen)
        except (Exception, SystemExit) as error:
            raise RunError(f"the PU failed in slot {seen.slot}: {describe(error)}") from error
        with contextlib.suppress(ValueError):
            if answer in (True, False):
                return bool(answer)
        raise RunError(f"in slot {seen.slot} the PU's sends() returned {answer!r:.60}, not True or False")


def read_schedule(path: str | None) -> bytes:
    """A byte a slot, 1 where the PU is busy. The file is parsed again only if it has changed."""
    if path is None:
        raise InputError("pu.mac = schedule needs pu.schedule: a table whose column channel0 is 1 where busy")
    stamp = None
    with contextlib.suppress(OSError):
        status = Path(path).stat()
        stamp = status.st_mtime_ns, status.st_size
    return _parse_schedule(path, stamp)


@functools.lru_cache(maxsize=8)
def _parse_schedule(path: str, _stamp: object) -> bytes:
    table = read_table(path, expect=["channel0"])
    busy = table.numbers("channel0")
    if (other := table.find("channel1")) is not None:
        raise InputError(
            f"{path} has a column {other}, but the scenario has one channel; keep channel0 alone"
        )
    check_every_row_is_there(table, "channel0")
    if not (is_flag := (busy == 0) | (busy == 1)).all():
        raise InputError(f"{table.place(int(is_flag.argmin()), 'channel0')}: each slot needs 1 (busy) or 0")
    return busy.astype(bool).tobytes()
