"""The row that each role writes for each slot. Rows go to the recorder and never to an agent."""

import struct
from collections.abc import Callable
from typing import Literal, get_args

import numpy as np

Role = Literal["pu-tx", "pu-rx", "su-tx", "su-rx"]
ROLES: tuple[Role, ...] = get_args(Role)

# Column names with their `struct` codes, little-endian and packed.
COLUMNS: dict[Role, dict[str, str]] = {
    "pu-tx": {
        "slot": "I",
        "invalid": "?",
        "queue": "Q",
        "arrivals": "H",
        "sent": "?",
        "acked": "?",
        "heard_arq": "B",
        "dropped": "I",
        "heard_su": "?",
    },
    "pu-rx": {
        "slot": "I",
        "invalid": "?",
        "arq": "B",
        "cqi": "B",
        "delivered": "?",
        "sequence": "H",
        "snr_db": "f",
        "loss": "B",
        "unheard": "B",  # on radios, a bit for each of ROLES whose sync marker was missing
    },
    "su-tx": {
        "slot": "I",
        "invalid": "?",
        "state": "B",
        "access": "f",
        "guarded": "?",
        "sent": "?",
        "heard_arq": "B",
        "power_dbm": "f",
        "modulation_order": "H",
        "frame_bytes": "H",
        "max_frames": "H",
        "heard_report": "?",
        "unheard": "B",
        "energy_db": "f",
    },
    "su-rx": {
        "slot": "I",
        "invalid": "?",
        "frames": "H",
        "snr_db": "f",
        "loss": "B",
        "heard_pu": "?",
        "missed_pilot": "?",
        "pu_hidden": "?",
        "unheard": "B",
    },
}

# A value that an agent logged.
METRIC_NAME_BYTES = 32
METRIC_ROW = np.dtype([("slot", "<u4"), ("name", f"S{METRIC_NAME_BYTES}"), ("value", "<f8")])

# The `loss` column: why the modem lost the first frame that it lost in the data phase.
LOSSES = ("none", "no preamble", "header", "crc", "clipping")


def node_name(role: Role, index: int = 0) -> str:
    return f"{role}-{index}" if index else role


class LoggingRole:
    """Rows gather here until whoever drives the role takes them."""

    role: Role
    _pack: Callable[..., bytes]

    def __init_subclass__(cls) -> None:
        # On the class, as an instance that held a Struct could not be pickled.
        cls._pack = struct.Struct("<" + "".join(COLUMNS[cls.role].values())).pack

    def __init__(self, index: int) -> None:
        self.index = index
        self.name = node_name(self.role, index)
        self._rows = bytearray()

    def take_rows(self) -> bytes:
        rows = bytes(self._rows)
        self._rows.clear()
        return rows
