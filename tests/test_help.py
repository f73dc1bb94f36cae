"""--help and --version, and the man pages and completion that are made from them."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.product import AGENT, BUILD, GPUPROF, SANITIZED, run, wait_until
from support.terminal import Terminal

COMPLETIONS = BUILD / "share/bash-completion/completions"


def options_in(text):
    return set(re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)", text))


def commands():
    listed = run(GPUPROF, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [name for name in re.findall(r"(?m)^  (\w+)", listed) if name != "help"]


def test_every_program_has_help_and_one_version(monkeypatch):
    monkeypatch.setenv("GPUPROF_RING_MIB", "wrong")
    version = run(GPUPROF, "--version").stdout
    assert re.fullmatch(r"gpuprof \d+\.\d+\.\d+\n", version)
    for program in (BUILD / "bin").iterdir():
        assert program.name in run(program, "--help").stdout.splitlines()[0]
        assert run(program, "--version").stdout == version
        assert (COMPLETIONS / program.name).exists()
    assert "GPUPROF_RING_MIB" in run(AGENT, "true", status=2).stderr


def test_every_command_has_help():
    assert "report" in commands()
    for command in commands():
        said = run(GPUPROF, "help", command).stdout
        assert said.startswith(f"Usage: gpuprof {command} ")
        assert said == run(GPUPROF, command, "--help").stdout
    assert run(GPUPROF, "help").stdout == run(GPUPROF, "help", "help").stdout
    assert "'reprot' is not a command" in run(GPUPROF, "help", "reprot", status=2).stderr


@pytest.mark.skipif(SANITIZED, reason="a build with sanitizers has no man pages")
def test_each_man_page_has_every_option():
    asked = {program.name: [program] for program in (BUILD / "bin").iterdir()}
    asked |= {f"gpuprof-{command}": [GPUPROF, command] for command in commands()}
    pages = {page.stem: page.read_text() for page in (BUILD / "share/man/man1").iterdir()}
    assert pages.keys() == asked.keys()
    for name, page in pages.items():
        terms = re.findall(r"(?m)^\.TP.*\n(.*)", page.replace("\\-", "-"))
        listed = set(re.findall(r"--[\w-]+", " ".join(terms)))
        assert listed == options_in(run(*asked[name], "--help").stdout) >= {"--help", "--version"}
        assert re.search(rf"(?m)^\.SH NAME\n{name} \\- \S+ \w", page)


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_completion_in_a_real_shell(tmp_path):
    for name in "a run", "b$(touch ran)`touch ran`", "c;*'":
        Path(name).touch()
    typed = {
        "gpuprof rep\t--cs\t": "report --csv",
        "gpuprof help wh\t": "help whatif",
        "gpuprof report a\tb\tc\t": r"report 'a run' 'b$(touch ran)`touch ran`' c\;\*\'",
        "gpuprof report --html=a\t--steps a\t": "report '--html=a run' --steps a",
        "gpuprof export --format sq\t--format=ch\t": "export --format sqlite --format=chrome",
        "gpuprof-agent --metrics h:1 --lab\tx sha256s\t--lab\t": (
            "--metrics h:1 --label x sha256sum --lab"
        ),
        "gpuprof-agent '--x[$(touch ran)]' -o a\t": "'--x[$(touch ran)]' -o 'a run'",
        "gpuprof-sweep --ran\t2 --launcher sr\t": "--ranks 2 --launcher srun",
    }
    Path("setup").write_text(
        f"source {shlex.quote(str(COMPLETIONS / 'gpuprof'))}\n"
        f"PATH={shlex.quote(str(BUILD / 'bin'))}:$PATH\n"
        'keep() { printf "%s\\0" "${@:2}" >part && mv part words; }\n'
    )
    with Terminal(200, 20) as terminal:
        terminal.enter("source", "setup")
        for line, expected in typed.items():
            terminal.press("-l", line)
            terminal.press("C-a", "keep ", "Enter")
            wait_until(Path("words").exists)
            assert Path("words").read_text().split("\0")[:-1] == shlex.split(expected)
            Path("words").unlink()
    assert not (tmp_path / "ran").exists()
