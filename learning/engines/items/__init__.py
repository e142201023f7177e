"""Test items for engines: hidden links, their answer keys, and the two banks."""
