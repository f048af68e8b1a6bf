"""Errors whose message is meant for the user: one line that names the cause."""


class OddspotError(Exception):
    """Base of every error that oddspot raises on purpose."""


class UsageError(OddspotError, ValueError):
    """A wrong call: a bad setting, a missing path, an empty folder."""


class ImageError(OddspotError):
    """One input cannot be read or scored. The message gives the cause, not the path."""


class ModelFileError(OddspotError):
    """A model file is cut off, foreign, too large or newer than this release."""


class WeightsError(OddspotError):
    """A backbone's weights are missing or are not what they should be."""
