"""The one exception of our own."""


class DeviceError(RuntimeError):
    """A GPU is missing, lacks a feature, was lost, or cannot be used from this process."""

    __module__ = "tilegemm"
