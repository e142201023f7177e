"""A node's end of the emulator: the `FrontEnd` contract over one request and reply for each `receive`."""

import contextlib
import math
from collections.abc import Callable

import numpy as np
import zmq

from radio.frontend import FrontEndError, Received, Samples
from sim_backend.zmq_link import sockets, turns, wire
from sim_backend.zmq_link.waiting import SPEAK_AFTER_S, Announcer, Stopwatch
from sim_backend.zmq_link.wire import Kind, Transfer

_FAREWELL_S = sockets.FROZEN_AFTER_S + 0.5


class ZmqFrontEnd:
    """Joins the broker at `address`, and returns once every node has.

    A call out of order raises ValueError. The end of the run raises FrontEndError, once: `note`, `close`
    and `abort` are quiet after it, and still try to deliver the last notes.
    """

    lead_samples = wire.LEAD_SAMPLES

    def __init__(
        self,
        address: str,
        name: str,
        *,
        fingerprint: str,
        block_samples: int,
        join_s: float,
        on_wait: Callable[[str], None],
    ) -> None:
        if not 0 < block_samples <= wire.MAX_BLOCK_SAMPLES:
            raise ValueError(f"block_samples must be from 1 to {wire.MAX_BLOCK_SAMPLES}, not {block_samples}")
        self._emulator = f"the emulator at {address}"
        self._if_never_answered = sockets.why_unanswered(address)
        self._block_samples = block_samples
        self._announcer = Announcer(on_wait)
        self._bursts: list[tuple[int, Samples]] = []
        self._notes: list[bytes] = []
        self._pending_samples = self._pending_note_bytes = 0
        self._promise = self._received_until = 0
        self._silence_limit_s = math.inf
        self._ended: str | None = None  # why no more samples can move
        self._reachable = False  # whether the broker may still be listening to us
        self._cleanup = contextlib.ExitStack()
        try:
            self._join(address, wire.pack_hello(name, fingerprint), join_s)
        except BaseException as error:
            self.abort(str(error) or "it was interrupted")
            raise

    def send(self, start: int, samples: Samples) -> None:
        self._check_running()
        start, samples = int(start), np.array(samples, np.complex64)
        if start < self._promise:
            raise ValueError(f"a burst at sample {start} is too late: the first free one is {self._promise}")
        if samples.ndim != 1 or start + len(samples) > wire.MAX_INDEX:
            raise ValueError(f"a burst must be one row of samples that ends by index {wire.MAX_INDEX}")
        done = 0
        while done < len(samples):
            if self._pending_samples == self._block_samples or len(self._bursts) == wire.MAX_BURSTS:
                self._exchange(Kind.SEND, self._received_until, 0)
            piece = samples[done : done + self._block_samples - self._pending_samples]
            self._bursts.append((start + done, piece))
            self._pending_samples += len(piece)
            done += len(piece)
            self._promise = start + done

    def receive(self, start: int, count: int) -> Received:
        self._check_running()
        start, count = int(start), int(count)
        if start < self._received_until:
            raise ValueError(f"sample {start} is gone: the last receive ended at {self._received_until}")
        if count < 0 or start + count + wire.LEAD_SAMPLES > wire.MAX_INDEX:
            raise ValueError(f"cannot receive {count} samples from index {start}")
        self._received_until = start + count
        self._promise = max(self._promise, start + count + wire.LEAD_SAMPLES)
        if count <= self._block_samples:
            return Received(self._exchange(Kind.RECEIVE, start, count).copy(), True)
        samples = np.empty(count, np.complex64)
        for done in range(0, count, self._block_samples):
            piece = samples[done : done + self._block_samples]
            piece[:] = self._exchange(Kind.RECEIVE, start + done, len(piece))
        return Received(samples, True)

    def note(self, data: bytes) -> None:
        """Bytes for the broker's recorder, carried by the next exchange. No node ever sees them."""
        if len(data) > wire.MAX_NOTE_BYTES:
            raise ValueError(f"a note of {len(data)} bytes is over the limit of {wire.MAX_NOTE_BYTES}")
        if self._pending_note_bytes + len(data) > wire.MAX_NOTE_BYTES:
            if self._ended is None:
                self._exchange(Kind.SEND, self._received_until, 0)
            elif self._reachable:
                self._post(Kind.NOTES, self._received_until, 0)
        self._notes.append(bytes(data))
        self._pending_note_bytes += wire.NOTE_HEADER_BYTES + len(data)

    def close(self) -> None:
        """Air what was sent, then fall silent. Raises if only now the run turns out to have failed."""
        self._leave(Kind.CLOSE, "")

    def abort(self, reason: str) -> None:
        """Fail the run. Every other process stops, and names this node and the reason."""
        with contextlib.suppress(FrontEndError):
            self._leave(Kind.ABORT, reason)

    def _join(self, address: str, hello: bytes, join_s: float) -> None:
        self._connection = turns.connect(address, self._cleanup)
        self._connection.send(hello)
        stall_s = float(wire.unpack_text(self._await(Kind.START, join_s)))
        self._silence_limit_s = stall_s + sockets.FROZEN_AFTER_S

    def _check_running(self) -> None:
        if self._ended is not None:
            raise FrontEndError(self._ended)

    def _post(self, kind: Kind, start: int, count: int, reason: str = "") -> None:
        transfer = Transfer(self._promise, start, count, self._bursts, self._notes, reason)
        self._bursts, self._notes, self._pending_samples, self._pending_note_bytes = [], [], 0, 0
        self._connection.send(wire.pack_transfer(kind, transfer))

    def _exchange(self, kind: Kind, start: int, count: int) -> Samples:
        self._ended = "an exchange with the emulator was interrupted"
        try:
            self._post(kind, start, count)
            first, samples = wire.unpack_samples(self._await(Kind.SAMPLES, math.inf))
            if first != start or len(samples) != count:
                raise wire.WireError(f"{len(samples)} samples from {first} in place of {count} from {start}")
        except wire.WireError as error:
            raise self._end(f"{self._emulator} sent {error}") from None
        self._ended = None
        return samples

    def _leave(self, kind: Kind, reason: str) -> None:
        ended_before = self._ended is not None
        with self._cleanup:
            try:
                if self._reachable:
                    self._post(kind, self._received_until, 0, reason)
                    self._await_closed()
            except FrontEndError:
                if not ended_before:
                    raise
            finally:
                self._reachable = False
                self._ended = self._ended or "the front end is closed"

    def _await_closed(self) -> None:
        try:
            self._await(Kind.CLOSED, _FAREWELL_S)
        except FrontEndError:
            # A STOP may have crossed our last notes, and hanging up now could lose them.
            if self._reachable:
                with contextlib.suppress(FrontEndError):
                    self._await(Kind.CLOSED, sockets.LAST_NOTES_S)
            raise

    def _end(self, why: str) -> FrontEndError:
        self._ended = why
        return FrontEndError(why)

    def _await(self, expected: Kind, limit_s: float) -> bytes:
        stopwatch, waited_s, silent_s, awaited = Stopwatch(), 0.0, 0.0, self._emulator
        while True:
            try:
                message = self._connection.receive()
                kind = wire.kind_of(message)
                if kind is expected:
                    self._reachable = True
                    self._announcer.update("")
                    return message
                if kind is Kind.STOP:
                    raise self._end(wire.unpack_text(message))
                if kind is Kind.STATUS:
                    self._reachable, silent_s, awaited = True, 0.0, wire.unpack_text(message)
            except wire.WireError as error:
                raise self._end(f"{self._emulator} sent {error}") from None
            except zmq.Again:
                if self._connection.is_lost():
                    why = "has died or frozen" if self._reachable else self._if_never_answered
                    self._reachable = False
                    raise self._end(f"{self._emulator} {why}") from None
            lap_s = stopwatch.lap_s()
            waited_s, silent_s = waited_s + lap_s, silent_s + lap_s
            if silent_s > SPEAK_AFTER_S:
                awaited = self._emulator
            if waited_s > limit_s or silent_s > self._silence_limit_s:
                raise self._end(f"gave up after {waited_s:.0f} s of waiting for {awaited or self._emulator}")
            if waited_s > SPEAK_AFTER_S:
                self._announcer.update(awaited)
