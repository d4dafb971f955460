"""Admits the steps of a build against the cores and the memory, and records them."""
