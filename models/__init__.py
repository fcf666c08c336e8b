"""Torch modules: backbones, RoIAlign, the part graphs, and their inference forms."""
