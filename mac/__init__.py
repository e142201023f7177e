"""The slot, its frames and the four roles, as state machines with no I/O."""

import pkgutil

# A user's plain folder of this name would otherwise be hidden by this package.
__path__ = pkgutil.extend_path(__path__, __name__)
