"""A node's connection to the broker, which several nodes in one thread may share.

They take turns: each runs until it waits, and then all their messages go in one bundle. Threads would hand
Python's lock to each other at every call of a kernel, and wake the broker for each message.
"""

import contextlib
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import zmq
from greenlet import getcurrent, greenlet

from sim_backend.zmq_link import sockets, wire


class Connection:
    def __init__(self, address: str, cleanup: contextlib.ExitStack) -> None:
        self.socket = sockets.open_socket(cleanup.enter_context(sockets.new_context()), zmq.DEALER)
        self.socket.rcvhwm = 0  # the broker's signs of life pile up while this node is busy
        self._monitor = self.socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        sockets.connect(self.socket, address)

    def send(self, *frames: bytes) -> None:
        try:  # noqa: SIM105 (`suppress` is slower)
            sockets.send_frames(self.socket, frames)
        except zmq.Again:
            pass  # the connection is lost, as the wait for a reply will report

    def receive(self) -> bytes:
        """Raises zmq.Again if nothing comes within a tick."""
        return self.socket.recv()

    def is_lost(self) -> bool:
        return bool(self._monitor.poll(0)) and not self.socket.poll(0)


class _Hosted(greenlet):
    """A node that takes turns, and its share of the connection."""

    def __init__(self, node: Callable[[], None], connection: Connection) -> None:
        super().__init__(node)
        self.outbox: list[bytes] = []
        self.inbox: deque[bytes] = deque()
        self.send, self.is_lost = self.outbox.append, connection.is_lost

    def receive(self) -> bytes:
        if not self.inbox and self.parent is not None:
            self.parent.switch()
        if not self.inbox:
            raise zmq.Again
        return self.inbox.popleft()


def connect(address: str, cleanup: contextlib.ExitStack) -> Connection | _Hosted:
    return node if isinstance(node := getcurrent(), _Hosted) else Connection(address, cleanup)


def take_turns(nodes: Sequence[Callable[[], None]], address: str) -> None:
    """Each node opens one front end to `address`. The first failure is raised once all have ended."""
    with contextlib.ExitStack() as cleanup:
        connection = Connection(address, cleanup)
        hosted, errors = [_Hosted(node, connection) for node in nodes], list[Exception]()

        def play(turns: Sequence[Callable[[], object]]) -> None:
            while True:
                for turn in turns:
                    try:
                        turn()
                    except Exception as error:
                        errors.append(error)
                _send_bundle(connection, hosted)
                if not any(hosted):  # a greenlet is true while it is under way
                    return
                turns = [node.switch for node in _receive_bundle(connection, hosted) if node]

        try:
            play([node.switch for node in hosted])
        except KeyboardInterrupt:
            play([partial(node.throw, KeyboardInterrupt) for node in hosted if node])
            raise
    if errors:
        raise errors[0]


def _send_bundle(connection: Connection, hosted: Sequence[_Hosted]) -> None:
    bundle = [(member, message) for member, node in enumerate(hosted) for message in node.outbox]
    for node in hosted:
        node.outbox.clear()
    if bundle:
        connection.send(*wire.pack_bundle(bundle))


def _receive_bundle(connection: Connection, hosted: Sequence[_Hosted]) -> Sequence[_Hosted]:
    """Those whose turn it is: all, if nothing came."""
    try:
        bundle = wire.unpack_bundle(sockets.receive_frames(connection.socket, []))
    except (zmq.Again, wire.WireError):  # an interrupt at either end may have cut one short
        return hosted
    for member, message in bundle:
        hosted[member].inbox.append(message)
    return [node for node in hosted if node.inbox]
