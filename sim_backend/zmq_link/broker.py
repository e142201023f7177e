"""The emulator's process: it admits nodes, moves their samples through the channel, and watches over them."""

import contextlib
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import zmq

from radio.frontend import FrontEndError, Samples
from sim_backend.iq.warmup import compile_kernels
from sim_backend.network import Network
from sim_backend.zmq_link import sockets, wire
from sim_backend.zmq_link.flowgraph import Flowgraph
from sim_backend.zmq_link.gnuradio import ListenerPort, TransmitterPort
from sim_backend.zmq_link.lockstep import LockStep
from sim_backend.zmq_link.waiting import SPEAK_AFTER_S, Announcer, Stopwatch, listed
from sim_backend.zmq_link.wire import Kind

MAX_NODES = 500
_LINGER_MS = 300
_TAP_BLOCK_SAMPLES = 1 << 16
_TRANSFERS = (Kind.RECEIVE, Kind.SEND, Kind.CLOSE, Kind.ABORT, Kind.NOTES)
_NOW = int(zmq.DONTWAIT)

# A connection's identity, and the node's number there if the connection is shared.
Identity = tuple[bytes, int | None]


class Tap(NamedTuple):
    """Hands `write` all that reaches `node` from `start` to `stop`, or to the end of the run, in order."""

    node: str
    start: int
    stop: int
    write: Callable[[Samples], None]
    period: int = 0  # if set, the range comes again after this many samples, for ever


@dataclass(slots=True)
class _Peer:
    name: str
    identity: Identity
    idle_s: float = 0.0
    unreachable_ticks: int = 0


class Broker:
    """Listens at `address` from the moment it is made. A bad or busy address raises ValueError."""

    def __init__(
        self,
        network: Network,
        address: str,
        *,
        fingerprint: str,
        join_s: float,
        stall_s: float,
        on_wait: Callable[[str], None],
        on_start: Callable[[], None],
        on_note: Callable[[str, bytes], None],
        taps: Sequence[Tap] = (),
        flowgraphs: Sequence[Flowgraph] = (),
    ) -> None:
        outside = [flowgraph.name for flowgraph in flowgraphs]
        _check_names(network, outside, taps)
        self._names = [name for name in network.nodes if name not in outside]
        self._fingerprint, self._join_s, self._stall_s = fingerprint, join_s, stall_s
        self._announcer, self._on_start, self._on_note = Announcer(on_wait), on_start, on_note
        self._lockstep = LockStep(network, self._names, self._answer)
        self._taps = [(self._lockstep.follow(tap.node, tap.start, tap.stop), tap) for tap in taps]
        self._identities: dict[str, Identity] = {}  # of all who have joined
        self._peers: dict[Identity, _Peer] = {}  # those who have not left
        # Kept here, so that an interrupt loses no node's rows from the middle of its log.
        self._frames: list[bytes] = []
        self._unread: deque[tuple[Identity, bytes]] = deque()
        self._answers: list[tuple[int, bytes]] = []  # a bundle in the making
        self._answering = b""  # its connection
        self._started = False
        self._joining_s = 0.0
        with contextlib.ExitStack() as cleanup:
            context = cleanup.enter_context(sockets.new_context())
            self._socket = sockets.open_socket(context, zmq.ROUTER)
            self._socket.router_mandatory = True
            self._socket.linger = _LINGER_MS
            self._socket.backlog = MAX_NODES
            sockets.bind(self._socket, address, cleanup)
            self._transmitters = [
                TransmitterPort(graph, self._lockstep, context)
                for graph in flowgraphs
                if graph.kind == "transmitter"
            ]
            self._listeners = [
                ListenerPort(graph, self._lockstep, context, cleanup)
                for graph in flowgraphs
                if graph.kind == "listener"
            ]
            self._ports: list[TransmitterPort | ListenerPort] = [*self._transmitters, *self._listeners]
            self._poller = zmq.Poller()
            for socket in [self._socket, *(port.socket for port in self._ports)]:
                self._poller.register(socket, zmq.POLLIN)
            compile_kernels()
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def serve(self) -> None:
        """Return when every node has closed. Raise FrontEndError, naming the culprit, if the run fails."""
        try:
            self._run()
        except BaseException as error:
            self._stop_everyone(_explain(error))
            raise

    def _run(self) -> None:
        stopwatch, next_tick_s = Stopwatch(), 0.0
        while not self._started or self._peers or self._lockstep.has_followers_behind():
            if self._ports:
                self._take_from_any()
            else:
                self._take_from_node()
            if time.monotonic() >= next_tick_s:
                self._tick(stopwatch.lap_s())
                next_tick_s = time.monotonic() + sockets.TICK_S
            if self._started:
                self._advance()
            elif not self._absent():
                self._start()

    def _take_from_any(self) -> None:
        ready = dict(self._poller.poll(round(sockets.TICK_S * 1000)))
        for port in self._ports:
            if port.socket in ready:
                port.take_message()
        if self._socket in ready:
            self._take_from_node()

    def _take_from_node(self) -> None:
        for identity, message in self._receive():
            self._take(identity, message)

    def _receive(self) -> Iterator[tuple[Identity, bytes]]:
        """The messages that come next, if they do within a tick."""
        if not self._unread:
            try:
                connection, *frames = sockets.receive_frames(self._socket, self._frames)
                bundle = [(None, frames[0])] if len(frames) == 1 else wire.unpack_bundle(frames)
            except zmq.Again:
                return
            except wire.WireError:
                bundle = [(None, b"")]  # which is refused as foreign
            self._frames, self._unread = [], deque([((connection, member), each) for member, each in bundle])
        while self._unread:
            yield self._unread.popleft()

    def _take(self, identity: Identity, message: bytes) -> None:
        peer = self._peers.get(identity)
        if peer is None:
            self._admit(identity, message)
            return
        try:
            kind = wire.kind_of(message)
            if kind not in _TRANSFERS or not (self._started or kind is Kind.ABORT):
                raise wire.WireError(f"a {kind.name} message out of turn")
            transfer = wire.unpack_transfer(message)
        except wire.WireError as error:
            raise FrontEndError(f"{peer.name} sent {error}") from None
        peer.idle_s = 0.0
        for note in transfer.notes:
            self._on_note(peer.name, note)
        if kind is Kind.ABORT:
            self._dismiss(peer)
            raise FrontEndError(f"{peer.name} failed: {transfer.reason}")
        try:
            if kind is Kind.CLOSE:
                self._lockstep.air(peer.name, transfer.bursts)
                self._lockstep.silence(peer.name)
                self._lockstep.deafen(peer.name)
                self._dismiss(peer)
            elif kind is not Kind.NOTES:
                self._lockstep.submit(peer.name, transfer, listens=kind is Kind.RECEIVE)
        except ValueError as error:
            raise FrontEndError(f"{peer.name} broke the protocol: {error}") from None

    def _admit(self, identity: Identity, message: bytes) -> None:
        try:
            if wire.kind_of(message) is not Kind.HELLO:
                raise wire.WireError("a message from a node that has not joined")
            name, fingerprint = wire.unpack_hello(message)
            if name not in self._names:
                raise ValueError(f"{name!r}: the nodes of its scenario are {listed(self._names)}")
            if fingerprint != self._fingerprint:
                raise ValueError(f"{name}: {wire.what_differs(self._fingerprint, fingerprint)}")
            if name in self._identities:
                raise ValueError(f"{name}: a node of that name has already joined")
        except ValueError as error:
            self._post(identity, wire.pack_text(Kind.STOP, f"the emulator refused {error}"))
            return
        self._identities[name] = identity
        self._peers[identity] = _Peer(name, identity)
        self._post(identity, wire.pack_text(Kind.STATUS))

    def _absent(self) -> list[str]:
        nodes = [name for name in self._names if name not in self._identities]
        return nodes + [
            f"{port.name} (a flowgraph at {port.address})" for port in self._ports if not port.joined
        ]

    def _start(self) -> None:
        self._started = True
        self._on_start()
        for identity in self._peers:
            self._post(identity, wire.pack_text(Kind.START, str(self._stall_s)))

    def _advance(self) -> None:
        lockstep = self._lockstep
        for follower, tap in self._taps:
            while lockstep.is_due(follower) and len(block := lockstep.read(follower, _TAP_BLOCK_SAMPLES)):
                tap.write(block)
                if tap.period and follower.position == follower.stop:
                    follower.stop += tap.period
                    follower.position = follower.stop - (tap.stop - tap.start)
        for listener in self._listeners:
            listener.advance()
        lockstep.advance()
        for transmitter in self._transmitters:
            transmitter.advance()
        everyone_waits = lockstep.waiting_count == len(self._peers)
        if everyone_waits and not any(port.is_busy for port in self._ports) and not lockstep.unpause_one():
            for transmitter in self._transmitters:
                transmitter.unpause()
        self._send_answers()

    def _tick(self, lap_s: float) -> None:
        """Find who is late or gone, and tell every node, which also shows it that the broker lives."""
        for port in self._ports:
            try:
                port.check_alive()
            except FrontEndError:
                if self._peers or not self._started:  # else the run is complete, and no fault is left
                    raise
        awaited = self._check_stalls(lap_s) if self._started else self._check_joining(lap_s)
        status = wire.pack_text(Kind.STATUS, awaited)
        for peer in self._peers.values():
            peer.unreachable_ticks += not self._post(peer.identity, status)
        # Not at the first tick: its last message, with the reason, may be yet to be read.
        if lost := [peer.name for peer in self._peers.values() if peer.unreachable_ticks > 1]:
            raise FrontEndError(f"{listed(lost)} died or froze")

    def _check_joining(self, lap_s: float) -> str:
        self._joining_s += lap_s
        if not (absent := self._absent()):
            return ""
        if self._joining_s > self._join_s:
            raise FrontEndError(f"{listed(absent)} did not join within {self._join_s:g} s")
        awaited = f"{listed(absent)} to join"
        self._announcer.update(awaited if self._joining_s > SPEAK_AFTER_S else "")
        return awaited

    def _check_stalls(self, lap_s: float) -> str:
        busy: list[_Peer | TransmitterPort | ListenerPort] = [
            *(peer for peer in self._peers.values() if not self._lockstep.is_waiting(peer.name)),
            *(port for port in self._ports if port.is_busy),
        ]
        if stalled := [party.name for party in busy if party.idle_s > self._stall_s]:
            raise FrontEndError(f"{listed(stalled)} stalled: alive, but silent for over {self._stall_s:g} s")
        for party in busy:
            party.idle_s += lap_s
        awaited = listed([party.name for party in busy if party.idle_s > SPEAK_AFTER_S])
        self._announcer.update(awaited)
        return awaited

    def _answer(self, name: str, start: int, samples: Samples) -> None:
        connection, member = identity = self._identities[name]
        if member is None:
            self._post(identity, wire.pack_samples(start, samples))
            return
        if connection != self._answering:
            self._send_answers()
        self._answering = connection
        self._answers.append((member, wire.pack_samples(start, samples)))

    def _send_answers(self) -> None:
        if answers := self._answers:
            self._answers = []
            self._send([self._answering, *wire.pack_bundle(answers)])

    def _post(self, identity: Identity, message: bytes) -> bool:
        connection, member = identity
        return self._send(
            [connection, *([message] if member is None else wire.pack_bundle([(member, message)]))]
        )

    def _send(self, frames: list[bytes]) -> bool:
        """False if the peer is gone, or has long stopped reading."""
        try:
            sockets.send_frames(self._socket, frames, _NOW)
        except zmq.ZMQError as error:
            if error.errno not in (zmq.EHOSTUNREACH, zmq.EAGAIN):
                raise
            return False
        return True

    def _dismiss(self, peer: _Peer) -> None:
        del self._peers[peer.identity]
        self._post(peer.identity, wire.pack_text(Kind.CLOSED))

    def _stop_everyone(self, reason: str) -> None:
        """Say why the run has ended, and wait a moment for the last notes of those who can send them."""
        # This completes a message that an interrupt cut after its address. Otherwise ZMQ drops it.
        self._socket.send(wire.pack_text(Kind.STATUS))
        stop = wire.pack_text(Kind.STOP, reason)
        self._peers = {identity: peer for identity, peer in self._peers.items() if self._post(identity, stop)}
        deadline_s = time.monotonic() + sockets.LAST_NOTES_S
        while (self._peers or self._socket.poll(0)) and time.monotonic() < deadline_s:
            with contextlib.suppress(wire.WireError):
                for identity, message in self._receive():
                    if identity in self._peers:
                        self._take_last_notes(self._peers[identity], message)
                    else:
                        self._post(identity, stop)

    def _take_last_notes(self, peer: _Peer, message: bytes) -> None:
        kind = wire.kind_of(message)
        if kind in (Kind.CLOSE, Kind.ABORT):
            self._dismiss(peer)
        if kind in _TRANSFERS:
            # The recorder may be the very thing that failed, and the first error is the one to report.
            with contextlib.suppress(Exception):
                for note in wire.unpack_transfer(message).notes:
                    self._on_note(peer.name, note)


def _check_names(network: Network, flowgraphs: Sequence[str], taps: Sequence[Tap]) -> None:
    if len(network.nodes) > MAX_NODES:
        raise ValueError(f"the emulator takes up to {MAX_NODES} nodes, not {len(network.nodes)}")
    if unknown := [name for name in [*flowgraphs, *(tap.node for tap in taps)] if name not in network.nodes]:
        raise ValueError(f"no node is named {unknown[0]!r}: there are {listed(list(network.nodes))}")
    if repeated := [name for name in flowgraphs if flowgraphs.count(name) > 1]:
        raise ValueError(f"two flowgraphs are named {repeated[0]!r}")
    if any(tap.start < 0 for tap in taps):
        raise ValueError("a tap cannot start before sample 0")


def _explain(error: BaseException) -> str:
    if isinstance(error, FrontEndError):
        return str(error)
    if isinstance(error, Exception):
        return f"the emulator failed: {str(error) or type(error).__name__}"
    return "the emulator was interrupted"
