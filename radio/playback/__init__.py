"""The modem on recordings: finds how they are stored and where the bursts lie, and decodes them."""
