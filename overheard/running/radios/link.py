"""A radio's process: its roles run in threads, while the main one talks to the recorder and takes signals."""

import contextlib
import json
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Final

import zmq

from overheard.errors import InputError, RunError
from overheard.record.reader import Run
from overheard.running.radios.radio_node import RadioNode
from overheard.scenario.hardware import HardwareSettings
from overheard.scenario.model import Scenario
from overheard.wiring import network
from overheard.wiring.radios.rig import Rig, rig_of
from overheard.wiring.radios.transmitting import require_arming
from radio.streaming.threads import in_threads
from sim_backend.zmq_link import sockets
from sim_backend.zmq_link.waiting import SPEAK_AFTER_S, Announcer

VERSION = 1
_MAX_WAITING_NOTES = 4000  # 16 s of one node's samples
HELLO: Final = b"hello"
WELCOME: Final = b"welcome"
NOTE: Final = b"note"
ALIVE: Final = b"alive"
FAILED: Final = b"failed"
STOP: Final = b"stop"
BYE: Final = b"bye"


def terms(scenario: Scenario, rig: Rig) -> bytes:
    """What the processes of a run must agree on. Each host's bench file may have its own addresses."""
    air = {
        "the recorder's protocol": VERSION,
        "the bench's frequency_hz": rig.bench.frequency_hz,
        "the slot's length in samples": network.slot_plan(scenario).slot_samples,
        "the bench's roles": rig.roles,
        "the use of the wall clock": rig.on_wall_clock,
    }
    shared = scenario.model_copy(update={"hardware": HardwareSettings()}).terms()
    return "\n".join([shared, *(f"{key}={value}" for key, value in air.items())]).encode()


def run_radio(
    scenario: Scenario, node: str, address: str, on_wait: Callable[[str], None], resumed: Run | None
) -> None:
    """Plays `node`, and every other role of its radio."""
    rig = rig_of(scenario)
    name = rig.radio_of(node)
    if (first := rig.roles[name][0]) != node:
        raise InputError(
            f"{node} shares the radio {name} with {first}, whose process plays both: start only {first}"
        )
    require_arming(rig)
    radio_node = RadioNode(scenario, rig, name, on_wait)
    if resumed is not None:
        radio_node.catch_up(resumed)
    with sockets.new_context() as context:
        recorder = _RecorderLink(context, address)
        virtual_address = recorder.join(terms(scenario, rig), name, scenario.emulator.join_s, on_wait)
        stop, figures = threading.Event(), {}
        job = partial(radio_node.run, virtual_address or None, recorder.note, stop)
        try:
            with in_threads({name: job}, stop, release=lambda: None) as futures:
                try:
                    while not futures[name].done():
                        recorder.exchange()
                    figures = futures[name].result()
                except BaseException as error:
                    stop.set()
                    recorder.send(FAILED, (str(error) or f"{node} was interrupted").encode(errors="replace"))
                    raise
        finally:
            recorder.leave(json.dumps(figures).encode())


class _RecorderLink:
    """Any thread may `note`; the rest is for one."""

    def __init__(self, context: zmq.Context, address: str) -> None:
        self._name = f"the recorder at {address}"
        self._socket = sockets.open_socket(context, zmq.DEALER)
        self._monitor = self._socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        self._why_gone = sockets.why_unanswered(address)
        self._notes: deque[tuple[bytes, bytes]] = deque()
        try:
            sockets.connect(self._socket, address)
        except ValueError as error:
            raise InputError(str(error)) from None

    def note(self, node: str, note: bytes) -> None:
        self._notes.append((node.encode(), note))

    def join(self, terms: bytes, radio: str, within_s: float, on_wait: Callable[[str], None]) -> str:
        """Returns the address of the virtual radio, if it is one."""
        self.send(HELLO, terms, radio.encode())
        announcer, started = Announcer(on_wait), time.monotonic()
        while (waited_s := time.monotonic() - started) < within_s:
            if (message := self.exchange()) and message[0] == WELCOME:
                return message[1].decode()
            if waited_s > SPEAK_AFTER_S:
                announcer.update(self._name)
        raise RunError(f"gave up after {within_s:.0f} s of waiting for {self._name}")

    def exchange(self) -> list[bytes] | None:
        """Hands in the notes, and waits a tick for a message. Raises RunError if the run is over."""
        self._hand_in_notes()
        try:
            message = self._socket.recv_multipart()
        except zmq.Again:
            if self._monitor.poll(0):
                raise RunError(f"{self._name} {self._why_gone}") from None
            return None
        self._why_gone = "has died or frozen"
        if message[0] == STOP:
            raise RunError(message[-1].decode(errors="replace"))
        return message

    def _hand_in_notes(self) -> None:
        """One that finds no room waits its turn, as a gap would shift all later rows."""
        with contextlib.suppress(zmq.Again):
            while self._notes:
                self._socket.send_multipart([NOTE, *self._notes[0]])
                self._notes.popleft()
        if len(self._notes) > _MAX_WAITING_NOTES:
            raise RunError(f"{self._name} takes samples more slowly than they come; shorten record.iq")

    def send(self, *parts: bytes) -> None:
        with contextlib.suppress(zmq.Again):  # the connection is lost, as `exchange` will report
            self._socket.send_multipart(parts)

    def leave(self, figures: bytes) -> None:
        """Waits for the recorder to confirm, as hanging up sooner could lose the last rows."""
        with contextlib.suppress(RunError):
            self.exchange()
            while self._notes:
                self.exchange()
        self.send(BYE, figures)
        deadline = time.monotonic() + sockets.LAST_NOTES_S
        while time.monotonic() < deadline and not self._monitor.poll(0):
            with contextlib.suppress(RunError):
                if (message := self.exchange()) and message[0] == BYE:
                    return
