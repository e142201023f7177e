"""Back end `hardware`: the nodes stream through the radios of a bench, real or virtual."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from overheard.record.reader import Run
from overheard.record.writer import RecordWriter
from overheard.running.backends.base import OnWait, ProcessBackend
from overheard.running.handover import Handover, Send, ignore
from overheard.running.rendezvous import default_address
from overheard.running.simulation import Agents
from overheard.running.supervisor import Hub
from overheard.wiring.network import slot_plan


class Radios(ProcessBackend):
    """What loads drivers or kernels is imported where it is used, so that other back ends start quickly."""

    def plan(self) -> None:
        from overheard.wiring.radios.preflight import feasible_rig

        self._rig = feasible_rig(self.scenario)

    def open(self) -> None:
        from overheard.wiring.radios.preflight import ready_rig

        self._rig = ready_rig(self.scenario)

    def unrealisable(self) -> str | None:
        """Path loss beyond a real bench's own is given, by attenuating the SU's data."""
        from overheard.wiring.radios.realism import impossibilities, path_loss_shortfall
        from overheard.wiring.radios.rig import rig_of

        scenario, rig = self.scenario, rig_of(self.scenario)
        return next(impossibilities(scenario, rig, slot_plan(scenario)), path_loss_shortfall(scenario, rig))

    def describe(self, writer: RecordWriter, aloud: bool) -> None:
        from overheard.running.radios.record import describe_bench

        describe_bench(self.scenario, self._rig, writer)
        for caveat in Run(writer.path).manifest["hardware"]["caveats"] if aloud else ():
            print(f"note: {caveat}", file=sys.stderr)

    def catch_up(self, run: Run, agents: Agents, is_ours: bool) -> int:
        from overheard.running.radios.record import refuse_a_changed_bench

        refuse_a_changed_bench(run, self._rig)
        return super().catch_up(run, agents, is_ours)

    def hosted_nodes(self) -> Iterable[str]:
        """The first of each radio, which stands for all that share it."""
        return [nodes[0] for nodes in self._rig.roles.values()]

    def play(self, agents: Agents, writer: RecordWriter, progress: bool, live: bool) -> None:
        from hw_configs.radios import mute_all

        try:
            super().play(agents, writer, progress, live)
        except BaseException:
            # In case a node's watchdog was killed with it.
            if self._rig.virtual is None:
                mute_all(self._rig.bench, self._rig.roles)
            raise

    def hub(self, address: str, on_wait: OnWait, first_slot: int = 0) -> Hub:
        from overheard.running.radios.recorder import Recorder

        return Recorder(self.scenario, address, on_wait, first_slot)

    def host(self, names: Sequence[str], address: str | None, on_wait: OnWait, resumed: Run | None) -> None:
        from overheard.running.radios.link import run_radio

        [name] = names
        run_radio(self.scenario, name, address or default_address(self.scenario), on_wait, resumed)

    @contextmanager
    def live_link(self) -> Iterator[Send]:
        from overheard.running.radios.in_process import all_playing
        from overheard.wiring.radios.virtual import radios_served

        self.open()
        scenario, rig = self.scenario, self._rig
        handover = Handover(scenario.emulator.stall_s if rig.on_wall_clock else None)
        with (
            radios_served(scenario, rig) as served,
            all_playing(scenario, rig, served, ignore, handover.stop, handover) as workers,
        ):
            try:
                yield lambda burst: handover.send(burst, workers.values())
            finally:
                handover.close()
