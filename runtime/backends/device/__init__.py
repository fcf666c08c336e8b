"""Backends that run on a GPU."""
