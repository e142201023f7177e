"""How complex samples are stored, under SigMF's names, and their conversion to complex64."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radio.frontend import Samples


@dataclass(frozen=True)
class Datatype:
    """Interleaved I and Q. `kind` is f, i or u, and `bits` counts one of the two."""

    kind: str
    bits: int
    is_big_endian: bool = False

    def __str__(self) -> str:
        order = "" if self.bits == 8 else "_be" if self.is_big_endian else "_le"
        return f"c{self.kind}{self.bits}{order}"

    @property
    def sample_bytes(self) -> int:
        return self.bits // 4

    @property
    def step(self) -> float:
        """Between neighbouring values, at full scale 1. It is 0 for floats."""
        return 0.0 if self.kind == "f" else 2.0 ** (1 - self.bits)

    def to_samples(self, stored: NDArray[np.uint8]) -> Samples:
        """Integers are scaled as the sigmf library scales them: unsigned ones lose half their range first."""
        order = ">" if self.is_big_endian else "<"
        parts: NDArray[Any]
        if self.bits == 24:  # numpy has no such type, so each becomes the top of 32 bits
            padded = np.zeros((len(stored) // 3, 4), np.uint8)
            padded[:, 1:] = stored.reshape(-1, 3)[:, :: -1 if self.is_big_endian else 1]
            parts = padded.view("<i4").ravel() >> 8
        else:
            parts = stored.view(f"{order}{self.kind}{self.bits // 8}")
        if self.kind == "u":
            parts = (parts ^ (1 << self.bits - 1)).view(f"i{self.bits // 8}")
        with np.errstate(over="ignore", invalid="ignore"):
            parts = parts.astype(np.float32, copy=False)
        if self.step:
            parts *= self.step
        return parts.view(np.complex64)


# 24 bits are not in SigMF, but WAV has them.
_WIDE = (("f", 32), ("i", 16), ("f", 64), ("i", 32), ("i", 24), ("u", 16), ("u", 32))
DATATYPES = (
    Datatype("i", 8),
    Datatype("u", 8),
    *(Datatype(kind, bits, is_big_endian) for is_big_endian in (False, True) for kind, bits in _WIDE),
)
_OTHER_NAMES = {  # those of SoapySDR, UHD, GNU Radio, numpy and Universal Radio Hacker
    "cf32": ("fc32", "cfile", "complex", "complex64"),
    "cf64": ("fc64", "complex128"),
    "ci32": ("cs32", "sc32"),
    "ci16": ("cs16", "sc16", "c16", "complex32s"),
    "ci8": ("cs8", "sc8", "c8", "complex16s"),
    "cu8": ("complex16u",),
}
_BY_NAME = {
    name + ending: datatype
    for datatype in DATATYPES
    for stem in [str(datatype).partition("_")[0]]
    for name in (stem, *_OTHER_NAMES.get(stem, ()))
    for ending in (
        ("", "_le", "_be") if datatype.bits == 8 else ("_be",) if datatype.is_big_endian else ("", "_le")
    )
}


def datatype_named(name: str) -> Datatype | None:
    """With no byte order it is little-endian."""
    return _BY_NAME.get(name.lower())


def parse_datatype(name: object) -> Datatype:
    """Raises ValueError with what is wrong, worded to follow the name of a field or option."""
    if isinstance(name, str):
        if datatype := datatype_named(name):
            return datatype
        if name.startswith("r") and datatype_named("c" + name[1:]):
            raise ValueError(f"is {name}, which is real-valued; complex samples (I and Q) are needed")
    raise ValueError(f"must be a complex SigMF type such as cf32_le, ci16_le, ci8 or cu8, but is {name!r}")
