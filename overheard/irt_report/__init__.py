"""The page of an IRT fit."""
