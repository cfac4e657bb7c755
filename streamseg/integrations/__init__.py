"""Adapters for voice-agent frameworks. Each needs the extra of its name."""

from importlib.util import find_spec

from streamseg.errors import install_advice


def require(package: str, extra: str) -> None:
    """Says in one line how to install an adapter's package, if it is missing."""
    try:
        if find_spec(package):
            return
    except ModuleNotFoundError:  # its parent is missing too
        pass
    raise ModuleNotFoundError(f"this needs {package}; {install_advice(extra)}", name=package)
