"""Decisions and events to an MQTT broker. Recognition never waits for it."""

from contextlib import AbstractContextManager

from ..pipeline.decision import Answer
from ..pipeline.events import Event
from ..pipeline.sink import Sink
from .broker import Broker


class MqttPublisher(Sink, AbstractContextManager):
    def __init__(self, address: str) -> None:
        self.broker = Broker(address)

    def answer(self, answer: Answer) -> None:
        for decision in answer.decisions:
            self.broker.publish("decisions", decision.to_json())

    def event(self, event: Event) -> None:
        self.broker.publish("events", event.to_json(), keep=True)

    def __exit__(self, *_: object) -> None:
        self.broker.close()
