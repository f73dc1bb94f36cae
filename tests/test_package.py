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
    assert (tmp_path / "prefix/share/man/man1/gpuprof-report.1").exists()
    assert (tmp_path / "prefix/share/bash-completion/completions/gpuprof-agent").exists()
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
    flags = "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON", "-DCMAKE_BUILD_TYPE=None"
    said = run("cmake", "-S", ROOT, "-B", build, *flags).stderr
    assert "everything but the GPU tracer will be built" in said
    run("cmake", "--build", build, "--parallel", 2)
    run("cmake", "-S", ROOT, "-B", build)
    assert "Building" not in run("cmake", "--build", build).stdout
    run("cmake", "--install", build, "--prefix", tmp_path / "prefix")
    assert_profiles(tmp_path / "prefix", folder)


def test_a_release_is_refused_for_what_a_node_may_lack(tmp_path):
    def faults(glibc, *flags):
        run("cc", "-shared", "-fPIC", "part.c", "-o", "tree/lib/gpuprof/bundled/libpart.so", *flags)
        done = run(ROOT / "cmake/check-release.sh", "tree", glibc, status=None)
        assert bool(done.returncode) == bool(done.stderr)
        return done.stderr

    (tmp_path / "tree/lib/gpuprof/bundled").mkdir(parents=True)
    (tmp_path / "part.c").write_text("int gettid(void); int part(void) { return gettid(); }")
    assert "has no licence" in faults("2.30")
    (tmp_path / "tree/share/doc/gpuprof/licences").mkdir(parents=True)
    (tmp_path / "tree/share/doc/gpuprof/licences/libpart.so.txt").write_text("terms")
    assert faults("2.30", "-Wl,-rpath,$ORIGIN") == ""
    assert "needs GLIBC_2.30, which is above 2.28" in faults("2.28")
    assert "'/opt/build', outside" in faults("2.30", "-Wl,-rpath,$ORIGIN:/opt/build")
    assert "needs libz.so.1" in faults("2.30", "-Wl,--no-as-needed", "-lz")
