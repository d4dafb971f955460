"""What is done around a shard's compile, so that cutting a program up keeps its meaning."""
