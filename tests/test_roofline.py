"""Rooflines of real recordings, in the forms in which people keep them."""

import csv
import io
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pytest import approx
from support.browser import chromium
from support.names import AWKWARD
from support.product import GPUPROF, ROOT, reference_file, run, study, text, warned
from support.simulated import ranks, write

H100, NCU = ROOT / "tests/ncu/h100.csv", ROOT / "tests/ncu/ncu"
_, TABLE = re.split(r'(?="ID")', H100.read_text(), maxsplit=1)
HEADER, *ROWS = csv.reader(io.StringIO(TABLE))
KERNEL, CC, NAME, UNIT, VALUE = 4, 10, 12, 13, 14


def kernels(*arguments):
    return {re.split(r"[(<]", k["name"])[0]: k for k in study("roofline", *arguments)["kernels"]}


def refusal(*arguments, status=1):
    done = run(GPUPROF, "roofline", *arguments, status=status)
    assert done.stdout == ""
    return done.stderr


def save(rows, name="saved.csv", header=HEADER, encoding="utf-8", before="", **dialect):
    with open(name, "w", encoding=encoding, newline="") as file:
        file.write(before)
        csv.writer(file, **{"quoting": csv.QUOTE_ALL} | dialect).writerows([header, *rows])
    return name


def changed(column, change, rows=ROWS):
    return [[*row[:column], change(row), *row[column + 1 :]] for row in rows]


def renumbered(spell):
    """`spell` gets each value as a number."""
    numeric = re.compile(r"[\d,.]+").fullmatch
    return changed(
        VALUE, lambda r: spell(float(r[VALUE].replace(",", ""))) if numeric(r[VALUE]) else r[VALUE]
    )


def of(kernel):
    return [row for row in ROWS if row[KERNEL].startswith(kernel)]


def test_an_h100s_kernels_land_near_their_roofs():
    result = study("roofline", H100)
    found = kernels(H100)
    triad, gemm = found["triad"], found["nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_NNT"]
    assert (triad["flops"], triad["bound"], triad["tensor_flops"]) == (2 * 2**26, "DRAM", 0)
    assert (gemm["flops"], gemm["bound"]) == (2 * 4096**3, "tensor fp16")
    assert 80 < triad["attained_pct"] < 100 and 80 < gemm["attained_pct"] < 100
    roofs = {row["name"]: row["gb_per_s"] or row["gflop_per_s"] for row in result["ceilings"]}
    # NVIDIA's data sheet has these, for dense matrices.
    assert [roofs[name] for name in ("DRAM", "fp32", "tensor fp16")] == approx(
        [3350, 67000, 989000], rel=0.01
    )
    assert {row["from"] for row in result["ceilings"]} == {"the device (NVIDIA H100 80GB HBM3)"}
    assert result["warnings"] == []


def test_an_option_overrides_the_device():
    result = study("roofline", H100, "--peak-dram", 3000)
    assert [row["from"] for row in result["ceilings"] if row["name"] == "DRAM"] == ["an option"]
    assert kernels(H100, "--peak-dram", 3000)["triad"]["attained_pct"] == approx(91.8, abs=0.1)


def reference(name, *flags):
    return kernels(reference_file(f"data/ncu/{name}.csv"), *flags)


def test_the_reference_values():
    triad, chain, gemm = map(
        reference("h200-tensor-ops").get,
        ("triad", "fma_chain", "nvjet_sm90_hsh_256x128_64x4_1x2_h_bz_coopA_NNT"),
    )
    assert (triad["launches"], triad["flops"], chain["flops"]) == (2, 268435456, 34359738368)
    assert gemm["flops"] == gemm["tensor_flops"] == 137438953472
    (gpp,) = reference("gpp-fp64-cc89").values()
    assert gpp["gflop_per_s"] == approx(86.64, abs=0.005) and gpp["bound"] is None
    assert gpp["intensity"] == approx({"dram": 7.648, "l2": 6.827, "l1": 3.359}, abs=0.0005)
    (gpp,) = reference(
        "gpp-fp64-cc89", "--peak-dram=256", "--peak-fp64=180", "--peak-fp32=1e4"
    ).values()
    assert (gpp["bound"], gpp["attained_pct"]) == ("fp64", approx(47, abs=0.1))
    naive = reference("gemm-smsp-cc80")["void gemm_v0"]
    assert naive["gflop_per_s"] == approx(1858.25, abs=0.005) and not naive["lower_bound"]
    assert naive["intensity"]["dram"] == approx(15.637, abs=0.0005)


def test_the_references_that_have_no_answer():
    classic = study("roofline", reference_file("data/ncu/h200-classic-metrics.csv"))
    assert classic["kernels"][-1]["flops"] is None and warned(classic, "tensor FLOPs are unknown")
    assert "LaunchFailed" in refusal(reference_file("data/ncu/gpp-nan-cc89.csv"))


@pytest.mark.parametrize(
    ("capability", "flops"), [("7.0", 512 * 2097152), ("7.5", None), ("", None)]
)
def test_an_instruction_is_512_flops_only_on_volta(capability, flops):
    rows = [row for row in of("nvjet_sm90_tst") if "ops_path" not in row[NAME]]
    name = save(changed(CC, lambda row: capability, rows))
    assert [row["flops"] for row in kernels(name).values()] == [flops]
    assert capability or [row["flops"] for row in kernels(name, "--cc=7.0").values()] == [
        512 * 2097152
    ]


def test_parts_of_a_tensor_counter_and_integers_are_not_added():
    rows = of("nvjet_sm90_tst")
    (whole,) = (row for row in rows if row[NAME].endswith("bf16_dst_fp32.sum"))
    parts = [
        [*whole[:NAME], f"sm__ops_path_tensor_{kind}.sum", *whole[UNIT:]]
        for kind in ("src_bf16_dst_fp32_sparsity_off", "op_hgmma_src_bf16_dst_fp32", "src_int8")
    ]
    assert [row["flops"] for row in kernels(save(rows + parts)).values()] == [2 * 4096**3]


def scaled(row):
    units = {
        "byte": ("Mbyte", 1e6),
        "hz": ("cycle/nsecond", 1e9),
        "byte/cycle": ("Kbyte/cycle", 1e3),
    }
    if row[UNIT] not in units:
        return row
    unit, factor = units[row[UNIT]]
    return [*row[:UNIT], unit, f"{float(row[VALUE].replace(',', '')) / factor:.6f}"]


def raw_page():
    units = {row[NAME]: row[UNIT] for row in ROWS}
    launches = {}
    for row in ROWS:
        launches.setdefault(tuple(row[: CC + 1]), []).append(row[VALUE])
    rows = [[*head, *values] for head, values in launches.items()]
    return save(
        [[""] * (CC + 1) + list(units.values()), *rows], header=HEADER[: CC + 1] + list(units)
    )


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "output above": lambda: save(ROWS, before='"loss\n1,2,3,4,5,6\nProcess ID: 7\ndone.'),
    "raw page": raw_page,
    "scaled units": lambda: save(map(scaled, ROWS)),
    "smsp": lambda: save(changed(NAME, lambda row: row[NAME].replace("sm__", "smsp__"))),
    "spreadsheet": lambda: save(
        renumbered("{:.6G}".format),
        encoding="utf-8-sig",
        before="==PROF== Connected,,,,\r\n",
        quoting=csv.QUOTE_MINIMAL,
    ),
    "mark first": lambda: save(ROWS, encoding="utf-8-sig"),
    "semicolons": lambda: save(renumbered(european), delimiter=";", quoting=csv.QUOTE_MINIMAL),
    "tabs and spaces": lambda: save(
        renumbered(lambda n: european(n).replace(".", "\u202f")), delimiter="\t"
    ),
    "sorted": lambda: save(sorted(ROWS, key=lambda row: row[NAME])),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it(form):
    def figures(found):
        keys = "time_ns", "flops", "attained_pct"
        return [
            x
            for _, k in sorted(found.items())
            for x in (*map(k.get, keys), *k["intensity"].values())
        ]

    name = FORMS[form]()
    assert figures(kernels(name)) == approx(figures(kernels(H100)), rel=1e-3)
    assert bool(warned(study("roofline", name), "rounded")) == (
        form in ("scaled units", "spreadsheet")
    )


def test_outputs_one_after_another_are_summed():
    Path("both.csv").write_text(2 * (H100.read_text() + "100\nthe program's last words\n"))
    assert (kernels("both.csv")["triad"]["launches"], kernels("both.csv")["triad"]["flops"]) == (
        2,
        2**28,
    )


def test_failed_and_cut_launches_are_left_out_and_named():
    failed = changed(VALUE, lambda row: "nan" if row[KERNEL].startswith("triad") else row[VALUE])
    Path("cut.csv").write_bytes(Path(save(failed)).read_bytes()[:-5])
    result = study("roofline", "cut.csv")
    assert len(result["kernels"]) == 5 and warned(result, 'and are left out: "triad(')
    assert warned(result, 'cut short, are left out: "sm90_xmma')


def test_missing_counts_give_a_lower_bound():
    name = save(row for row in of("triad") if "op_d" not in row[NAME] and "lts__" not in row[NAME])
    result = study("roofline", name)
    (triad,) = result["kernels"]
    assert (triad["lower_bound"], triad["fp64_flops"], triad["intensity"]["l2"]) == (
        True,
        None,
        None,
    )
    assert warned(result, "lacks the counts for: L2, fp64") and ">=465" in text(
        name, command="roofline"
    )


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: "absent.csv", "No such file"),
        (lambda: ".", "Is a directory"),
        (lambda: save([], header=["a", "b"]), "no table of Nsight Compute's"),
        (lambda: save([]), "a header, but no launch"),
        (lambda: save(ROWS, encoding="utf-16"), "is not UTF-8"),
        (lambda: save(changed(VALUE, lambda row: "1,280")), "decimals or thousands"),
        (
            lambda: save([*ROWS, [*ROWS[1][:NAME], "dram__bytes_read.sum", "byte", "1,28"]]),
            "decimal mark",
        ),
        (lambda: save(changed(VALUE, lambda row: "#####")), "is '#####', which is no count"),
        (lambda: save(changed(UNIT, lambda row: "furlong")), "unknown unit 'furlong'"),
        (
            lambda: save(
                row for row in ROWS if "cycles" not in row[NAME] and "gpu__" not in row[NAME]
            ),
            "lack their time",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(make, cause):
    assert cause in refusal(make())


@pytest.mark.parametrize("seed", range(2))
def test_damaged_files_never_crash(seed):
    chance, data = (
        random.Random(seed),
        bytearray(Path(save(of("triad") + of("nvjet"))).read_bytes()),
    )
    for _ in range(25):
        for _ in range(8):
            at = chance.randrange(len(data))
            data[at : at + chance.randrange(3)] = chance.choice(
                [b"9e307", b"0", b'"', b"\n", b"\xff", b"9" * 30]
            )
        Path("damaged.csv").write_bytes(data)
        done = run(GPUPROF, "roofline", "damaged.csv", "--svg", "chart.svg", status=None)
        assert done.returncode in (0, 1), done.stderr
        assert done.returncode or not re.search("nan|inf", Path("chart.svg").read_text())


def classes(file, name):
    return [one for one in ElementTree.parse(file).iter() if one.get("class") == name]


def test_versions_make_a_path():
    def version(name, kernel, speed):
        def cycles(row):
            return str(576000 // speed) if row[NAME] == "sm__cycles_elapsed.avg" else row[VALUE]

        return save(changed(KERNEL, lambda row: kernel, changed(VALUE, cycles, of("triad"))), name)

    files = version("a.csv", "add", 1), version("b.csv", "add", 2), version("c.csv", "add_v2", 6)
    rows = study("roofline", *files, "--svg", "chart.svg")["kernels"]
    assert [(row["previous"], row["speedup"]) for row in rows] == [(None, None), (1, 2), (2, 3)]
    assert [len(classes("chart.svg", name)) for name in ("marker", "version")] == [
        9 + 3,
        6,
    ]  # with the key


def test_a_run_does_not_change_which_versions_are_paired(folder):
    def version(number):
        names = {"triad": f"add_v{number}", "fma32": f"mul_v{number}"}
        rows = (changed(KERNEL, lambda _, n=new: n, of(old)) for old, new in names.items())
        return save([row for some in rows for row in some], f"{number}.csv")

    def pairs(*flags):
        rows = study("roofline", version(1), version(2), *flags)["kernels"]
        return [(row["name"], row["speedup"]) for row in rows if row["previous"]]

    ((longest, speedup),) = pairs()
    (rank,) = job = ranks(1)
    rank.kernel(longest, 0, 1)
    rank.kernel(({"add_v2", "mul_v2"} - {longest}).pop(), 1, 9)
    assert pairs("--run", write(folder, job)) == [(longest, speedup)] and speedup == 1


def test_a_marker_lies_where_its_roof_says():
    run(GPUPROF, "roofline", save(of("triad")), "--peak-dram", 795232512 / 288768, "--svg", "c.svg")
    x0, y0, x1, y1 = map(float, re.findall(r"[\d.]+", classes("c.svg", "roof")[2].get("d")))
    x, y, _ = map(float, re.findall(r"[\d.]+", classes("c.svg", "marker")[2].get("transform")))
    assert y == approx(y0 + (y1 - y0) * (x - x0) / (x1 - x0), abs=0.3)


def test_a_run_weighs_the_kernels(folder):
    names = {
        "triad": "void ns::add<(int)4, ns::Op<float>>(T2 *)",
        "fma32": "void add<8, Op<float>>(T2 *)",
    }
    rows = [
        row for old, new in names.items() for row in changed(KERNEL, lambda _, n=new: n, of(old))
    ]
    job = ranks(2)
    for rank in job:
        rank.kernel("void at::ns::add<4, at::ns::Op<float> >(float const*)", 0, 5)
        rank.kernel("void at::ns::add<8, at::ns::Op<float> >(float const*)", 5, 6)
        rank.kernel("half2_fma(__half2*, int)", 8, 10)
    result = study("roofline", save(rows + of("half")), "--run", write(folder, job))
    assert [row["step_pct"] for row in result["kernels"]] == [50, 20, 10, None]
    first = result["kernels"][0]
    assert first["step_gain_pct"] == approx(50 * (1 - first["attained_pct"] / 100))
    assert warned(result, "simulated")


def test_names_stay_text():
    names = [one.decode(errors="replace") for one in AWKWARD if b"\n" not in one]
    rows = [
        [str(i), *row[1:KERNEL], name, *row[KERNEL + 1 :]]
        for i, name in enumerate(names)
        for row in of("triad")
    ]
    run(GPUPROF, "roofline", save(rows), "--html", "page.html", "--svg", "chart.svg")
    assert "</script>" in "".join(ElementTree.parse("chart.svg").getroot().itertext())
    with chromium() as browser:
        browser.open(Path("page.html").resolve())
        assert browser.ask("document.scripts.length") == 2
        assert any("</script>" in one for one in browser.texts("#tables td"))


def test_the_input_is_never_overwritten():
    name = save(ROWS)
    assert "would change the input" in refusal(name, "--svg", name, status=2)
    assert "File exists" in refusal("--ncu", NCU, "--save", name, "--", "true")
    assert len(kernels(name)) == 7


def test_a_program_is_profiled_with_its_gpus_metrics(scratch):
    done = run(
        GPUPROF,
        "roofline",
        "--json",
        "--ncu",
        NCU,
        "--kernel",
        "tri|fma",
        "--launches",
        7,
        "--",
        "echo",
        "--json",
        "said",
    )
    assert done.stderr == "--json said\n" and "limit of 7 launches" in done.stdout
    words = Path("arguments").read_text().splitlines()
    after = dict(zip(words, words[1:], strict=False))
    wanted = re.compile(after["--kernel-name"].removeprefix("regex:")).search
    assert [bool(wanted(name)) for name in ("triad", "gemm", "ncclDevKernel_fma")] == [
        True,
        False,
        False,
    ]
    assert (after["--clock-control"], after["--launch-count"]) == ("none", "7")
    asked = after["--metrics"].split(",")
    assert len(asked) == len(set(asked)) and not any("int8" in one for one in asked)
    needed = [row for row in ROWS if row[NAME] in asked]
    assert kernels(save(needed))["triad"] | {"file": 0} == kernels(H100)["triad"] | {"file": 0}
    assert list(scratch.iterdir()) == []


def test_a_program_that_fails_still_gives_its_kernels():
    done = run(GPUPROF, "roofline", "--ncu", NCU, "--save", "kept.csv", "--", "false", status=1)
    assert "triad" in done.stdout and "status 1" in done.stderr and len(kernels("kept.csv")) == 7


def test_no_profiler_or_no_permission_says_how_to_mend_it(monkeypatch):
    assert "name it with --ncu" in refusal("--ncu", "absent", "--", "true")
    Path("log").write_text("==ERROR== ERR_NVGPUCTRPERM - no permission for the counters.\n")
    monkeypatch.setenv("SEAM_NCU_LOG", "log")
    assert "NVreg_RestrictProfilingToAdminUsers=0" in refusal("--ncu", NCU, "--", "true")


@pytest.mark.parametrize(
    "words",
    [[], ["--"], [H100, "--", "true"], [H100, "--kernel", "a"], ["--kernel", "(", "--", "true"]],
)
def test_misuse(words):
    assert "gpuprof: " in refusal(*words, status=2)
