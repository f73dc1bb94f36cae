"""The installed tree and the tarball work from anywhere."""

import json
import re

from support.product import BUILD, MPIRUN, ROOT, counts, run


def assert_profiles(prefix, folder):
    trainer = prefix / "lib/gpuprof/examples/train_cpu"
    run(*MPIRUN, "-np", 2, prefix / "bin/gpuprof-agent", "-o", folder, trainer, "--steps=3")
    result = json.loads(run(prefix / "bin/gpuprof", "report", folder, "--json", "--all").stdout)
    assert counts(result)["allreduce", 2, 2**19] == 12


def libraries_of(program):
    return dict(re.findall(r"(\S+) => (.+) \(0x", run("ldd", program).stdout))


def test_install(tmp_path, folder):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    assert_profiles(tmp_path / "prefix", folder)


def test_the_tarball_carries_its_libraries(tmp_path, folder):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    prefix = tmp_path / "a place"
    prefix.mkdir()
    run("tar", "-xzf", *tmp_path.glob("*.tar.gz"), "-C", prefix, "--strip-components=1")
    for program in prefix / "bin/gpuprof", prefix / "bin/gpuprof-agent":
        libraries = libraries_of(program)
        outside = {name for name, path in libraries.items() if not path.startswith(str(prefix))}
        assert "libzmq.so.5" in libraries
        assert outside <= {"libc.so.6", "libm.so.6", "libresolv.so.2", "libpthread.so.0"}
    assert libraries_of(prefix / "lib/gpuprof/libgpuprof-tracer.so").keys() == {"libc.so.6"}
    assert "--ranks" in run(prefix / "bin/gpuprof-sweep", "--help").stdout
    assert (prefix / "share/gpuprof/slurm/sweep.sbatch").exists()
    assert_profiles(prefix, folder)


def test_without_cuda_the_rest_builds_and_cmake_says_so(tmp_path, folder):
    build = tmp_path / "build"
    flags = "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON", "-DCMAKE_BUILD_TYPE=Debug"
    said = run("cmake", "-S", ROOT, "-B", build, *flags).stderr
    assert "everything but the GPU tracer will be built" in said
    run("cmake", "--build", build, "--parallel", 2)
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    assert_profiles(tmp_path / "prefix", folder)
