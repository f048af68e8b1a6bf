"""Tells other machines of each record in a history, at least once."""

from oddspot.sinks.signals.mqtt import Mqtt
from oddspot.sinks.signals.receiver import Receiver, SignalError
from oddspot.sinks.signals.relay import Relay
from oddspot.sinks.signals.webhook import Webhook

__all__ = ["Mqtt", "Receiver", "Relay", "SignalError", "Webhook"]
