"""A shell in a real terminal emulator, tmux, with a server of its own."""

import shlex
import tempfile

from support.product import run, wait_until, words


class Terminal:
    def __init__(self, width, height):
        self.place = tempfile.TemporaryDirectory(prefix="gpuprof-test-")
        shell = "env", "LC_ALL=C.UTF-8", "PS1=$ ", "HISTFILE=", "bash", "--norc"
        self.tmux("new-session", "-d", "-x", width, "-y", height, *shell)
        self.await_text("$")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        self.place.cleanup()

    def tmux(self, *arguments):
        server = "-u", "-S", f"{self.place.name}/socket", "-f", "/dev/null"
        return run("tmux", *server, *arguments).stdout

    def enter(self, *command):
        self.press(shlex.join(words(command)), "Enter")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def await_text(self, part):
        """Gives the lines of the screen, once it shows this."""
        wait_until(lambda: part in self.text(), lambda: f"for {part!r} in\n{self.text()}")
        return self.text().splitlines()

    def is_taken(self):
        """Whether the alternate screen is on; the cursor must then be hidden, and else shown."""
        state = self.tmux("display-message", "-p", "#{alternate_on}#{cursor_flag}").strip()
        return {"10": True, "01": False}.get(state)
