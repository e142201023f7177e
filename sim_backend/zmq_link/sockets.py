"""ZMQ sockets that notice a dead or frozen peer, and that bind without taking what is someone else's."""

import contextlib
import errno
import os
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

import zmq

from sim_backend.zmq_link.address import KeyedAddress, checked_address
from sim_backend.zmq_link.keys import secure_client, secure_server
from sim_backend.zmq_link.wire import MAX_MESSAGE_BYTES

TICK_S = 0.1
# libzmq's own thread answers heartbeats, so a process that is busy, even with the GIL held, stays alive.
FROZEN_AFTER_S = 5.0
LAST_NOTES_S = 1.5  # how long the broker of a failed run waits for them
_HEARTBEAT_MS = 250
_RECONNECT_MS = 25
# Plain numbers, because pyzmq's enums cost a microsecond for each use.
_MORE, _HAS_MORE = int(zmq.SNDMORE), int(zmq.RCVMORE)
_WHY_NOT_BOUND = {errno.EADDRINUSE: "it is in use"} | dict.fromkeys(
    (errno.ENODEV, errno.EADDRNOTAVAIL), "write one of this machine's IP addresses, or 0.0.0.0 for all"
)


@contextlib.contextmanager
def new_context() -> Iterator[zmq.Context]:
    context = zmq.Context()
    try:
        yield context
    finally:
        context.destroy()


def open_socket(context: zmq.Context, kind: int) -> zmq.Socket:
    """A socket whose `recv` gives up after one tick."""
    opened = context.socket(kind)
    opened.linger = 0
    opened.rcvtimeo = opened.sndtimeo = round(TICK_S * 1000)
    opened.heartbeat_ivl = _HEARTBEAT_MS
    opened.heartbeat_timeout = opened.handshake_ivl = round(FROZEN_AFTER_S * 1000)
    opened.reconnect_ivl = _RECONNECT_MS
    # A message somewhat too large is read, so that it can be refused with its cause. Beyond, ZMQ hangs up.
    opened.maxmsgsize = 4 * MAX_MESSAGE_BYTES
    return opened


def send_frames(sender: zmq.Socket, frames: Sequence[bytes], flags: int = 0) -> None:
    # A second copy of a long burst makes malloc shrink and regrow the heap for every message.
    for frame in frames[:-1]:
        sender.send(frame, flags | _MORE, copy=len(frame) < zmq.COPY_THRESHOLD)
    sender.send(frames[-1], flags, copy=len(frames[-1]) < zmq.COPY_THRESHOLD)


def receive_frames(receiver: zmq.Socket, frames: list[bytes]) -> list[bytes]:
    """Completes the message in `frames`, which an interrupt may have left begun."""
    while not frames or receiver.get(_HAS_MORE):
        frames.append(receiver.recv())
    return frames


def events(monitor: zmq.Socket) -> Iterator[tuple[int, int]]:
    """Each event that a monitor socket holds now, with its file descriptor."""
    from zmq.utils.monitor import recv_monitor_message  # which loads asyncio

    while monitor.poll(0):
        event = recv_monitor_message(monitor)
        yield event["event"], int(event["value"])


def why_unanswered(address: str) -> str:
    """Of a server that hung up before its first word. Keys are for TCP, so only there may they be why."""
    if address.startswith("ipc://") and not isinstance(address, KeyedAddress):
        return "has died or frozen"
    return "hung up without a word: it has died or frozen, or its --keys are not this node's"


def connect(client: zmq.Socket, address: str) -> None:
    if isinstance(address, KeyedAddress):
        secure_client(client, address.keys)
    address = checked_address(address)
    client.ipv6 = address.startswith("tcp://[")
    try:
        client.connect(address)
    except zmq.ZMQError as error:
        raise ValueError(f"cannot connect to {address}: {error.strerror}") from None


def bind(server: zmq.Socket, address: str, cleanup: contextlib.ExitStack) -> None:
    """Raises ValueError if the address is bad or taken. `cleanup` gets the removal of the socket's file."""
    if isinstance(address, KeyedAddress):
        secure_server(server, address.keys, cleanup)
    address = checked_address(address)
    server.ipv6 = address.startswith("tcp://[")
    try:
        if address.startswith("ipc://") and not address.startswith("ipc://@"):
            # Left to itself, libzmq deletes whatever has the path, be it a live socket or a user's file.
            path = Path(address.removeprefix("ipc://"))
            server.setsockopt(zmq.USE_FD, _listen_at(path))
            cleanup.callback(path.absolute().unlink, missing_ok=True)
        server.bind(address)
    except (OSError, zmq.ZMQError) as error:
        number = error.errno or errno.EINVAL
        cause = _WHY_NOT_BOUND.get(number, os.strerror(number))
        raise ValueError(f"cannot listen at {address}: {cause}") from None


def _listen_at(path: Path) -> int:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as caller:
            caller.setblocking(False)
            if caller.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()
    elif path.exists():
        raise OSError(errno.EEXIST, "")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        path.chmod(0o600)
        listener.listen(socket.SOMAXCONN)
        listener.setblocking(False)
        return listener.detach()
