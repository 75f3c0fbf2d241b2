"""Tells `torture` how errors were handled. src/cli/commands/torture/handlers.c reads it."""
