"""A second host, joined to this network namespace by a wire that can be cut or made slow.

Every IP packet passes through this process, between two TUN devices, so no netem is needed.
"""

import fcntl
import heapq
import os
import select
import struct
import subprocess
import threading
import time

from support.product import run, wait_until

NEAR, FAR = "10.78.0.1", "10.78.0.2"
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000


def tun(name):
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TUN | IFF_NO_PI))
    return device


class Wire:
    def __init__(self, random):
        self.random, self.cut, self.delays = random, False, None
        host = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        wait_until(lambda: os.readlink(f"/proc/{host.pid}/ns/net") != os.readlink("/proc/1/ns/net"))
        self.far = ["nsenter", "--net", "--target", host.pid]
        self.ends = tun("near"), tun("far")
        run("ip", "link", "set", "far", "netns", host.pid)
        for there, name, address in ([], "near", NEAR), (self.far, "far", FAR):
            run(*there, "ip", "address", "add", f"{address}/24", "dev", name)
            run(*there, "ip", "link", "set", name, "mtu", 60000, "up")
        threading.Thread(target=self.carry, daemon=True).start()

    def carry(self):
        """`delays` has the least and the most seconds for each direction."""
        travelling = []
        while True:
            wait = max(0, travelling[0][0] - time.monotonic()) if travelling else None
            for end in select.select(self.ends, [], [], wait)[0]:
                side, packet, delays = self.ends.index(end), os.read(end, 1 << 16), self.delays
                delay = self.random.uniform(*delays[side]) if delays else 0
                if not self.cut:
                    heapq.heappush(travelling, (time.monotonic() + delay, 1 - side, packet))
            while travelling and travelling[0][0] <= time.monotonic():
                _, side, packet = heapq.heappop(travelling)
                os.write(self.ends[side], packet)
