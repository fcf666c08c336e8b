"""A model on disk: its settings, its manifest and its graphs."""
