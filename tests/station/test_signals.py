import base64
import signal
from contextlib import contextmanager

import pytest
from helpers.line import until

from oddspot import Result, UsageError
from oddspot.sinks.signals import Mqtt, Relay, Webhook
from oddspot.station import Camera, source_at

PART = Result("a.png", 0.5, 1.0, 0.8)


@pytest.fixture
def relaying(history, monkeypatch):
    monkeypatch.setattr("oddspot.sinks.signals.relay.LONGEST_RETRY_SECONDS", 0.1)
    monkeypatch.setattr("oddspot.sinks.signals.relay.IDLE_SECONDS", 0.02)

    @contextmanager
    def relay_to(receiver):
        (relay := Relay(history, receiver, lambda: {"alive": True})).start()
        try:
            yield relay
        finally:
            relay.close()

    return relay_to


def test_a_new_receiver_starts_now_and_a_known_one_gets_what_it_missed(history, hook, relaying):
    history.record(PART)
    hook.status = 503
    with relaying(Webhook(hook.url + "?key=old")) as relay:
        history.record(PART)
        assert "status 503" in until(lambda: relay.fault)
    history.record(PART)
    hook.status = 200
    with relaying(Webhook(hook.url + "?key=new")):
        until(lambda: len(hook.taken) == 2)
    with relaying(Webhook(hook.url)):
        history.record(PART)
    assert hook.taken == [
        record.to_dict() | {"history": history.identity, "overrulings": []} for record in history.records(after=1)
    ]
    assert hook.requests[-1][1]["Idempotency-Key"] == f"{history.identity}-4"


def test_a_redirect_is_neither_followed_nor_a_confirmation(history, hook, relaying, monkeypatch):
    monkeypatch.setenv("ODDSPOT_WEBHOOK_TOKEN", "s3cret")
    hook.status = 307
    with relaying(Webhook(hook.url)) as relay:
        history.record(PART)
        until(lambda: relay.fault)
    assert relay.sent == 0
    assert {(path, headers["Authorization"]) for path, headers in hook.requests} == {("/parts", "Bearer s3cret")}


def test_a_webhooks_secrets_go_to_it_alone(history, hook, relaying):
    hook.status = 401
    with relaying(Webhook(hook.url.replace("//", "//me:s3cret%40@") + "/s3cret?s3cret")) as relay:
        history.record(PART)
        assert "s3cret" not in until(lambda: relay.fault) + relay.receiver.name + relay.receiver.key
    path, headers = hook.requests[0]
    assert (path, base64.b64decode(headers["Authorization"][6:])) == ("/parts/s3cret?s3cret", b"me:s3cret@")


@pytest.mark.parametrize(
    ("kind", "address"),
    [
        (Mqtt, "mqtt://me:s3cret@127.0.0.1"),
        (Mqtt, "mqtt://me:s3cret@127.0.0.1/line/+"),
        (Mqtt, "mqtt://me:s3cret@127.0.0.1/line/%23"),
        (Mqtt, "mqtt://me:s3cret#@127.0.0.1/line"),
        (Mqtt, "me:s3cret@127.0.0.1/line"),
        (Webhook, "http://me:1/s3cret@127.0.0.1/"),
        (Webhook, "file:///s3cret"),
        (Camera, "rtsp://me:s3cret[@127.0.0.1/"),
        (source_at, "rtsp:/me:s3cret@127.0.0.1/"),
    ],
)
def test_a_wrong_address_is_refused_without_being_repeated(kind, address):
    with pytest.raises(UsageError, match="address") as refusal:
        kind(address)
    assert "s3cret" not in str(refusal.value) and refusal.value.__cause__ is None


def test_a_broker_that_stops_in_mid_run_misses_nothing(history, broker, relaying):
    with relaying(Mqtt(broker.url)) as relay:
        history.record(PART, serial="a/#")
        until(lambda: broker.ids == {1})
        broker.stop()
        for _ in range(120):
            history.record(PART)
        until(lambda: relay.fault)
        broker.start()
        until(lambda: broker.ids == set(range(1, 122)) and broker.status == {"alive": True} and not relay.fault)
    assert {topic for topic, *_ in broker.heard} == {"line1", "line1/status"}
    until(lambda: broker.status == {"alive": False, "state": "lost"})


def test_a_message_that_a_hung_broker_never_confirmed_is_sent_again(history, broker, relaying, monkeypatch):
    with relaying(Mqtt(broker.url)) as relay:
        until(lambda: broker.status)
        monkeypatch.setattr("oddspot.sinks.signals.mqtt.TIMEOUT_SECONDS", 0.3)
        broker.process.send_signal(signal.SIGSTOP)
        try:
            history.record(PART)
            until(lambda: relay.fault)
            assert relay.sent == 0
        finally:
            broker.process.send_signal(signal.SIGCONT)
        until(lambda: relay.sent == 1 and broker.ids == {1})


@pytest.mark.parametrize("broker", [("line", "s3cret")], indirect=True)
def test_the_brokers_password_comes_from_the_environment(history, broker, relaying, monkeypatch):
    monkeypatch.setenv("ODDSPOT_MQTT_USERNAME", "line")
    monkeypatch.setenv("ODDSPOT_MQTT_PASSWORD", "s3cret, mistyped")
    with relaying(Mqtt(broker.url)) as relay:
        history.record(PART)
        assert "Not authorized" in until(lambda: relay.fault) and "s3cret" not in relay.fault
    monkeypatch.setenv("ODDSPOT_MQTT_PASSWORD", "s3cret")
    with relaying(Mqtt(broker.url)):
        until(lambda: broker.ids == {1})
