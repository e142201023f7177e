"""Whether real radios may transmit. It lives in the environment, so no file can say so."""

import os

VARIABLE = "OVERHEARD_ARM"


def arm() -> None:
    """For this process and those that it starts."""
    os.environ[VARIABLE] = "1"


def is_armed() -> bool:
    return os.environ.get(VARIABLE) == "1"
