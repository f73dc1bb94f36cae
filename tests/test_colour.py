"""A snapshot has colour only on a terminal, and never under NO_COLOR."""

import shlex

import pytest
from support.product import GPUPROF, run, words
from support.uneven import uneven


@pytest.mark.parametrize(
    ("variable", "coloured"),
    [("NO_COLOR=", True), ("NO_COLOR=1", False), ("NO_COLOR=0", False), ("TERM=dumb", False)],
)
def test_colour_on_a_terminal(folder, variable, coloured):
    top = "env", "NO_COLOR=", "TERM=xterm", variable, GPUPROF, "top", uneven(folder), "--once"
    shown = run("script", "-qec", shlex.join(words(top)), "/dev/null", input="").stdout
    assert "rank" in shown and ("\x1b" in shown) == coloured
    assert "\x1b" not in run(*top).stdout
