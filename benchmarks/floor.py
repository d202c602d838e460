"""How much of each row is tffs's own time: its requests are recorded, and sent again bare.

The replay signs nothing that it can avoid, parses nothing and throws the replies away, so its time
is that of the link, the server and libcurl.
"""

import io
import re
import select
import statistics
import time
from collections import deque
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock
from urllib.parse import urlsplit

import pycurl
from support.link import DELAY
from support.servers import KEY, SECRET

from benchmarks import race, report
from benchmarks.contenders import CONTENDERS
from benchmarks.workloads import MIB, WORKLOADS
from tffs.plugins.objectstore.transport.pool import Pool
from tffs.plugins.s3 import signing

ROUNDS = 5
_CREDENTIALS = SimpleNamespace(access_key=KEY, secret_key=SECRET, token=None)


class Request(NamedTuple):
    after: int
    """How many replies had come when it was sent."""
    is_late: bool
    """Whether a round trip had passed, so that the first reply may have told it a size."""
    method: str
    url: str
    headers: dict
    body: bytes | None
    status: int


def main(only=""):
    report.header("Workload", "tffs, ms", "Bare requests, ms", "Most to gain")
    gains = []
    with race.served("s3", "cloud") as (bucket, link):
        fs, client = CONTENDERS["s3"]["tffs"](link.url), BareClient()
        for title in filter(re.compile(only).search, WORKLOADS):
            whole, bare = _times(race.build(title), bucket, fs, client)
            gains.append(whole / bare)
            report.row(title, f"{whole * 1000:.1f}", f"{bare * 1000:.1f}", f"{gains[-1]:.2f}")
    report.summary("If tffs itself took no time", gains)


def _times(workload, bucket, fs, client):
    folder, rounds = bucket.new_folder(workload.before), []
    peak_mib = sum(map(len, workload.before.values())) / MIB

    def prepare():
        if workload.after is not None:
            bucket.remove(folder)
            bucket.fill(folder, workload.before)
        race.warm_memory(workload, peak_mib)

    for _ in range(ROUNDS + 1):
        prepare()
        seconds, requests, awaited = _record(workload, fs, folder)
        prepare()
        rounds.append((seconds, client.replay(requests, awaited)))
        assert workload.after is None or bucket.content(folder) == workload.after
    bucket.remove(folder)
    return map(statistics.median, zip(*rounds[1:], strict=True))  # The first opens connections.


def _record(workload, fs, folder):
    """The seconds that it took, the requests, and how many replies it waited for."""
    answered, send = [], Pool.send

    def noting(pool, method, url, headers, body, *rest):
        when = len(answered), time.perf_counter() - start > DELAY
        response = send(pool, method, url, headers, body, *rest)
        answered.append(Request(*when, method, url, headers, body, response.status))
        return response

    with mock.patch.object(Pool, "send", noting):
        start = time.perf_counter()
        output = workload.run(fs, folder)
        seconds, awaited = time.perf_counter() - start, len(answered)
        time.sleep(0.1)  # For requests that nobody waits for.
    assert workload.is_right(output)
    requests = [r._replace(body=b"".join(r.body)) if r.body is not None else r for r in answered]
    return seconds, sorted(requests, key=lambda request: request[:2]), awaited


class BareClient:
    def __init__(self):
        self._multi, self._poller = pycurl.CurlMulti(), select.epoll()
        self._multi.setopt(pycurl.M_MAXCONNECTS, 256)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)

    def replay(self, requests, awaited):
        """Each is sent once as many replies have come as had then. Returns the seconds."""
        waiting, ends, upload = deque(map(_handle, requests)), [], None
        sent = list(waiting)
        start = time.perf_counter()
        while len(ends) < len(requests):
            while waiting and waiting[0].request.after <= len(ends):
                if waiting[0].request.is_late and not sent[0].getinfo(pycurl.RESPONSE_CODE):
                    break
                if "uploadId=" in waiting[0].request.url:
                    if upload is None:
                        break
                    _readdress(waiting[0], upload)
                elif waiting[0].reply:
                    upload = None
                self._multi.add_handle(waiting.popleft())
            for curl in self._finished():
                ends.append(time.perf_counter())
                if curl.reply:
                    upload = re.search("<UploadId>(.*?)<", curl.reply.getvalue().decode())[1]
        for curl in sent:
            assert curl.getinfo(pycurl.RESPONSE_CODE) == curl.request.status, curl.request.url
        return ends[awaited - 1] - start

    def _finished(self):
        multi = self._multi
        due = multi.timeout()
        ready = self._poller.poll(due / 1000 if due >= 0 else 1)
        for socket, _ in ready if ready and due else [(pycurl.SOCKET_TIMEOUT, 0), *ready]:
            multi.socket_action(socket, 0)
        _, finished, failed = multi.info_read()
        assert not failed, failed
        for curl in finished:
            multi.remove_handle(curl)
        return finished

    def _watch(self, wanted, socket, *_):
        events = select.EPOLLIN * bool(wanted & 1) | select.EPOLLOUT * bool(wanted & 2)
        try:
            self._poller.modify(socket, events)
        except FileNotFoundError:
            self._poller.register(socket, events)


def _handle(request):
    curl = pycurl.Curl()
    curl.request = request
    curl.reply = io.BytesIO() if request.url.endswith("?uploads=") else None
    curl.setopt(pycurl.WRITEFUNCTION, curl.reply.write if curl.reply else len, use_memoryview=True)
    curl.setopt(pycurl.NOBODY, request.method == "HEAD")
    curl.setopt(pycurl.CUSTOMREQUEST, request.method)
    curl.setopt(pycurl.NOSIGNAL, True)
    curl.setopt(pycurl.BUFFERSIZE, 256 << 10)
    if request.body is not None:
        curl.setopt(pycurl.UPLOAD, True)
        curl.setopt(pycurl.UPLOAD_BUFFERSIZE, min(len(request.body), 256 << 10))
        curl.setopt(pycurl.INFILESIZE_LARGE, len(request.body))
        curl.setopt(pycurl.READFUNCTION, io.BytesIO(request.body).read)
    _address(curl, request.url, request.headers)
    return curl


def _address(curl, url, headers):
    curl.setopt(pycurl.URL, url)
    curl.setopt(pycurl.HTTPHEADER, [*map(": ".join, headers.items()), "Expect:", "Accept:"])


def _readdress(curl, upload):
    """The replay has an upload of its own, whose id is part of the signature."""
    request = curl.request
    url = urlsplit(re.sub("(?<=uploadId=)[^&]*", upload, request.url))
    headers = {name: value for name, value in request.headers.items() if name != "authorization"}
    signing.sign(_CREDENTIALS, "us-east-1", request.method, url.path, url.query, headers)
    _address(curl, url.geturl(), headers)
