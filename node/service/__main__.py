"""A node as `node start` and the service managers run it, and as it restarts after an upgrade."""

import sys

from memspace.node.service.launch import FOREGROUND, NO_DISCOVERY
from memspace.node.service.process import run_node
from memspace.node.system.address import Address
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError

if __name__ == "__main__":
    try:
        listen = Address.parse(sys.argv[1], listening=True)
        discovery, background = NO_DISCOVERY not in sys.argv, FOREGROUND not in sys.argv
        run_node(Home(), listen, discovery, background, restarts=True)
    except (MemspaceError, OSError) as error:
        sys.exit(str(error))
