"""Asks an image's registry what the image runs, contacting only hosts that the operator has allowed."""

from tally_controller.registry.cache import look_up
from tally_controller.registry.errors import LookupFailed

__all__ = ["LookupFailed", "look_up"]
