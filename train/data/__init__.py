"""Labelled clips: the layouts that they come in, and the people in them."""
