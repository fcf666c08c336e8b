"""`groupact doctor`."""


def doctor() -> None:
    """Show what this box can run, and how to get what it lacks."""
    from ..runtime.doctor import examine

    for subject, found, remedy in examine():
        print(f"{subject:15}{found or 'missing. To get it: ' + remedy}")
