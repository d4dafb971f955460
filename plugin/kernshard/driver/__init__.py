"""Runs one compile. A shard's launcher imports this, so it needs only the standard library."""
