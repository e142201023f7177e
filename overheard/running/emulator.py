"""The process that holds the IQ channel and writes the record."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from overheard.errors import InputError, RunError
from overheard.record.iq import SNAPSHOT_NODE, Recordings, Snapshots
from overheard.record.reader import Run
from overheard.record.writer import RecordWriter
from overheard.running.notes import store_note
from overheard.scenario.model import Scenario
from overheard.wiring import network
from overheard.wiring.blame import blaming
from overheard.wiring.stalls import GRACE_S
from radio.frontend import FrontEndError, Samples
from sim_backend.iq.warmup import compile_kernels
from sim_backend.zmq_link.broker import Broker, Tap

_END_OF_TIME = 1 << 62


class Emulator(ExitStack):
    """Takes its address on creation, so that a refusal comes before any run directory is made."""

    _writer: RecordWriter
    _recordings: Recordings

    def __init__(
        self, scenario: Scenario, address: str, on_wait: Callable[[str], None], first_slot: int = 0
    ) -> None:
        super().__init__()
        self.plan = network.slot_plan(scenario)
        self._snapshots = snapshots = Snapshots(self.plan.slot_samples, first_slot)
        taps = [Tap(SNAPSHOT_NODE, snapshots.start, snapshots.stop, self._add_to_snapshot, snapshots.period)]
        taps += [
            Tap(node, 0, _END_OF_TIME, partial(self._save, node))
            for node in dict.fromkeys(scenario.record.iq)
        ]
        compile_kernels()
        try:
            broker = Broker(
                network.network(scenario, self.plan),
                address,
                fingerprint=scenario.terms(),
                join_s=scenario.emulator.join_s,
                stall_s=scenario.emulator.stall_s + GRACE_S,
                on_wait=on_wait,
                on_start=partial(self._start, first_slot),
                on_note=lambda node, note: store_note(self._writer, node, note),
                taps=taps,
                flowgraphs=scenario.flowgraphs,
            )
            self._broker = self.enter_context(broker)
        except ValueError as error:
            raise InputError(str(error)) from None

    def serve(self, writer: RecordWriter) -> None:
        self._writer, self._recordings = writer, Recordings(writer.path)
        with writer.running(), blaming():
            try:
                self._broker.serve()
            except FrontEndError as error:
                raise RunError(str(error)) from None
            finally:
                writer.stop_clock()
                self._snapshots.close(writer.path)
                self._recordings.close()

    def _start(self, first_slot: int) -> None:
        # Not sooner: the nodes of a resumed run read its logs before they join.
        Run(self._writer.path).rewind(first_slot)
        self._writer.start_clock()

    def _add_to_snapshot(self, samples: Samples) -> None:
        self._snapshots.add(samples, self._writer.path)

    def _save(self, node: str, samples: Samples) -> None:
        self._recordings.add(node, samples)
