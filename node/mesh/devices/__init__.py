"""This device and those that it is paired with: keys, names, addresses and `mesh.db`."""
