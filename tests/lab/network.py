"""Network namespaces that have no name, so that labs cannot collide and nothing outlives its test."""

import subprocess


class Namespace:
    """Held by a process that ends when its standard input closes, which it does if the test dies."""

    def __init__(self):
        hold = ["unshare", "--net", "sh", "-c", "ip link set lo up; echo; exec cat"]
        self._holder = subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self._holder.stdout.readline()
        self.pid = self._holder.pid
        #: Put this before a command to run it in the namespace.
        self.enter = ["nsenter", f"--net=/proc/{self.pid}/ns/net"]

    def ip(self, *commands):
        subprocess.run([*self.enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def tc(self, command):
        subprocess.run([*self.enter, "tc", *command.split()], check=True)

    def close(self):
        self._holder.communicate()


class Switch(Namespace):
    """A bridge, `br0`, with an address for the controller. It has no route to anywhere else."""

    ADDRESS = "10.77.0.1"

    def __init__(self):
        super().__init__()
        self.ip("link add br0 type bridge", f"address add {self.ADDRESS}/16 dev br0", "link set br0 up")

    def plug(self, number):
        """Make a namespace whose `eth0` leads to a port of the bridge. Gives the namespace, port and address."""
        namespace, port, address = Namespace(), f"port{number}", f"10.77.{1 + number // 250}.{number % 250}"
        self.ip(f"link add {port} type veth peer name eth0 netns {namespace.pid}", f"link set {port} master br0 up")
        namespace.ip(f"address add {address}/16 dev eth0", "link set eth0 up")
        return namespace, port, address
