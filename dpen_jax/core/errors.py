"""The error that commands show without a traceback."""


class UserError(Exception):
    """A mistake the user can fix. The message names the file, row or flag, and the remedy."""


def missing_extra(feature: str, extra: str) -> UserError:
    return UserError(f'{feature} needs the "{extra}" extra. In the project folder, run: pip install ".[{extra}]"')
