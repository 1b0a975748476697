"""`mc-hooks serve` as a real process, with a client that holds its token."""

import subprocess
from urllib.parse import parse_qs, urlsplit

import httpx2


class Server:
    def __enter__(self):
        self.process = subprocess.Popen(
            ["mc-hooks", "serve", "--port", "0"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.process.stderr.read()
        parts = urlsplit(self.link)
        self.url, self.port = f"http://{parts.netloc}", parts.port
        (self.token,) = parse_qs(parts.query)["token"]
        bearer = {"authorization": f"Bearer {self.token}"}
        self.client = httpx2.Client(base_url=self.url, headers=bearer, timeout=60)
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        assert self.process.communicate()[1] == ""

    def get(self, path, code=200, **query):
        return _expect(code, self.client.get(path, params=query or None))

    def post(self, path, code, **options):
        return _expect(code, self.client.post(path, **options))

    def remember(self, content, **fields):
        return self.post("/remember", 202, json={"content": content, **fields}).json()

    def add_source(self, name, connector="webhook", **config):
        self.post("/sources", 303, data={"name": name, "connector": connector, **config})


def _expect(code, response):
    assert response.status_code == code, response.text
    return response
