"""Whose sync markers a node on a radio must hear before it takes a slot as valid."""

from mac.logs import ROLES, Role
from mac.slot_plan import SlotPlan
from mac.sync.beacon import Node

# Longer than any recovery: a node that is missing for this long is out of earshot, or harmlessly silent.
_FORGOTTEN_AFTER_SLOTS = 16


class Roll:
    """Receivers call the transmitters, and an SU's transmitter the receivers. A PU's has nothing to learn."""

    def __init__(self, plan: SlotPlan, node: Node, leader: Node) -> None:
        role, index = node
        self.names = (
            [] if role == "pu-tx" else [other for other in plan.markers if other[0][-2:] != role[-2:]]
        )
        required: dict[Role, set[Node]] = {"pu-rx": {("pu-tx", index)}, "su-tx": {("su-rx", index), leader}}
        self._role, self._required = role, required.get(role, set())
        self._absences: dict[Node, int] = {}

    def is_complete(self, present: set[Node]) -> bool:
        """Asked once a slot."""
        if self._role == "su-rx":
            # Any marker shows that it lost no samples, and its link may be too weak for its partner's.
            return bool(present)
        self._absences = {
            node: slots + 1 for node, slots in self._absences.items() if slots < _FORGOTTEN_AFTER_SLOTS
        } | dict.fromkeys(present, 0)
        return self._required <= present and not any(self._absences.values())

    def unheard(self, present: set[Node]) -> int:
        """After `is_complete` has said no: a bit for each of ROLES that was awaited in vain."""
        awaited = set(self.names) if self._role == "su-rx" else self._required | set(self._absences)
        return sum({1 << ROLES.index(role) for role, _ in awaited - present})
