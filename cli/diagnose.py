"""`groupact doctor`."""


def doctor() -> None:
    """Show what this machine can run, and how to get what it lacks."""
    from ..runtime.doctor import examine

    for subject, found, remedy, cause in examine():
        lack = f"not working: {cause}" if cause else "missing."
        advice = f" To get it: {remedy}" if remedy else ""
        print(f"{subject:15}{found or lack.rstrip('.') + '.' + advice}")
