"""Other devices: identity, pairing, the gRPC server with its boundary, and mounts."""
