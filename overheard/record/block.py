"""The rows of all nodes for a stretch of slots, and the table of one row a slot that they give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mac.logs import COLUMNS, METRIC_ROW, Role
from mac.observation import OBSERVATIONS, Arq, Cqi, Sensed
from overheard.record.metrics import Metrics, between, by_column

Array = NDArray[Any]
NodeRoles = Mapping[str, tuple[Role, int]]

# On radios the SU's rows have one more column: this, and "dbm" or, without a calibration, "db".
AIRED_POWER = "aired_power_"

_ARQ_NAMES = np.array([arq.name.lower() for arq in Arq])
_CQI_NAMES = np.array([cqi.name.lower() for cqi in Cqi])
_SENSED_NAMES = np.array([Sensed(seen.sensed).name.lower() for seen in OBSERVATIONS])


def row_dtype(columns: Mapping[str, str]) -> np.dtype[np.void]:
    return np.dtype([(name, "<" + code) for name, code in columns.items()])


def _stacked(lines: list[Array]) -> Array:
    """Numpy copies records a field at a time, so a lone line is not copied."""
    return lines[0][None] if len(lines) == 1 else np.stack(lines)


def _any_node(column: Array) -> Array:
    return np.logical_or.reduce(column, axis=0)


@dataclass(frozen=True)
class Block:
    """Each field is a record array of `mac.logs.COLUMNS`, with a line for each node of that role."""

    pu_tx: Array
    pu_rx: Array
    su_tx: Array
    su_rx: Array
    logged: tuple[Metrics, ...] = ()  # by each SU's agents; it may reach beyond the block's slots

    @classmethod
    def of(cls, nodes: NodeRoles, rows: Mapping[str, Array], logged: Iterable[Metrics] = ()) -> "Block":
        """Keeps the slots that every node has finished."""
        slots = min(map(len, rows.values()))
        pu_tx, pu_rx, su_tx, su_rx = (
            _stacked([rows[name][:slots] for name in nodes if nodes[name][0] == role]) for role in COLUMNS
        )
        return cls(pu_tx, pu_rx, su_tx, su_rx, tuple(logged))

    @classmethod
    def of_bytes(cls, nodes: NodeRoles, rows: Mapping[str, bytes], logged: Iterable[bytes] = ()) -> "Block":
        return cls.of(
            nodes,
            {name: np.frombuffer(rows[name], row_dtype(COLUMNS[nodes[name][0]])) for name in nodes},
            (np.frombuffer(each, METRIC_ROW) for each in logged),
        )

    def __len__(self) -> int:
        return self.pu_tx.shape[1]

    def __getitem__(self, part: slice) -> "Block":
        return Block(
            self.pu_tx[:, part], self.pu_rx[:, part], self.su_tx[:, part], self.su_rx[:, part], self.logged
        )

    @property
    def slot(self) -> Array:
        return self.pu_tx["slot"][0].astype(np.int64)

    @property
    def pu_queue(self) -> Array:
        """At the start of the slot."""
        return self.pu_tx["queue"].sum(axis=0, dtype=np.int64)

    @property
    def pu_arrivals(self) -> Array:
        return self.pu_tx["arrivals"].sum(axis=0, dtype=np.int64)

    @property
    def pu_dropped(self) -> Array:
        return self.pu_tx["dropped"].sum(axis=0, dtype=np.int64)

    @property
    def pu_waiting(self) -> Array:
        """Each PU's packets in the system. One that is made and sent in a slot waits for that slot."""
        return np.maximum(self.pu_tx["queue"], self.pu_tx["sent"]).astype(np.int64)

    @property
    def pu_sent(self) -> Array:
        return _any_node(self.pu_tx["sent"])

    @property
    def pu_delivered(self) -> Array:
        return _any_node(self.pu_rx["delivered"])

    @property
    def su_sent(self) -> Array:
        return _any_node(self.su_tx["sent"])

    @property
    def su_delivered(self) -> Array:
        return _any_node(self.su_rx["frames"])

    @property
    def su_bytes(self) -> Array:
        """Payload that all SUs delivered."""
        return (self.su_rx["frames"].astype(np.int64) * self.su_tx["frame_bytes"]).sum(axis=0)

    @property
    def invalid(self) -> Array:
        roles = (self.pu_tx, self.pu_rx, self.su_tx, self.su_rx)
        return _any_node(np.concatenate([rows["invalid"] for rows in roles]))

    def metrics(self) -> dict[str, Array]:
        """A column for each metric that was logged in these slots; NaN in a slot without a value."""
        columns = {}
        for su, logged in enumerate(self.logged if len(self) else ()):
            first = int(self.pu_tx["slot"][0, 0])
            for name, rows in by_column(between(logged, first, first + len(self)), su).items():
                column = columns[name] = np.full(len(self), np.nan)
                column[rows["slot"] - first] = rows["value"]
        return columns

    def of_owner(self, column: str) -> Array:
        """A column of the PU receiver that owns each slot."""
        return self.pu_rx[column][self.slot % len(self.pu_rx), np.arange(len(self))]

    def table(self, further: Iterable[str] = ()) -> dict[str, Array]:
        """The columns of `overheard export`. The SU's own columns are those of the first SU.

        `further` names those that only some runs have: `pu_dropped`, `su_energy_db` and metrics.
        """
        su = self.su_tx[0]
        power = next((name for name in su.dtype.names if name.startswith(AIRED_POWER)), "power_dbm")
        columns = {
            "slot": self.slot,
            "pu_queue": self.pu_queue,
            "pu_sent": self.pu_sent,
            "su_sent": self.su_sent,
            "su_delivered": self.su_delivered,
            "arq": _ARQ_NAMES[self.of_owner("arq")],
            "cqi": _CQI_NAMES[self.of_owner("cqi")],
            f"su_power_{power.rpartition('_')[2]}": su[power].astype(float).round(4),
            "su_modulation_order": su["modulation_order"],
            "su_frame_bytes": su["frame_bytes"],
            "pu_arrivals": self.pu_arrivals,
            "pu_delivered": self.pu_delivered,
            "su_sensed": _SENSED_NAMES[su["state"]],
            "su_access": su["access"].astype(float).round(6),
            "su_guarded": su["guarded"],
            "su_heard": _ARQ_NAMES[su["heard_arq"]],
            "invalid": self.invalid,
        }
        if len(self.pu_tx) > 1:
            columns["pu_owner"] = self.slot % len(self.pu_tx)
            columns |= {f"pu_queue_{pu}": queue for pu, queue in enumerate(self.pu_tx["queue"])}
        if len(self.su_tx) > 1:
            columns |= {f"su_sent_{index}": sent for index, sent in enumerate(self.su_tx["sent"])}
            columns |= {
                f"su_delivered_{index}": frames > 0 for index, frames in enumerate(self.su_rx["frames"])
            }
        optional = {"pu_dropped": self.pu_dropped, "su_energy_db": su["energy_db"].astype(float).round(2)}
        optional |= self.metrics()
        columns |= {name: optional.get(name, np.full(len(self), np.nan)) for name in further}
        return {
            name: column.astype(np.int8) if column.dtype == bool else column
            for name, column in columns.items()
        }
