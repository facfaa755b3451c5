"""A real VS Code window: code-server with the built extension, seen through Chromium.

    PYTHONPATH=tests python -m editor.window COMMAND...

runs the command in a network with only loopback.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from agents.rig import enter
from playwright.sync_api import expect, sync_playwright

from support.nodes import eventually

VSIX = Path(__file__).parents[2] / "client/vscode/build/memspace.vsix"
PORT = 8080
PATIENCE_MS = 90_000
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
SETTINGS = {
    "chat.disableAIFeatures": True,
    "extensions.autoCheckUpdates": False,
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "security.workspace.trust.startupPrompt": "never",
    "telemetry.telemetryLevel": "off",
    "terminal.integrated.defaultProfile.linux": "bash",
    "terminal.integrated.gpuAcceleration": "off",  # so that its text is in the page
    "terminal.integrated.localEchoEnabled": "off",
    "workbench.quickOpen.closeOnFocusLost": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}


def is_inside():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


class Window:
    def __init__(self, page, data):
        self.page = page
        self.keys = page.keyboard
        self._data = data
        self.picker = page.locator(".quick-input-widget")
        self.rows = self.picker.locator(".monaco-list-row")
        self.editor = page.locator(".editor-group-container.active .editor-instance")
        self.side = page.locator(".part.sidebar")
        self.status = page.locator(".part.statusbar")
        self.toasts = page.locator(".notifications-toasts")
        self.dialog = page.locator(".monaco-dialog-box")
        self.terminal = page.locator(".terminal-wrapper.active .xterm-rows")

    def set_path(self, program):
        """In the settings of the machine that the extension runs on."""
        settings = json.dumps({"memspace.path": str(program)})
        (self._data / "Machine/settings.json").write_text(settings)

    def choose(self, typed, row):
        self.keys.press("F1")
        self.picker.locator("input").fill(typed)
        matched = self.page.locator(".highlight")  # not a row from before the typing
        self.rows.filter(has_text=row, has=matched).first.click()

    def accept(self):
        self.picker.locator("input").press("Enter")

    def command(self, title):
        self.choose(f">{title}", title)

    def open(self, name, line):
        self.choose(f"{name}:{line}", name)
        expect(self.editor.locator(f".monaco-editor.focused[data-uri$='{name}']")).to_be_visible()
        expect(self.status).to_contain_text(f"Ln {line},")

    def clear(self):
        self.keys.press("Escape")
        self.command("Notifications: Clear All Notifications")
        self.command("View: Close All Editor Groups")
        expect(self.page.locator(".tabs-container .tab")).to_have_count(0)


@contextmanager
def opened(folder, environment, data):
    server = shutil.which("code-server")
    assert server and shutil.which("chromium"), "Put code-server and chromium on PATH."
    # conda-forge's is a script that runs the first `node` on PATH.
    environment = environment | {"PATH": f"{Path(server).parent}:{environment['PATH']}"}
    environment["VSCODE_CLI"] = "1"  # or else it asks a login shell, which reads /etc/profile
    for each in ("User", "Machine"):
        (data / each).mkdir(parents=True)
    (data / "User/settings.json").write_text(json.dumps(SETTINGS))
    (data / "Machine/settings.json").write_text("{}")
    command = [server, "--user-data-dir", data, "--extensions-dir", data / "extensions"]
    subprocess.run([*command, "--install-extension", VSIX], env=environment, check=True)
    command += ["--auth", "none", "--bind-addr", f"127.0.0.1:{PORT}"]
    command += ["--disable-telemetry", "--disable-update-check"]
    process = subprocess.Popen(command, env=environment, start_new_session=True)
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=QUIET, env=environment
            )
            page = browser.new_page(viewport={"width": 1400, "height": 900}, locale="en-US")
            page.set_default_timeout(PATIENCE_MS)
            expect.set_options(timeout=PATIENCE_MS)
            eventually(_is_listening)
            page.goto(f"http://127.0.0.1:{PORT}/?folder={folder}")
            yield Window(page, data)
    finally:
        os.killpg(process.pid, 9)
        process.wait()


def _is_listening():
    with suppress(OSError), socket.create_connection(("127.0.0.1", PORT)):
        return True
    return False


if __name__ == "__main__":
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    enter(sys.argv[1:])
