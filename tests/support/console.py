"""Talks to a console on loopback, as a script would."""

import http.client
import json
from dataclasses import dataclass

from support.broker import TIMEOUT_S, free_port

PASSWORD = "zwölf Wälzkörper"


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Client:
    def __init__(self):
        self.port, self.headers, self.tls = free_port(), {}, None

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def send(self, method, path, body=None, headers=None):
        """A body that is not bytes goes as JSON."""
        headers = self.headers | (headers or {})
        if body is not None:
            headers.setdefault("Content-Type", "application/json")
            body = body if isinstance(body, bytes) else json.dumps(body)
        if self.tls:
            link = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        else:
            link = http.client.HTTPConnection("127.0.0.1", self.port)
        link.timeout = TIMEOUT_S
        try:
            link.request(method, path, body, headers)
            response = link.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            link.close()

    def get(self, path):
        answer = self.send("GET", path)
        assert answer.status == 200, answer.body
        return answer


def password_file(folder):
    path = folder / "password"
    path.write_text(f"{PASSWORD}\n", encoding="utf-8")
    return path
