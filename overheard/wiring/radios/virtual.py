"""The virtual radios of a rig, with the scenario's links between them."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from overheard.scenario.model import Scenario
from overheard.wiring import network
from overheard.wiring.blame import blaming
from overheard.wiring.radios.rig import Rig
from sim_backend.network import Epoch, Link, Network, Node
from sim_backend.presets import pluto_node
from sim_backend.virtual.air import Air
from sim_backend.virtual.bench import VirtualBench
from sim_backend.virtual.transceiver import Nominal


class Served(NamedTuple):
    """A rig's virtual radios, or None if its radios are real."""

    virtual: VirtualBench | None

    def address(self, radio: str) -> str | None:
        return None if self.virtual is None else self.virtual.addresses[radio]

    def release(self) -> None:
        """Ends every wait for samples. The radios can still be muted."""
        if self.virtual is not None:
            self.virtual.air.close()

    def check(self) -> None:
        """Raises what went wrong in the virtual air, for which a node would blame its radio."""
        if self.virtual is not None and self.virtual.air.bug is not None:
            with blaming():
                raise self.virtual.air.bug


@contextmanager
def radios_served(scenario: Scenario, rig: Rig, first_slot: int = 0) -> Iterator[Served]:
    with nullcontext() if rig.virtual is None else _virtual_bench(scenario, rig, first_slot) as virtual:
        served = Served(virtual)
        try:
            yield served
        finally:
            served.check()


def _virtual_bench(scenario: Scenario, rig: Rig, first_slot: int) -> VirtualBench:
    bench, settings = rig.bench, rig.virtual
    assert settings is not None
    plan = network.slot_plan(scenario)
    nodes = {name: _flaws(scenario, rig, name) for name in rig.roles}
    own_links = {(name, name): Link(path_loss_db=settings.self_loss_db) for name in nodes}
    if rig.has_scenario_links:
        epochs = tuple(
            _between_radios(epoch, rig, own_links) for epoch in network.network(scenario, plan).epochs
        )
    else:
        epochs = (Epoch(0, {(source, sink): Link() for source in nodes for sink in nodes} | own_links),)
    air = Air(
        Network(scenario.run.seed, nodes, epochs),
        plan,
        rig.radio_of("pu-rx"),
        rig.on_wall_clock,
        settings.lo_leakage_dbfs,
        first_slot,
    )
    radios = {
        name: (
            bench.kind_of(radio).driver,
            Nominal(bench.frequency_hz, bench.max_power_of(radio), bench.rx_gain_of(radio)),
        )
        for name, radio in bench.radios.items()
        if name in nodes
    }
    return VirtualBench(air, settings, radios, rig.block_samples)


def _flaws(scenario: Scenario, rig: Rig, radio: str) -> Node:
    """A Pluto's, under what the scenario says of the radio's first role. The device has the converter."""
    assert rig.virtual is not None
    flaws = pluto_node(scenario.run.seed, radio)
    given = scenario.nodes.get(rig.roles[radio][0], Node()).model_dump(exclude_unset=True)
    ppm = rig.virtual.crystal_ppm.get(radio, given.get("clock_offset_ppm", flaws.clock_offset_ppm))
    crystal = {"clock_offset_ppm": ppm, "carrier_offset_hz": ppm * 1e-6 * rig.bench.frequency_hz}
    return flaws.model_copy(update=crystal | {"converter_bits": None} | given)


def _between_radios(epoch: Epoch, rig: Rig, own_links: dict[tuple[str, str], Link]) -> Epoch:
    links = {(rig.radio_of(source), rig.radio_of(sink)): link for (source, sink), link in epoch.links.items()}
    interferers = tuple(
        each.model_copy(update={"at": tuple(map(rig.radio_of, each.at))}) for each in epoch.interferers
    )
    return Epoch(epoch.first_sample, links | own_links, interferers)
