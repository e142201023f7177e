"""Several nodes in one thread. Each runs until it waits for the broker, and then another has its turn.

Threads would do, but would hand Python's lock to each other at every call of a kernel.
"""

from collections.abc import Callable, Sequence
from functools import partial

import zmq
from greenlet import getcurrent, greenlet

from sim_backend.zmq_link.sockets import TICK_S

_NOW, _READABLE = int(zmq.DONTWAIT), int(zmq.POLLIN)


class _Node(greenlet):
    """Its parent is the loop in `take_turns`."""


def receive(socket: zmq.Socket) -> bytes:
    """The next message. Raises zmq.Again if there is none within about a tick."""
    if not isinstance(node := getcurrent(), _Node):
        return socket.recv()
    node.parent.switch(socket)
    return socket.recv(_NOW)


def take_turns(nodes: Sequence[Callable[[], None]]) -> None:
    """Returns when all have. Then raises the first one's failure, of which the broker tells the others."""
    if len(nodes) == 1:
        nodes[0]()
        return
    hosted, errors = [_Node(node) for node in nodes], []
    waiting: dict[zmq.Socket, _Node] = {}

    def resume(node: _Node, step: Callable[[], zmq.Socket]) -> None:
        try:
            socket = step()
            if not node.dead:
                waiting[socket] = node
        except Exception as error:
            errors.append(error)

    def finish() -> None:
        while waiting:
            ready = zmq.zmq_poll([(socket, _READABLE) for socket in waiting], round(TICK_S * 1000))
            for socket in [socket for socket, _ in ready] or list(waiting):
                node = waiting.pop(socket)
                resume(node, node.switch)

    try:
        for node in hosted:
            resume(node, node.switch)
        finish()
    except KeyboardInterrupt:
        waiting.clear()
        for node in filter(None, hosted):  # those that are under way
            resume(node, partial(node.throw, KeyboardInterrupt))
        finish()
        raise
    if errors:
        raise errors[0]
