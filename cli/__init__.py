"""The `groupact` command: arguments in, text out."""
