"""`memspace web`: pages drawn on the server, a thin skin over `Memory`."""
