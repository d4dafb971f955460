"""From a spec to the files that get compiled: targets, the plan and generated code."""
