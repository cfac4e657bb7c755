"""Adapters for voice-agent frameworks. Each needs the extra of its name."""

from importlib.util import find_spec


def require(package: str, extra: str) -> None:
    """Says in one line how to install an adapter's package, if it is missing."""
    try:
        if find_spec(package):
            return
    except ModuleNotFoundError:  # its parent is missing too
        pass
    raise ModuleNotFoundError(f"streamseg.integrations.{extra} needs: pip install 'streamseg[{extra}]'", name=package)
