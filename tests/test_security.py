"""Peers that lack the key or pass a limit, against an aggregator of the test's own on loopback."""

import os
import re
import resource
import select
import socket
import stat
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from support import simulated
from support.peer import MORE, Peer, probe
from support.product import (
    AGENT,
    GPUPROF,
    JOB,
    MPIRUN,
    SANITIZED,
    counts,
    profile,
    report,
    run,
    started,
    wait_until,
    warned,
)
from support.protobuf import Fixed, encode

MIB = 1 << 20
STEPS = JOB, "steps", 3, 1, 0, 0
OTHER_SECRET = bytes(range(32))
GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"CURVE".ljust(52, b"\0")


class Aggregator:
    def __init__(self, process, folder):
        wait_until((folder / "manifest").exists)
        self.process, self.folder = process, folder
        self.address = (folder / "contact").read_text().strip()
        self.secret = bytes.fromhex((folder / "key").read_text())
        local = self.address.startswith("/")
        self.endpoint = f"ipc://{self.address}/data" if local else f"tcp://{self.address}"

    def peer(self):
        return Peer(self.endpoint, self.secret)

    def connect(self, kind=socket.SOCK_STREAM):
        connection = socket.socket(type=kind)
        connection.settimeout(30)
        connection.connect(("127.0.0.1", int(self.address.split(":")[1])))
        return connection

    def agent(self):
        return AGENT, "--aggregator", self.address, "--key", self.folder / "key"

    def assert_peak_below(self, mib):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10
        print(f"the aggregator's peak is {peak} MiB")
        assert peak < mib or SANITIZED  # ASan keeps what is freed

    def assert_takes_a_job(self):
        """Gives all that the aggregator said."""
        run(*MPIRUN, "-np", 2, *self.agent(), *STEPS)
        said = self.process.communicate(timeout=60)[1]
        result = report(self.folder)
        assert result["complete"] and counts(result) == {("allreduce", 2, 4000): 3}
        assert len(os.listdir(self.folder / "sources")) == 2
        return said


@contextmanager
def collecting(folder, *flags, before=()):
    where = [] if "--local" in flags else ["--listen", "127.0.0.1:0"]
    with started(*before, GPUPROF, "collect", "-o", folder, *where, *flags) as process:
        yield Aggregator(process, folder)


@pytest.fixture
def aggregator(folder):
    with collecting(folder) as one:
        yield one


def request(source, frames=None):
    return {3: Fixed(source), 4: frames or simulated.frame(simulated.STATUS, 0, 1, {})}


def is_closed(connection):
    """Reads what has come so far."""
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    with suppress(ConnectionError):
        while poll.poll(0):
            if not connection.recv(4096):
                break
        else:
            return False
    return True


@pytest.mark.parametrize("flags", [[], ["--local"]])
def test_only_a_peer_with_the_key_is_heard_or_answered(folder, flags):
    with collecting(folder, *flags) as aggregator:
        # The last knows the server's public key, which is all that CURVE alone asks for.
        for secrets in [], [OTHER_SECRET], [aggregator.secret, OTHER_SECRET]:
            with Peer(aggregator.endpoint, *secrets) as stranger:
                stranger.send(encode(request(1)))
                assert stranger.is_cut_off()
        with aggregator.peer() as peer:
            assert peer.ask(request(2))[2] == [1]
        assert os.listdir(folder / "sources") == [f"{2:016x}.gps"]


def test_protocols_from_before_curve_are_refused(aggregator):
    data = encode(request(1))
    zmtp_1 = b"\x01\x00" + bytes([len(data) + 1, 0]) + data
    zmtp_2 = GREETING[:10] + b"\x01\x05\x00\x00" + bytes([0, len(data)]) + data
    for opening in zmtp_1, zmtp_2:
        with aggregator.connect() as stranger:
            stranger.sendall(opening)
            wait_until(lambda stranger=stranger: is_closed(stranger))
    aggregator.assert_takes_a_job()


def test_only_a_signed_probe_is_answered(aggregator):
    with aggregator.connect(socket.SOCK_DGRAM) as udp:
        for refused in probe(OTHER_SECRET, 1), probe(aggregator.secret, 2) + b"x", b"":
            udp.send(refused)
        udp.send(probe(aggregator.secret, 3))
        answer = udp.recv(4096)
        udp.send(answer)
        udp.send(probe(aggregator.secret, 4))
        assert (answer[0], len(answer), udp.recv(4096)[0]) == (3, 48, 4)


def test_the_key_is_in_no_command_line_output_or_run(folder):
    look = """until [ -e "$1/contact" ]; do sleep 0.05; done; cp -p "$1/key" key
        grep -lF "$1" /proc/[0-9]*/cmdline | xargs cat > seen; env | grep GPUPROF_ >> seen
        exec "$0" steps 3 1 0 0"""
    said = profile(folder, 1, "sh", "-c", look, JOB, folder).stderr
    key, seen = Path("key").read_text().strip(), Path("seen").read_text()
    assert len(key) == 64 and stat.S_IMODE(Path("key").stat().st_mode) == 0o600
    assert "\0collect\0" in seen and "GPUPROF_TRACER" in seen
    assert key not in seen + said + str(report(folder))
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files and not any(key.encode() in path.read_bytes() for path in files)


def test_a_key_that_a_user_pastes_is_not_repeated(monkeypatch):
    key = OTHER_SECRET.hex()
    monkeypatch.setenv("NCCL_NOTE", f"is {key}")
    pasted = profile("pasted", 1, "--label", f"a {key}", *STEPS, key, "--api-key", "hunter2")
    shown = pasted.stderr + str(report("pasted")) + Path("pasted/report.html").read_text()
    assert key not in shown and "hunter2" not in shown
    assert all(text in shown for text in ("a ***", "is ***", "0 *** --api-key ***"))
    for command in [GPUPROF, "collect", "-o", "new"], [AGENT]:
        said = run(*command, "--key", key, "true", status=2).stderr
        assert "never the key" in said and key not in said


def test_nothing_that_a_peer_sends_becomes_a_path(aggregator, folder, tmp_path, scratch):
    rank = simulated.Rank(0, 1)
    rank.host = rank.label = "../../../escaped"
    rank.kernel(str(tmp_path / "absolute"), 0, 1)
    source = int.from_bytes(b"../../..", "big")
    with aggregator.peer() as peer:
        assert peer.ask(request(source, b"".join(rank.frames(True, False, 10))))[2] == [5]
        assert peer.ask({1: Fixed(source), 5: True})[4] == [1]
    assert aggregator.process.wait(60) == 0
    assert report(folder)["ranks"][0]["host"] == rank.host
    for name in "trace.pftrace", "trace.json", "trace.sqlite":
        run(GPUPROF, "export", folder, "-o", name)
    made = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    assert made == {"run/claim", "run/manifest", f"run/sources/{source:016x}.gps"} | {
        f"trace.{end}" for end in ("pftrace", "json", "sqlite")
    }
    assert not os.listdir(scratch) and not list(tmp_path.parent.glob("escaped*"))


def test_too_large_a_message_ends_the_connection(aggregator):
    with aggregator.connect() as stranger:
        stranger.sendall(GREETING + b"\x06" + (1 << 40).to_bytes(8, "big"))
        wait_until(lambda: is_closed(stranger))
    with aggregator.peer() as peer:
        peer.send(bytes(3 * MIB))
        assert peer.is_cut_off()
    aggregator.assert_peak_below(32)
    aggregator.assert_takes_a_job()


def test_a_message_of_endless_parts_ends_the_connection(aggregator):
    """ZeroMQ sends only whole messages, so a relay withholds the end of this one."""
    with (
        socket.create_server(("127.0.0.1", 0)) as relay,
        Peer(f"tcp://127.0.0.1:{relay.getsockname()[1]}", aggregator.secret) as peer,
        relay.accept()[0] as near,
        aggregator.connect() as far,
    ):
        peer.send(b"")
        while peer.receive(wait=False) is None:
            for end in select.select([near, far], [], [], 0.01)[0]:
                (far if end is near else near).sendall(end.recv(MIB))
        for flags in [MORE] * 20 + [0]:
            peer.send(bytes(MIB), flags)
        with suppress(ConnectionError):
            far.sendall(near.recv(16 * MIB, socket.MSG_WAITALL))
        wait_until(lambda: is_closed(far))
    assert "more than any agent" in aggregator.assert_takes_a_job()


def test_malformed_requests_and_frames_are_not_stored(aggregator):
    whole = request(1)[4]
    oversize = simulated.frame(simulated.STATUS, 0, 1, {99: bytes(2 * MIB)})
    with aggregator.peer() as peer:
        peer.send(b"\xff" * 100)
        for frames in whole[:-1], whole[:-1] + b"\xaa", oversize:
            assert peer.ask(request(1, frames))[2] == []
    aggregator.assert_takes_a_job()


def test_strangers_cannot_fill_memory(aggregator):
    with ExitStack() as stack:
        strangers = [stack.enter_context(aggregator.connect()) for _ in range(300)]
        for stranger in strangers:
            with suppress(ConnectionError):
                stranger.sendall(GREETING + b"\x06" + (2 * MIB).to_bytes(8, "big") + bytes(MIB))
        wait_until(lambda: sum(not is_closed(one) for one in strangers) <= 32)
        aggregator.assert_peak_below(200)
        assert "without showing the key" in aggregator.assert_takes_a_job()


@pytest.mark.parametrize(
    "descriptors, kept, cause", [(4096, 1024, "yet to show the key"), (256, 192, "ulimit -Hn")]
)
def test_idle_strangers_make_way_for_agents(folder, descriptors, kept, cause):
    resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
    limited = "prlimit", f"--nofile={descriptors}"
    with collecting(folder, before=limited) as aggregator, ExitStack() as stack:
        peer = stack.enter_context(aggregator.peer())
        peer.ask({})
        strangers = [stack.enter_context(aggregator.connect()) for _ in range(kept + 500)]
        wait_until(lambda: sum(not is_closed(one) for one in strangers) <= kept)
        assert peer.ask({})[9], "one that has shown the key stays"
        aggregator.assert_peak_below(64)
        assert cause in aggregator.assert_takes_a_job()


def test_processes_past_the_limit_are_refused_and_keep_their_records(folder, scratch):
    with collecting(folder, "--max-processes", 1) as aggregator:
        with aggregator.peer() as peer:
            assert peer.ask(request(1))[2] == [1]
            assert b"--max-processes" in peer.ask(request(2))[3][0]
        said = run(*MPIRUN, "-np", 2, *aggregator.agent(), *STEPS).stderr
        aggregator.process.terminate()
        assert "--max-processes" in said and "gpuprof import" in said
        assert "--max-processes" in aggregator.process.communicate(timeout=60)[1]
    assert os.listdir(folder / "sources") == [f"{1:016x}.gps"]
    run(GPUPROF, "import", *scratch.glob("gpuprof-spool-*"), "-o", "saved")
    assert counts(report("saved")) == {("allreduce", 2, 4000): 3}


def test_a_job_that_scribbles_on_its_ring_runs_on_and_is_named(folder):
    profile(folder, 2, JOB, "scribble", 5, 10, 0, 0)
    result = report(folder)
    assert warned(result, "Rank 1: the job wrote over")
    assert [row["complete"] for row in result["ranks"]] == [True, False]
