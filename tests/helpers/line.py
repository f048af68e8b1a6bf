"""What stands around a station, each on loopback: a broker, a webhook and a camera."""

import io
import json
import os
import select
import shutil
import socket
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from PIL import Image

MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")


def until(condition, seconds=60):
    """Waits for a true value, and gives it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value


def encoded(pixels, kind="PNG", **options):
    Image.fromarray(pixels).save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


@contextmanager
def running(station):
    """Runs a station in a thread for the block, and raises what it raised."""
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(station.run)
        try:
            until(lambda: station.status.state != "stopped" or run.done())
            yield run
        finally:
            station.stop()
        run.result()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Broker:
    """A mosquitto that keeps its sessions over a stop, with one subscriber to everything."""

    def __init__(self, folder, login=None):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        lines = [f"listener {self.port} 127.0.0.1", "persistence true", f"persistence_location {folder}/"]
        # As root it would change to a user who cannot write to the folder. For other users the line does nothing.
        lines += ["user root", "set_tcp_nodelay true", "max_queued_messages 0"]
        if login:
            subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwords", *login], check=True)
        lines.append(f"password_file {folder}/passwords" if login else "allow_anonymous true")
        self._settings = folder / "mosquitto.conf"
        self._settings.write_text("\n".join(lines) + "\n")
        self.url, self.heard = f"mqtt://127.0.0.1:{self.port}/line1", []
        self.start()
        self._client = client = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        subscribed = threading.Event()
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, one: self.heard.append((one.topic, json.loads(one.payload), time.monotonic()))
        client.username_pw_set(*login or (None,))
        client.reconnect_delay_set(0.1, 0.1)
        client.connect("127.0.0.1", self.port)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe("#", qos=1)
        client.loop_start()
        assert subscribed.wait(30)

    def start(self):
        self.process = subprocess.Popen([MOSQUITTO, "-c", self._settings], stderr=subprocess.DEVNULL)
        until(lambda: _is_listening(self.port))

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def close(self):
        self._client.disconnect()
        self.stop()
        self._client.loop_stop()

    def on(self, topic):
        return [message for name, message, _ in self.heard if name == topic]

    @property
    def ids(self):
        return {message["id"] for message in self.on("line1")}

    @property
    def status(self):
        return [{}, *self.on("line1/status")][-1]


class Hook(ThreadingHTTPServer):
    """Keeps what it is sent. It answers with `status`, and not before `may_answer` is set."""

    def __init__(self):
        self.requests, self.taken, self.status, self.may_answer = [], [], 200, threading.Event()
        self.may_answer.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook.status
                hook.requests.append((self.path, self.headers))
                hook.may_answer.wait()
                hook.taken += [message] * (status == 200)
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/parts"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.may_answer.set()
        self.shutdown()
        self.server_close()


def _jpeg_payloads(pixels):
    """A picture as the payloads of RFC 2435: the scan in pieces, with the quantisation tables before the first."""
    content, tables, at = encoded(pixels, "JPEG", quality=95, subsampling=2), b"", 2
    while True:
        marker, length = struct.unpack_from(">HH", content, at)
        tables += content[at + 5 : at + 2 + length] if marker == 0xFFDB else b""
        at += 2 + length
        if marker == 0xFFDA:
            break
    scan, shape = content[at:-2], bytes([1, 255, pixels.shape[1] // 8, pixels.shape[0] // 8])
    for start in range(0, len(scan), 1200):
        first = b"" if start else struct.pack(">BBH", 0, 0, len(tables)) + tables
        yield struct.pack(">I", start) + shape + first + scan[start : start + 1200], start + 1200 >= len(scan)


class RtspCamera:
    """Streams one picture 100 times a second over RTSP's own connection, to a client that logs in, while `is_on`."""

    def __init__(self, pixels, basic_login):
        self._payloads, self._login, self.is_on = list(_jpeg_payloads(pixels)), basic_login, True
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                with self._listener.accept()[0] as connection, suppress(OSError):
                    if self.is_on and self._negotiate(connection):
                        self._stream(connection)

    def _negotiate(self, connection):
        while request := connection.recv(4096).decode():
            headers = dict(line.split(": ", 1) for line in request.split("\r\n")[1:] if line)
            status, more, body = "200 OK", "Session: 1", ""
            if headers.get("Authorization") != f"Basic {self._login}":
                status, more = "401 Unauthorized", 'WWW-Authenticate: Basic realm="camera"'
            elif request.startswith("DESCRIBE"):
                body = "v=0\r\ns=line\r\nc=IN IP4 127.0.0.1\r\nm=video 0 RTP/AVP 26\r\na=control:one\r\n"
            elif request.startswith("SETUP"):
                status = status if "TCP" in headers["Transport"] else "461 Unsupported Transport"
                more += "\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1"
            head = f"RTSP/1.0 {status}\r\nCSeq: {headers['CSeq']}\r\n{more}\r\nContent-Length: {len(body)}"
            connection.sendall(f"{head}\r\n\r\n{body}".encode())
            if request.startswith("PLAY"):
                return True
        return False

    def _stream(self, connection):
        packet = frame = 0
        while self.is_on:
            if select.select([connection], [], [], 0.01)[0] and b"TEARDOWN" in connection.recv(4096):
                return
            for payload, is_last in self._payloads:
                rtp = struct.pack(">BBHII", 0x80, 26 | 0x80 * is_last, packet % 2**16, 900 * frame, 1) + payload
                connection.sendall(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)
                packet += 1
            frame += 1

    def close(self):
        self.is_on = False
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
