"""One role on IQ samples, over any front end."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from functools import partial
from typing import cast

import numpy as np

from learning.access.agent import Agent, send_metrics
from mac import stations
from mac.frames import Feedback
from mac.iq_port import IqPort
from mac.logs import LoggingRole, Role, node_name
from mac.primary import PuReceiver
from mac.radio_port import RadioPort
from mac.secondary import SuReceiver, SuTransmitter
from mac.sensing import MeasuringSensor
from mac.sync.emulator import EmulatorSync, Snapshot
from mac.sync.joining import join
from mac.sync.radio import RadioSync
from mac.tuning import Tuner
from overheard.record.reader import Run
from overheard.record.sync import SyncLog, sync_before
from overheard.running import notes
from overheard.running.radios.samples import SampleSender
from overheard.running.replay import replay
from overheard.scenario.model import Scenario
from overheard.wiring import network, roles
from overheard.wiring.agents import Answerable, checkpoint_of, checkpointing, make_agents, watching
from overheard.wiring.blame import blaming
from overheard.wiring.radios.realism import baseband
from overheard.wiring.radios.rig import rig_of
from overheard.wiring.stalls import StallError
from radio.frontend import FrontEnd, SlippingFrontEnd
from radio.modem.warmup import compile_kernels
from radio.seeding import stream

_LOG_INTERVAL_S = 0.1
# On virtual time no node is slow to start, so one that is not heard soon never will be.
_VIRTUAL_JOIN_S = 4.0


class Station:
    """All that is slow to make is made here, before any other node waits for this one."""

    def __init__(
        self,
        scenario: Scenario,
        role: Role,
        index: int,
        tuner: Tuner | None = None,
        on_wait: Callable[[str], None] = lambda _message: None,
    ) -> None:
        """`tuner` stands in for the scenario's engine."""
        self.name = node_name(role, index)
        self._scenario, self._on_wait = scenario, on_wait
        self._plan = plan = network.slot_plan(scenario)
        self._first_slot = 0
        self._sync_log = SyncLog()
        self._last_sync: list[int] | None = None
        self._last_feedback: Feedback | None = None
        self._agents: list[Agent] = []
        self._role: LoggingRole
        self._one_slot: Callable[[IqPort], None]
        self._measuring_sensor: MeasuringSensor | None = None
        power_dbm = scenario.pu.power_dbm if role.startswith("pu") else scenario.su.report_power_dbm
        match role:
            case "pu-tx":
                self._role = pu_tx = roles.pu_transmitter(scenario, index)
                self._one_slot = partial(stations.pu_transmitter_slot, pu_tx, plan=plan, power_dbm=power_dbm)
            case "pu-rx":
                self._role = pu_rx = PuReceiver(index)
                self._one_slot = partial(stations.pu_receiver_slot, pu_rx, plan=plan, power_dbm=power_dbm)
            case "su-tx":
                self._agents = make_agents(scenario, index)
                self._role = su_tx = roles.su_transmitter(scenario, plan, index, tuner)
                if plan.markers and plan.sensing:
                    self._measuring_sensor = MeasuringSensor(
                        plan.window_samples, scenario.sensing.p_false_alarm
                    )
                sensor = self._measuring_sensor or network.sensor(scenario, plan)
                for agent in self._agents:
                    send_metrics(agent, su_tx.log_metric)
                agents = list(map(Answerable, self._agents))
                self._one_slot = partial(
                    stations.su_transmitter_slot,
                    su_tx,
                    plan=plan,
                    agents=agents,
                    sensor=sensor,
                    gives_iq=self._agents[0].needs_iq,
                )
            case "su-rx":
                self._role = su_rx = SuReceiver(index, scenario.pu.count)
                self._one_slot = partial(stations.su_receiver_slot, su_rx, plan=plan, power_dbm=power_dbm)
        compile_kernels()

    def catch_up(self, run: Run) -> None:
        """Brings it to the slot at which `run` goes on."""
        slot = self._first_slot = run.first_slot
        with watching(self._scenario, lambda: slot):
            self._last_feedback = replay(run, slot, self._role, list(map(Answerable, self._agents)))
        self._last_sync = sync_before(run.path, self.name, slot)

    def run(
        self,
        front_end: FrontEnd,
        note: Callable[[bytes], None],
        stop: threading.Event | None = None,
        on_stall: Callable[[StallError], None] | None = None,
    ) -> None:
        """Goes through the run's slots, or until `stop`. However it ends, the recorder gets every note.

        If the agent or engine hangs, this may never return; another thread then calls `on_stall`.
        """
        payloads = stream(self._scenario.run.seed, f"payloads {self.name}")
        samples = SampleSender(self._scenario, self.name, self._plan.slot_samples, note)
        node, sync = (self._role.role, self._role.index), None
        if self._plan.markers:
            radio_sync = RadioSync(cast(SlippingFrontEnd, front_end), self._plan, node)
            port: IqPort = self._joined_on_the_air(radio_sync, payloads, samples)
            note(notes.STARTED)
        else:
            self._take_up(sync := EmulatorSync(front_end, self._plan, node))
            port = IqPort(sync, payloads)

        def give_up(stall: StallError) -> None:
            assert on_stall is not None
            self._send_rows(note)
            on_stall(stall)

        def watched() -> AbstractContextManager[None]:
            if not self._agents:
                return blaming(lambda: port.slot)
            return watching(self._scenario, lambda: port.slot, on_stall and give_up)

        def send_checkpoint() -> None:
            with watched():
                checkpoint = checkpoint_of(self._agents)
            notes.send(note, notes.CHECKPOINT, checkpoint)

        with closing(samples), checkpointing(send_checkpoint), watched():
            self._play(port, sync, note, stop)

    def _play(
        self,
        port: IqPort,
        sync: EmulatorSync | None,
        note: Callable[[bytes], None],
        stop: threading.Event | None,
    ) -> None:
        logged = time.monotonic()
        try:
            for port.slot in range(self._first_slot, self._scenario.run.slots):
                if stop is not None and stop.is_set():
                    break
                port.begin_slot()
                self._one_slot(port)
                if sync is not None:
                    self._sync_log.add(port.slot, sync.snapshot())
                if time.monotonic() - logged > _LOG_INTERVAL_S:
                    self._send_rows(note)
                    logged = time.monotonic()
        finally:
            self._send_rows(note)

    def _send_rows(self, note: Callable[[bytes], None]) -> None:
        # In this order, so that no kill leaves a logged slot without its synchronisation.
        notes.send(note, notes.SYNC, self._sync_log.take_rows())
        if isinstance(self._role, SuTransmitter):
            notes.send(note, notes.METRICS, self._role.metrics.take_rows())
        notes.send(note, notes.LOG, self._role.take_rows())

    def _take_up(self, sync: EmulatorSync) -> None:
        if self._last_sync is None:
            sync.start_at(self._first_slot, self._drift_samples())
            return
        sync.restore(self._first_slot - 1, Snapshot(*self._last_sync))
        if (feedback := self._last_feedback) is not None:
            # Receivers take a slot's beacon with the next slot, so it must be on the air again.
            sync.answer(self._plan.feedback[feedback.node], feedback, self._scenario.pu.power_dbm)

    def _drift_samples(self) -> int:
        """How far this node's count is ahead of the beacon's by the first slot."""
        nodes = network.nodes(self._scenario)
        faster_ppm = nodes[self.name].clock_offset_ppm - nodes["pu-rx"].clock_offset_ppm
        return round(self._first_slot * self._plan.slot_samples * faster_ppm * 1e-6)

    def _joined_on_the_air(
        self, sync: RadioSync, payloads: np.random.Generator, samples: SampleSender
    ) -> RadioPort:
        scenario, plan, rig = self._scenario, self._plan, rig_of(self._scenario)
        made_here = baseband(scenario, rig, plan, self.name)
        port = RadioPort(sync, payloads, made_here, self._measuring_sensor, samples.hear)
        within_s = scenario.hardware.join_s
        if rig.virtual is not None and not rig.on_wall_clock:
            within_s = min(within_s, _VIRTUAL_JOIN_S + max(rig.virtual.start_s.values(), default=0.0))
        join(sync, self._first_slot, within_s, scenario.pu.power_dbm, self._on_wait)
        return port
