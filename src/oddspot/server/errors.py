"""What the server's state can refuse. Only `app.py` knows which HTTP status each one gets."""

from oddspot.errors import OddspotError


class NotFoundError(OddspotError):
    """The server holds no such model, image or record."""


class StateError(OddspotError):
    """A sound request that cannot be met now, such as scoring before there is a model."""


class FullError(OddspotError):
    """The server holds as much as its limits allow."""
