"""All the roles of one radio, each in a thread, and the thread that keeps the radio streaming."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from mac.logs import node_name
from mac.tuning import Tuner
from overheard.errors import RunError
from overheard.record.reader import Run
from overheard.running.station import Station
from overheard.scenario.model import AgentSettings, Scenario
from overheard.wiring import network
from overheard.wiring.agents import agent_class
from overheard.wiring.blame import blaming
from overheard.wiring.radios.rig import Rig
from overheard.wiring.radios.transmitting import require_drivers, streaming
from overheard.wiring.stalls import GRACE_S
from radio.frontend import FrontEndError
from radio.streaming.shared import RadioFrontEnd, SharedRadio
from radio.units import SAMPLE_RATE_HZ

_LAST_ROWS_S = 1.0


class RadioNode:
    def __init__(
        self,
        scenario: Scenario,
        rig: Rig,
        name: str,
        on_wait: Callable[[str], None],
        tuner: Tuner | None = None,
    ) -> None:
        """`tuner` stands in for the first SU's engine."""
        require_drivers(rig, [name])
        self.name = name
        self._scenario, self._rig = scenario, rig
        self._stations: list[Station] = []
        for node in rig.roles[name]:
            role, index = scenario.role_nodes()[node]
            trains_aside = role == "su-tx" and rig.on_wall_clock
            played = _with_training_aside(scenario, index) if trains_aside else scenario
            self._stations.append(Station(played, role, index, tuner if node == "su-tx" else None, on_wait))

    def catch_up(self, run: Run) -> None:
        for station in self._stations:
            station.catch_up(run)

    def run(
        self, address: str | None, note: Callable[[str, bytes], None], stop: threading.Event
    ) -> dict[str, Any]:
        """Returns the radio's figures. Raises RunError, unless it was `stop` that ended it."""
        failures: list[BaseException] = []
        threads: list[threading.Thread] = []

        def fail(error: BaseException) -> None:
            if not stop.is_set():
                failures.append(error)
                stop.set()

        def play(station: Station, front_end: RadioFrontEnd) -> None:
            try:
                with blaming():
                    station.run(front_end, partial(note, station.name), on_stall=fail)
            except BaseException as error:
                fail(error)
            front_end.close()

        turnaround_samples = network.slot_plan(self._scenario).turnaround_samples
        try:
            with blaming(), streaming(self._rig, self.name, address, turnaround_samples) as stream:
                stall_s = self._scenario.emulator.stall_s + GRACE_S
                shared = SharedRadio(stream, stall_s, self._rig.on_wall_clock)
                for station in self._stations:
                    arguments = station, shared.front_end(station.name)
                    threads.append(threading.Thread(target=play, args=arguments, daemon=True))
                for thread in threads:
                    thread.start()
                started_cpu_s = time.process_time()
                shared.pump(stop)
        except (FrontEndError, RunError) as error:
            fail(error)
        for thread in threads:
            thread.join(_LAST_ROWS_S)
        if failures:
            cause = failures[0]
            raise RunError(
                f"{self.name}: {cause}" if isinstance(cause, FrontEndError) else str(cause)
            ) from cause
        if stop.is_set():
            return {}
        return {
            "slips": stream.slips,
            "clipped_samples": stream.limits.clipped_samples,
            "bursts_over_duty_cycle": stream.limits.refused_bursts,
            "cpu_share": (time.process_time() - started_cpu_s) * SAMPLE_RATE_HZ / stream.streamed_samples,
        }


def _with_training_aside(scenario: Scenario, su: int) -> Scenario:
    """On the wall clock a gradient step would make a burst late."""
    agent, node = scenario.for_su(su).agent, node_name("su-tx", su)
    field = agent_class(agent.name, scenario.agent_key(su, "name")).Options.model_fields.get("training")
    if field is None or field.default != "synchronous" or "training" in (agent.model_extra or {}):
        return scenario
    own = scenario.agents.get(node, AgentSettings()).model_copy(update={"training": "background"})
    return scenario.model_copy(update={"agents": scenario.agents | {node: own}})
