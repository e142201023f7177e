"""The process that all nodes of a run connect to."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from overheard.scenario.model import Scenario

if TYPE_CHECKING:
    from overheard.running.emulator import Emulator
    from overheard.running.radios.recorder import Recorder


def hub(
    scenario: Scenario, address: str, on_wait: Callable[[str], None], first_slot: int = 0
) -> "Emulator | Recorder":
    if scenario.run.backend == "hardware":
        from overheard.running.radios.recorder import Recorder

        return Recorder(scenario, address, on_wait, first_slot)
    from overheard.running.emulator import Emulator

    return Emulator(scenario, address, on_wait, first_slot)
