"""Builds that pip starts, through scikit-build-core."""
