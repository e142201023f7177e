"""Where a node's slots lie in its own count of samples, and which of them are valid."""
