"""A shell in a tmux server of its own, whose screen is read as a person sees it."""

import os
import subprocess
import sys
import tempfile
import time

from support.shells import PATIENCE, prepare


class Tmux:
    def __init__(self, shell, machine, rc, size=(100, 24)):
        prepare(shell, machine.folder, rc)
        self._folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        self._environment = machine.environment
        self._environment["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
        place = ["-x", size[0], "-y", size[1], "-c", machine.folder]
        self.run("new-session", "-d", *place, "env", shell)
        self._prompts = 0
        self.prompt()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run("kill-server")
        self._folder.cleanup()

    def run(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", f"{self._folder.name}/socket"]
        command += map(str, arguments)
        return subprocess.check_output(command, env=self._environment, encoding="utf-8")

    def press(self, *keys):
        """Each is tmux's name for a key, or else text."""
        self.run("send-keys", "--", *keys)

    def paste(self, text):
        self.run("set-buffer", "--", text)
        self.run("paste-buffer", "-p")

    def screen(self):
        return self.run("capture-pane", "-p", "-J")

    def is_picking(self):
        return self.run("display-message", "-p", "#{alternate_on}").strip() == "1"

    def until(self, check):
        give_up = time.monotonic() + PATIENCE
        while not check():
            assert time.monotonic() < give_up, f"never so:\n{self.screen()}"
            time.sleep(0.02)

    def expect(self, *texts, picking=True):
        """The screen, once the picker's or else the shell's shows them all."""
        self.until(lambda: self.is_picking() == picking and all(map(self.screen().count, texts)))
        return self.screen()

    def prompt(self):
        self._prompts += 1
        return self.expect(f"ready>{self._prompts}<", picking=False)

    def type(self, line=""):
        self.press(line, "Enter")
        return self.prompt()
