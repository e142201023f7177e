"""What a result says about its data."""

from dataclasses import dataclass

WARNING_KINDS = ("reversed_item", "unrelated_item")


@dataclass(frozen=True)
class Note:
    """Something that was found in awkward data, and what was done about it."""

    kind: str
    names: list[str]  # the items or persons concerned
    message: str

    @property
    def is_warning(self) -> bool:
        """Whether it puts the whole result in doubt, and so belongs above it."""
        return self.kind in WARNING_KINDS
