"""Decisions drawn on pictures and video."""
