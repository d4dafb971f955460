"""Runs any command with its compiles under the gate: `kernshard run`."""
