"""The errors that users can cause. Each message is one line that names the cause."""


class StreamsegError(Exception):
    """Base of every error that streamseg raises on purpose."""


class InputError(StreamsegError, ValueError):
    """A word, message or corpus cannot be read."""


class ModelError(StreamsegError, ValueError):
    """A model file is missing, damaged or of an unknown kind."""


class OptionError(StreamsegError, ValueError):
    """An option is out of range, or the model cannot serve it."""


class ServiceError(StreamsegError):
    """The MQTT service cannot go on, and trying again would not help."""


def install_advice(extra: str) -> str:
    return f"install streamseg's `{extra}` extra: pip install '.[{extra}]' in its checkout"
