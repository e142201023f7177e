"""Settles what an exam will be, and refuses a bad one before anything starts."""

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from overheard.errors import InputError
from overheard.exams.calibration import read_calibration, shipped_calibration
from overheard.exams.record import Calibration
from overheard.items import banks
from overheard.items.banks import BACKENDS, BANKS, DEFAULT_BACKEND, Bank, one_of, scenario_keys
from overheard.items.probing import unrealisable
from overheard.items.testbed import item_scenario


class Venue(NamedTuple):
    """A bank where it is to be taken."""

    bank: Bank
    backend: str
    overrides: dict[str, Any]
    bench: str | None
    unrealisable: dict[int, str]


def venue_of(bank_name: str, backend: str | None, overrides: Mapping[str, Any] | None) -> Venue:
    given, bank_name = scenario_keys(overrides), one_of(BANKS, bank_name, "bank")
    has_bench = "hardware.bench" in given
    backend = one_of(
        BACKENDS, backend or ("hardware" if has_bench else DEFAULT_BACKEND[bank_name]), "back end"
    )
    if has_bench and backend != "hardware":
        raise InputError(f"a bench is for back end hardware, not {backend}")
    bank = banks.bank(bank_name, given, backend)
    if backend == "formula" and bank.unkeyed:
        raise InputError(
            f"{bank.unkeyed[0]} has no effect on back end formula; leave it out, or use slot or zmq"
        )
    given = json.loads(json.dumps(given, default=str))
    if backend == "hardware":
        return _on_bench(bank, given)
    if backend != "formula":
        item_scenario(bank.items[0], backend, 0, given)
    return Venue(bank, backend, given, None, {})


def _on_bench(bank: Bank, overrides: dict[str, Any]) -> Venue:
    from overheard.wiring.radios.preflight import ready_rig

    reasons = {item.number: why for item in bank.items if (why := unrealisable(item, overrides))}
    realisable = [item for item in bank.items if item.number not in reasons]
    if not realisable:
        raise InputError(f"the bench can realise no item of bank {bank.name}; in item 1, {reasons[1]}")
    rig = ready_rig(item_scenario(realisable[0], "hardware", 0, overrides))
    bench = f"{rig.path.stem} ({'real' if rig.virtual is None else 'virtual'} radios)"
    return Venue(bank, "hardware", overrides, bench, reasons)


def calibration_for(venue: Venue, path: str | os.PathLike[str] | None) -> Calibration:
    bank = venue.bank
    calibration = shipped_calibration(bank.name, venue.backend) if path is None else read_calibration(path)
    if calibration.bank_sha256 != bank.sha256() and (path is not None or not bank.changed):
        raise InputError(
            f"{path or 'the shipped calibration'} is for other items than these of bank {bank.name} on "
            f"{venue.backend}; overheard recalibrate makes one, given the same --bank, --backend and --set"
        )
    return calibration
