"""Every scenario key, with its default and its range."""

import hashlib
import importlib.metadata
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError, field_serializer, field_validator

from learning.access.baselines import Probability
from learning.access.model import AccessModel
from mac.frames import MAX_PAIRS
from mac.logs import ROLES, Role, node_name
from mac.observation import FeedbackSystem
from mac.slot_plan import Setting
from overheard.errors import InputError
from overheard.inputs.names import label
from overheard.scenario.backends import CAPABILITIES, BackendName, Capabilities
from overheard.scenario.engine import EngineSettings
from overheard.scenario.hardware import HardwareSettings
from overheard.scenario.keys import explain, flatten, matching
from overheard.scenario.pu import GuardSettings, PuSettings
from radio.modem.layout import MAX_PAYLOAD_BYTES, ORDERS
from radio.units import MAX_POWER_DBM
from sim_backend.network import Interferer, Link, Node, Settings
from sim_backend.zmq_link.flowgraph import Flowgraph

MAX_SLOTS = 1_000_000_000
DEFAULT_AGENT = "belief"
PLUGIN_KEYS = ("agent.name", "agents.*.name", "engine.name", "pu.mac")
INPUT_KEYS = ("pu.trace", "pu.schedule", "agent.checkpoint", "agents.*.checkpoint")
PATH_KEYS = (*PLUGIN_KEYS, *INPUT_KEYS, "hardware.bench")
_MAX_TERM_CHARACTERS = 80

PowerDbm = Annotated[float, Field(ge=-40, le=MAX_POWER_DBM)]
PairCount = Annotated[int, Field(ge=1, le=MAX_PAIRS)]
LinkOverrides = dict[str, dict[str, Link]]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


class RunSettings(Settings):
    backend: BackendName = "zmq"
    slots: int = Field(2000, ge=1, le=MAX_SLOTS)
    seed: int = Field(0, ge=0, lt=1 << 63)
    warmup_slots: int = Field(0, ge=0)


class MacSettings(Settings):
    feedback: FeedbackSystem = "arq"
    data_s: float = Field(0.002, gt=0, le=0.25)
    turnaround_s: float = Field(0.0, ge=0, le=0.25)


class ChannelSettings(Settings):
    p_stay_good: Probability = 1.0
    p_stay_bad: Probability = 0.0
    feedback_loss: Probability = 0.0
    ack_loss: Probability = 0.0
    pu_error_rate: Probability = 0.0
    preset: Literal["ideal", "pluto"] = "ideal"
    model: Literal["physical", "collision"] = "physical"


class SensingSettings(Settings):
    enabled: bool = False
    p_detect: Probability = 0.9
    p_false_alarm: Probability = 0.1


class AgentSettings(Settings):
    """Any further keys are the agent's own options, which its class checks."""

    model_config = ConfigDict(extra="allow")

    name: str = DEFAULT_AGENT
    access: tuple[Probability, Probability, Probability] | None = None
    reward_weight: float | None = Field(None, gt=0)
    preset: Literal["default", "paper"] = "default"
    checkpoint: str | None = None


class SuSettings(Settings):
    power_dbm: PowerDbm = 17.0
    modulation_order: int = 4
    frame_bytes: int = Field(100, ge=1, le=MAX_PAYLOAD_BYTES)
    report_power_dbm: PowerDbm = MAX_POWER_DBM
    count: PairCount = 1
    sharing: Literal["turns", "contend"] = "turns"

    @field_validator("modulation_order")
    @classmethod
    def _is_an_order(cls, order: int) -> int:
        if order not in ORDERS:
            nearest = min(ORDERS, key=lambda valid: abs(valid - order))
            raise ValueError(f"it must be one of {', '.join(map(str, ORDERS))}; the nearest is {nearest}")
        return order

    @property
    def setting(self) -> Setting:
        return Setting(self.power_dbm, self.modulation_order, self.frame_bytes)


class EmulatorSettings(Settings):
    join_s: float = Field(300.0, ge=1, le=86_400)
    stall_s: float = Field(60.0, ge=1, le=86_400)


class RecordSettings(Settings):
    iq: tuple[str, ...] = ()  # nodes at which all of the run's IQ is saved


class PuChange(Settings):
    arrival_rate: Probability | None = None


class Change(Settings):
    """Keys that take new values from a slot on."""

    slot: int = Field(ge=0, le=MAX_SLOTS)
    pu: PuChange = PuChange()
    link: Link = Link()
    links: LinkOverrides = Field(default_factory=dict)
    interferers: tuple[Interferer, ...] | None = Field(None, max_length=32)


class Scenario(Settings):
    run: RunSettings = RunSettings()
    pu: PuSettings = PuSettings()
    mac: MacSettings = MacSettings()
    channel: ChannelSettings = ChannelSettings()
    sensing: SensingSettings = SensingSettings()
    agent: AgentSettings = AgentSettings()
    agents: dict[str, AgentSettings] = Field(default_factory=dict)  # of single SUs, by their su-tx
    engine: EngineSettings = EngineSettings()
    guard: GuardSettings = GuardSettings()
    su: SuSettings = SuSettings()
    emulator: EmulatorSettings = EmulatorSettings()
    hardware: HardwareSettings = HardwareSettings()
    record: RecordSettings = RecordSettings()
    link: Link = Link()
    links: LinkOverrides = Field(default_factory=dict)
    nodes: dict[str, Node] = Field(default_factory=dict)
    interferers: tuple[Interferer, ...] = Field((), max_length=32)
    flowgraphs: tuple[Flowgraph, ...] = Field((), max_length=16)
    changes: tuple[Change, ...] = Field((), max_length=1000)

    @field_serializer("agents", "link", "links", "nodes", "changes", mode="plain")
    def _only_what_was_set(self, value: Any) -> Any:
        """These lie over presets and earlier values, so a default written out would become an override."""
        if isinstance(value, Settings):
            return value.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        if isinstance(value, dict):
            return {key: self._only_what_was_set(item) for key, item in value.items()}
        return [self._only_what_was_set(item) for item in value]

    @property
    def backend(self) -> Capabilities:
        return CAPABILITIES[self.run.backend]

    def as_tables(self) -> dict[str, Any]:
        """Plain data that reads back as this scenario."""
        tables = self.model_dump(mode="json", exclude_none=True)
        tables["link"] = {"path_loss_db": self.link.path_loss_db} | tables["link"]
        return {name: table for name, table in tables.items() if table}

    def replacing(self, table: str, **values: Any) -> "Scenario":
        """A copy with other values in one table, unchecked."""
        return self.model_copy(update={table: getattr(self, table).model_copy(update=values)})

    def fingerprint(self) -> str:
        return _digest(json.dumps(self.as_tables(), sort_keys=True).encode())

    def terms(self) -> str:
        """What a run's processes must agree on, a `key=value` a line. Each host may keep files anywhere."""
        values = flatten(self.as_tables()) | {"the version": importlib.metadata.version("overheard")}
        if self.pu.traffic == "trace" and self.pu.trace is not None:
            with Path(self.pu.trace).open("rb") as file:
                values["the trace's hash"] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        lines, paths = [], matching(values, PATH_KEYS)
        for key, value in sorted(values.items()):
            text = json.dumps(Path(value).name if key in paths else value, sort_keys=True)
            is_long = len(text) > _MAX_TERM_CHARACTERS
            lines.append(f"{key}=hashed as {_digest(text.encode())}" if is_long else f"{key}={text}")
        return "\n".join(lines)

    def role_nodes(self) -> dict[str, tuple[Role, int]]:
        """Each node's name, with its role and index."""
        return {
            node_name(role, index): (role, index)
            for role in ROLES
            for index in range(self.pu.count if role.startswith("pu") else self.su.count)
        }

    def for_su(self, index: int) -> "Scenario":
        """With that SU's agent as `agent`. Its own table lies over `[agent]`, unless it names an agent."""
        if not self.agents:
            return self
        agent, own = self.agent, self.agents.get(node_name("su-tx", index))
        if own is not None:
            keys = own.model_dump(exclude_unset=True, exclude_none=True)
            if "name" in keys:  # a run directory has a checkpoint for each SU
                is_for_all = agent.checkpoint is not None and Path(agent.checkpoint).is_dir()
                agent = AgentSettings(checkpoint=agent.checkpoint if is_for_all else None)
            agent = agent.model_copy(update=keys)
        return self.model_copy(update={"agent": agent, "agents": {}})

    def agent_key(self, index: int, key: str) -> str:
        """The dotted key by which that SU's agent has `key`, or would have."""
        own = self.agents.get(node := node_name("su-tx", index))
        is_own = own is not None and {key, "name"} & own.model_fields_set
        return f"agents.{node}.{key}" if is_own else f"agent.{key}"

    def agent_labels(self) -> list[str]:
        """One for each SU."""
        return [label(self.for_su(su).agent.name) for su in range(self.su.count)]

    def agent_label(self) -> str:
        labels = self.agent_labels()
        return labels[0] if len(set(labels)) == 1 else " + ".join(labels)

    def agent_summary(self) -> dict[str, Any]:
        """What a run's summary says of its agents."""
        return {"agent": self.agent_label()} | ({"agents": self.agent_labels()} if self.agents else {})

    def node_names(self) -> list[str]:
        return [*self.role_nodes(), *(flowgraph.name for flowgraph in self.flowgraphs)]

    def timeline(self) -> list[Change]:
        """The starting links and interferers as a change, then each change in the order of its slot."""
        start = Change(slot=0, link=self.link, links=self.links, interferers=self.interferers)
        return [start, *sorted(self.changes, key=lambda change: change.slot)]

    def access_model(self) -> AccessModel:
        """The paper's model with this scenario's starting parameters."""
        return AccessModel(
            self.pu.arrival_rate,
            self.mac.feedback,
            self.channel.p_stay_good,
            self.channel.p_stay_bad,
            self.sensing.enabled,
            self.sensing.p_detect,
            self.sensing.p_false_alarm,
        )


def validate_tables(tables: Mapping[str, Any]) -> Scenario:
    """Checks each key by itself, and opens no other file."""
    try:
        return Scenario.model_validate(tables)
    except ValidationError as error:
        raise InputError(explain(error, Scenario)) from None
