"""What the programs for a GPU machine share: its settings, its compilers, and the package."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
JOB_SECONDS = 90

MPIRUN = ["mpirun", "--oversubscribe", "--bind-to", "none"]
# NCCL lets ranks share a GPU if each seems to be on a host of its own.
OWN_HOST = ["sh", "-c", 'NCCL_HOSTID=rank-$OMPI_COMM_WORLD_RANK exec "$@"', "-"]
ENVIRONMENT = os.environ | {
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_FAMILY": "AF_INET",
    "NCCL_NET": "Socket",
    "NCCL_NET_PLUGIN": "none",
    "NCCL_IB_DISABLE": "1",
    "NCCL_RAS_ENABLE": "0",
    "GLOO_SOCKET_IFNAME": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def limited(seconds, *command):
    return ["timeout", "-k", "5", str(seconds), *map(str, command)]


def call(*command, seconds=JOB_SECONDS):
    words = limited(seconds, *command)
    done = subprocess.run(
        words, env=ENVIRONMENT, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise RuntimeError(f"{shlex.join(words)}: status {done.returncode}\n{done.stderr[-3000:]}")
    return done.stdout


def parse_options(parser):
    """Adds the two arguments that all take, makes the output folder and names the GPU."""
    parser.add_argument("package", type=Path, help="the tarball that cpack made")
    parser.add_argument("out", type=Path, help="a new folder, for the runs and their reports")
    options = parser.parse_args()
    if not shutil.which("nvidia-smi"):
        parser.error("this machine has no nvidia-smi, so no GPU")
    if options.out.exists():
        parser.error(f"{options.out} exists")
    options.out.mkdir(parents=True)
    options.out = options.out.resolve()
    options.gpu = call("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    print(options.gpu, end="", flush=True)
    return options


def attempt(check, *arguments):
    """Prints what a check yields, (passed, text), as it comes. Gives how many failed."""
    failures = 0
    try:
        for passed, text in check(*arguments):
            print(f"{'pass' if passed else 'FAIL'} {check.__name__}: {text}\n", end="", flush=True)
            failures += not passed
    except (RuntimeError, LookupError, TypeError, ValueError) as error:
        print(f"FAIL {check.__name__}: {type(error).__name__}: {error}", flush=True)
        failures += 1
    return failures


def bytes_in(folder):
    """Of the recording, which the page that is made from it is no part of."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "report.html")
    return sum(path.stat().st_size for path in files)


def compile_with_nccl(source, program):
    mpi = [f"-I{folder}" for folder in call("mpicc", "--showme:incdirs").split()]
    mpi += [f"-L{folder}" for folder in call("mpicc", "--showme:libdirs").split()]
    call("nvcc", "-arch=native", "-o", program, source, *mpi, "-lmpi", "-lnccl")
    return program


class Package:
    def __init__(self, tarball, scratch):
        self.prefix = scratch / "package"
        self.prefix.mkdir()
        call("tar", "-xzf", tarball, "-C", self.prefix, "--strip-components=1")
        self.agent = self.prefix / "bin/gpuprof-agent"
        self.gpuprof = self.prefix / "bin/gpuprof"
        self.sweep = self.prefix / "bin/gpuprof-sweep"
        self.examples = self.prefix / "lib/gpuprof/examples"

    def text(self, run):
        return call(self.gpuprof, "report", run)

    def report(self, run, *flags):
        return json.loads(call(self.gpuprof, "report", run, "--json", *flags))

    def compile_with_cupti(self, source, library):
        toolkit = Path(shutil.which("nvcc")).resolve().parent.parent
        (cupti,) = (self.prefix / "lib/gpuprof/cupti").iterdir()
        flags = [f"-I{toolkit}/include", f"-I{toolkit}/extras/CUPTI/include", "-shared", "-fPIC"]
        flags += ["-O2", f"-Wl,-z,nodelete,-rpath,{cupti.parent}"]
        call("cc", *flags, "-o", library, source, cupti)
        return library
