"""A node with no terminal, as `node start` and the service managers run it."""

import sys

from memspace.node.service.launch import NO_DISCOVERY
from memspace.node.service.process import run_node
from memspace.node.system.address import Address
from memspace.node.system.home import Home
from memspace.origin.errors import MemspaceError

if __name__ == "__main__":
    try:
        listen = Address.parse(sys.argv[1], listening=True)
        run_node(Home(), listen, discovery=NO_DISCOVERY not in sys.argv, background=True)
    except (MemspaceError, OSError) as error:
        sys.exit(str(error))
