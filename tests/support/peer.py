"""A peer for a test's own aggregator, made of libzmq and libsodium without gpuprof's code."""

import ctypes
import hashlib
from ctypes import byref, c_int, c_size_t, c_void_p

from support.protobuf import decode, encode

zmq, sodium = ctypes.CDLL("libzmq.so.5"), ctypes.CDLL("libsodium.so.23")
zmq.zmq_ctx_new.restype = zmq.zmq_socket.restype = c_void_p
DEALER, PAIR, MORE = 5, 0, 2
LINGER, RECONNECT_MS, RECEIVE_MS, SEND_MS = 17, 18, 27, 28
PUBLIC_KEY, SECRET_KEY, SERVER_KEY = 48, 49, 50
DISCONNECTED = 0x200
SERVER, CLIENT, PROBE = 1, 2, 3


def derive(secret, purpose):
    """libsodium's key derivation, as proto/key.c uses it."""
    salt = purpose.to_bytes(8, "little")
    return hashlib.blake2b(key=secret, digest_size=32, salt=salt, person=b"gpuprof1").digest()


def public(secret_key):
    out = ctypes.create_string_buffer(32)
    sodium.crypto_scalarmult_base(out, secret_key)
    return out.raw


class Peer:
    """It connects once. Given no secret for the server, it does without CURVE."""

    def __init__(self, endpoint, server=None, client=None):
        self.context = c_void_p(zmq.zmq_ctx_new())
        self.socket, self.events = self.open(DEALER), self.open(PAIR)
        if server:
            own = derive(client or server, CLIENT)
            keys = {PUBLIC_KEY: public(own), SECRET_KEY: own}
            for option, key in (keys | {SERVER_KEY: public(derive(server, SERVER))}).items():
                assert zmq.zmq_setsockopt(self.socket, option, key, c_size_t(32)) == 0
        assert zmq.zmq_socket_monitor(self.socket, b"inproc://events", DISCONNECTED) == 0
        assert zmq.zmq_connect(self.events, b"inproc://events") == 0
        assert zmq.zmq_connect(self.socket, endpoint.encode()) == 0

    def open(self, kind):
        socket = c_void_p(zmq.zmq_socket(self.context, kind))
        # An hour, since with no reconnecting a closed connection seems to lose its last reply.
        options = {LINGER: 0, RECONNECT_MS: 3_600_000, RECEIVE_MS: 30_000, SEND_MS: 0}
        for option, value in options.items():
            zmq.zmq_setsockopt(socket, option, byref(c_int(value)), c_size_t(4))
        return socket

    def __enter__(self):
        return self

    def __exit__(self, *_):
        zmq.zmq_socket_monitor(self.socket, None, 0)
        zmq.zmq_close(self.socket)
        zmq.zmq_close(self.events)
        zmq.zmq_ctx_term(self.context)

    def send(self, data, flags=0):
        zmq.zmq_send(self.socket, data, c_size_t(len(data)), flags)

    def receive(self, socket=None, wait=True):
        """None if nothing came."""
        out = ctypes.create_string_buffer(4096)
        size = zmq.zmq_recv(socket or self.socket, out, c_size_t(len(out)), int(not wait))
        return out.raw[:size] if size >= 0 else None

    def ask(self, request):
        self.send(encode(request))
        return decode(self.receive())

    def is_cut_off(self):
        """Waits for the connection to end, and tells whether it did so with nothing said."""
        return self.receive(self.events) is not None and self.receive(wait=False) is None


def probe(secret, nonce):
    """A signed clock probe."""
    body, signature = nonce.to_bytes(32, "little"), ctypes.create_string_buffer(16)
    sodium.crypto_shorthash_siphashx24(signature, body, c_size_t(32), derive(secret, PROBE))
    return body + signature.raw
