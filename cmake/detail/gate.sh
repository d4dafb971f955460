#!/bin/sh
# Usage: gate KIND SOURCE OUTPUT LIBRARY [COMMAND...]
# It has the same path in every build of a folder, so a new Python does not change any command.
[ -n "$_KERNSHARD_GATE" ] && exec "$_KERNSHARD_PYTHON" -I -S "$_KERNSHARD_CLIENT" "$@"
[ "$1" != custom ] && [ -x "$0.own" ] && exec "$0.own" "$@"
shift 4
exec "$@"
