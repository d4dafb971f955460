#!/bin/sh
# Usage: gate KIND SOURCE OUTPUT LIBRARY [COMMAND...]
# It has the same path in every build of a folder, so a new Python does not change any command.
[ -n "$_KERNSHARD_GATE" ] && exec "$_KERNSHARD_PYTHON" -I -S "$_KERNSHARD_CLIENT" "$@"
shift 4
exec "$@"
