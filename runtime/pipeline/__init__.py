"""From frames to decisions and events."""
