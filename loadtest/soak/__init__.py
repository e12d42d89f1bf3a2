"""Soaks a daemon in a mixed load, and checks every answer. scripts/soak runs it."""
