"""The process that writes the record of a run on radios, and that hosts the radios if they are virtual.

Nodes send it their rows and some samples, and tell it how they ended.
Timing and slot numbers never pass through it.
"""

import contextlib
import json
import time
from collections.abc import Callable
from typing import Any

import zmq

from overheard.errors import InputError, RunError
from overheard.record.writer import RecordWriter
from overheard.running.radios import link
from overheard.running.radios.record import RowStore
from overheard.running.radios.samples import SampleStore
from overheard.scenario.model import Scenario
from overheard.wiring import network
from overheard.wiring.radios.rig import rig_of
from overheard.wiring.radios.virtual import radios_served
from radio.streaming.threads import without_long_pauses
from sim_backend.zmq_link import sockets, wire
from sim_backend.zmq_link.waiting import SPEAK_AFTER_S, Announcer, listed

_FAREWELL_S = 2.5


class Recorder(contextlib.ExitStack):
    """Takes its address on creation, so that a refusal comes before any run directory is made."""

    def __init__(
        self, scenario: Scenario, address: str, on_wait: Callable[[str], None], first_slot: int = 0
    ) -> None:
        super().__init__()
        self.plan = network.slot_plan(scenario)
        self._scenario, self._rig = scenario, rig_of(scenario)
        self._announcer = Announcer(on_wait)
        self._absent = list(self._rig.roles)
        self._present: dict[bytes, str] = {}  # each radio's name by its connection
        self._figures: dict[str, dict[str, Any]] = {name: {} for name in self._rig.roles}
        self._failure: str | None = None
        self._socket = sockets.open_socket(self.enter_context(sockets.new_context()), zmq.ROUTER)
        self._socket.router_mandatory = True
        try:
            sockets.bind(self._socket, address, self)
        except ValueError as error:
            self.close()
            raise InputError(str(error)) from None
        self._served = self.enter_context(radios_served(scenario, self._rig, first_slot))

    def serve(self, writer: RecordWriter) -> None:
        self._rows = RowStore(self._scenario, self._rig, writer)
        self._samples = SampleStore(self._scenario, writer.path, self._rig.bench.frequency_hz)
        with writer.running(), without_long_pauses(), contextlib.closing(self._samples):
            try:
                self._follow_run()
            except BaseException as error:
                self._failure = self._failure or str(error) or "the recorder was interrupted"
                raise
            finally:
                self._see_all_off()
                virtual = self._served.virtual
                for name, radio in virtual.radios.items() if virtual else ():
                    self._figures[name]["left_silent"] = radio.is_silent
                writer.update(radios=self._figures)

    def _follow_run(self) -> None:
        started = checked = time.monotonic()
        while self._absent or self._present:
            self._take_message()
            if (now := time.monotonic()) - checked > sockets.TICK_S:
                checked = now
                self._tell_all(link.ALIVE)
            if self._failure is not None:
                self._served.check()
                raise RunError(self._failure)
            if self._absent and now - started > self._scenario.emulator.join_s:
                raise RunError(f"gave up after {now - started:.0f} s of waiting for {listed(self._absent)}")
            if self._absent and now - started > SPEAK_AFTER_S:
                self._announcer.update(f"{listed(self._absent)} to join")

    def _see_all_off(self) -> None:
        """Virtual radios stay within reach until their nodes have muted them."""
        deadline = time.monotonic() + _FAREWELL_S
        self._tell_all(link.STOP, self._failure or "")
        while self._present and time.monotonic() < deadline:
            if not self._take_message():
                self._tell_all(link.ALIVE)
                self._served.release()

    def _take_message(self) -> bool:
        try:
            peer, *parts = self._socket.recv_multipart()
        except zmq.Again:
            return False
        name = self._present.get(peer)
        match parts:
            case [link.HELLO, terms, radio] if name is None:
                self._welcome(peer, terms, radio.decode(errors="replace"))
            case [link.NOTE, node, note] if name and node.decode(errors="replace") in self._rig.roles[name]:
                self._rows.store(node.decode(), note)
                self._samples.store(node.decode(), note)
            case [link.FAILED, reason] if name:
                self._failure = self._failure or reason.decode(errors="replace")
            case [link.BYE, figures] if name:
                with contextlib.suppress(ValueError, TypeError, RecursionError):
                    self._figures[name].update(json.loads(figures))
                self._tell(peer, link.BYE)
                del self._present[peer]
        return True

    def _welcome(self, peer: bytes, terms: bytes, radio: str) -> None:
        if self._failure is not None:
            self._tell(peer, link.STOP, self._failure)
        elif terms != (ours := link.terms(self._scenario, self._rig)):
            differences = wire.what_differs(ours.decode(), terms.decode(errors="replace"))
            self._tell(peer, link.STOP, f"the recorder refused {radio}: {differences}")
        elif radio not in self._absent:
            self._tell(peer, link.STOP, f"{radio} has already joined this run")
        else:
            self._absent.remove(radio)
            self._present[peer] = radio
            self._tell(peer, link.WELCOME, self._served.address(radio) or "")

    def _tell_all(self, kind: bytes, text: str = "") -> None:
        for peer, name in list(self._present.items()):
            if not self._tell(peer, kind, text):
                self._failure = self._failure or f"{name} has died or frozen"
                del self._present[peer]

    def _tell(self, peer: bytes, kind: bytes, text: str = "") -> bool:
        """False if the peer is gone."""
        try:
            self._socket.send_multipart([peer, kind, text.encode(errors="replace")], zmq.NOBLOCK)
        except zmq.ZMQError as error:
            return error.errno != zmq.EHOSTUNREACH
        return True
