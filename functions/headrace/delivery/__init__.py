"""Exactly once, from at least once: hold, settle, read back. It knows no source and no sink by name."""

from headrace.delivery.once import send_once
from headrace.delivery.protocol import Delivery

__all__ = ["Delivery", "send_once"]
