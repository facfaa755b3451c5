"""The full-screen browser, built on `Memory` and Textual."""
