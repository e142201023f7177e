"""What every HTML page and figure is made with."""
