"""What each back end can realise. `running.backends` opens them."""

from typing import Literal, NamedTuple

BackendName = Literal["slot", "zmq", "hardware"]


class Capabilities(NamedTuple):
    has_samples: bool  # its nodes are processes that exchange IQ; otherwise one loop steps them all
    has_broker: bool = False  # the samples go through the emulator, in messages
    has_radios: bool = False  # they go through the devices of a bench, real or virtual


CAPABILITIES: dict[BackendName, Capabilities] = {
    "slot": Capabilities(has_samples=False),
    "zmq": Capabilities(has_samples=True, has_broker=True),
    "hardware": Capabilities(has_samples=True, has_radios=True),
}
