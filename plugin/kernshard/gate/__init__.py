"""Admits the commands of a build against the cores and the memory, and records them."""
