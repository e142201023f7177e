"""Bench and band profiles for real radios."""

import pkgutil

# A user's plain folder of this name would otherwise be hidden by this package.
__path__ = pkgutil.extend_path(__path__, __name__)
