"""What runs around a compile. It starts once a file, so it imports only the standard library."""
