"""From a plan to the files of one library: shards, dispatch, headers and CMake."""

from kernshard.shards.codegen.files import synchronize
from kernshard.shards.codegen.library import Library, generate

__all__ = ["Library", "generate", "synchronize"]
