"""A program that cannot be traced runs as it would have, and the user hears why before it does."""

import os
import platform
import struct
import subprocess
from pathlib import Path

import pytest
from support.product import AGENT, MPIRUN, run

SOURCE = '#include <stdio.h>\nint main(void) { return puts("ran") < 0 ? 1 : 7; }\n'

# A static i386 program of three instructions, which exits with 7.
I386 = b"\x7fELF\1\1\1".ljust(16, b"\0")
I386 += struct.pack("<HHIIIIIHHHHHH", 2, 3, 1, 0x10054, 52, 0, 0, 52, 32, 1, 0, 0, 0)
I386 += struct.pack("<8I", 1, 0, 0x10000, 0x10000, 96, 96, 5, 0x1000)
I386 += b"\xb8\1\0\0\0" + b"\xbb\7\0\0\0" + b"\xcd\x80"


def compile_job(*flags):
    run("cc", "-xc", "-", *flags, "-o", "job", input=SOURCE)


def script(name, text):
    Path(name).write_bytes(text)
    Path(name).chmod(0o755)


def lines_of(*command):
    """The agent's and the program's, in the order in which they came."""
    done = subprocess.run(
        [AGENT, *command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60
    )
    assert done.returncode == 7, done.stdout
    return done.stdout.splitlines()


@pytest.mark.parametrize("command", [["./job"], ["env", "A=b", "./job"], ["./script"]])
def test_a_static_program(command):
    compile_job("-static")
    script("script", b"#!./job\n")
    lines = lines_of(*command)
    assert "./job cannot be traced: it is statically linked" in lines[0] and "ran" in lines


def test_one_rank_speaks_for_all():
    compile_job("-static")
    done = run(*MPIRUN, "-np", 3, AGENT, "./job", status=7)
    assert done.stderr.count("statically linked") == 1


def test_a_setuid_program(tmp_path):
    if os.getuid() != 0 or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("cannot make a setuid program")
    compile_job()
    os.chown("job", 65534, -1)
    os.chmod("job", 0o4755)
    lines = lines_of("./job")
    assert "it is setuid" in lines[0] and "ran" in lines


def test_a_program_of_another_architecture():
    script("job", I386)
    try:
        runs_here = platform.machine() == "x86_64" and subprocess.call("./job") == 7
    except OSError:
        runs_here = False
    done = run(AGENT, "./job", status=7 if runs_here else None)
    assert "another architecture" in done.stderr.splitlines()[0]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("apptainer", "Run the agent inside: apptainer ... gpuprof-agent PROGRAM"),
        ("srun", "Put the agent after it: srun ... gpuprof-agent PROGRAM"),
        ("ssh", "Run the agent there"),
    ],
)
def test_a_stand_in_for_a_command_that_runs_its_program_elsewhere(name, advice):
    script(name, b'#!/bin/sh\necho "preload=$LD_PRELOAD"; exit 7\n')
    lines = lines_of(f"./{name}")
    assert advice in lines[0]
    assert ("preload=" in lines) == (name == "apptainer")


def test_env_that_clears_the_environment():
    compile_job()
    lines = lines_of("env", "-i", "./job")
    assert "env -i gpuprof-agent PROGRAM" in lines[0] and "ran" in lines


def test_an_ordinary_program_gets_no_warning():
    compile_job()
    assert not [line for line in lines_of("./job") if "trace" in line and "gpuprof: " in line]
