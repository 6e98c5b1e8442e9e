"""Reading headers, stock Triton's among them, and what the linker refuses."""

import itertools
import random

import pytest

from explorer.aot import LinkerError, link
from explorer.cli import main
from tests.aot.c_programs import cc, needs_cc

SIGNATURE = "void* x, int32_t n"


def directive(name="k_ab12_0d", signature=SIGNATURE, algorithm="64_warps4xstages3", backend="cpu"):
    return f"// tt-linker-backend: {backend}\n// tt-linker: {name}:{signature}:{algorithm}\n"


@pytest.fixture
def headers(tmp_path):
    numbers = itertools.count()

    def write(*texts):
        paths = [tmp_path / f"h{next(numbers)}.h" for _ in texts]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return paths

    return write


def hints_of(library):
    (variant,) = library.kernels[0].algorithms[0].variants
    return [parameter.hint for parameter in variant.parameters]


def test_any_suffix_is_read_in_both_of_tritons_spellings(headers):
    chance, letters = random.Random(0), {None: "", 1: "c", 16: "d"}
    for _ in range(200):
        hints = chance.choices([None, None, 1, 16], k=chance.randint(1, 25))
        signature = ", ".join(f"int32_t a{i}" for i in range(len(hints)))
        in_full = "".join(f"{i}{letters[hint]}" for i, hint in enumerate([*hints, None, None]))
        short = "".join(f"{i}{letters[hint]}" for i, hint in enumerate(hints) if hint)
        for suffix in (in_full, short):
            assert hints_of(link(headers(directive(f"my_k_ab12_{suffix}", signature)))) == hints


@pytest.mark.parametrize("pointer", ["void* x", "void *x", "void * x", "const float*x", "CUdeviceptr x"])
def test_a_pointer_may_be_written_in_any_way(headers, pointer):
    library = link(headers(directive(signature=f"{pointer}, unsigned int n")))
    assert "if ((uintptr_t)x % 16 == 0)\n    return k_ab12_0d(stream, x, n);" in library.source


def test_a_header_that_names_no_backend_is_known_by_its_types(headers):
    old = "// tt-linker: k_ab_0:hipDeviceptr_t x:a\nhipError_t k_ab_0(hipStream_t stream, hipDeviceptr_t x);"
    assert link(headers(old)).backend == "hip"
    assert link(headers("// tt-linker: k_ab12_0d1:CUdeviceptr x, int32_t n:a")).backend == "cuda"


def test_the_way_a_header_was_saved_makes_no_difference(headers):
    clean = directive()
    spaced = "\n  //  tt-linker-backend :  cpu \n"
    spaced += "\t//tt-linker:  k_ab12_0d : void *  x ,int32_t\tn : 64_warps4xstages3 "
    saved = ["\ufeff" + clean, clean.replace("\n", "\r\n"), spaced, ("// größe\n" + clean).encode("cp1252")]
    assert {link(path).source for path in headers(clean, *saved)} == {link(headers(clean, clean)).source}


def test_the_most_specialised_variant_comes_first_and_one_that_equals_1_has_its_fallback(headers):
    wide = "void* x, int64_t n"
    library = link(
        headers(
            directive("k_a_", wide),
            directive("k_b_0d1c", algorithm="64x1_warps4xstages3"),
            directive("k_c_0d", wide),
            directive("k_d_0d", wide, algorithm="0.5x-1_warps4xstages3"),
        )
    )
    assert [library.branch(*call).taken for call in [(32, 1), (32, 2), (4, 1)]] == [
        "k_b_0d1c",
        "k_c_0d",
        "k_a_",
    ]
    assert library.branch(4, 1, algo_id=1).taken is None
    assert "k(void *stream, void* x, int64_t n, int algo_id)" in library.header


@needs_cc
def test_several_kernels_link_together_and_every_name_is_prefixed(headers, tmp_path):
    paths = headers(directive(), directive("exp_ab12_", "double algo_id", "0.5x-1_warps4xstages3"))
    library = link(paths, tmp_path / "out", prefix="my_")
    cc(tmp_path, "-c")
    declared = [
        line.partition("(")[0].split()[-1] for line in library.header.splitlines() if line.endswith(");")
    ]
    assert len(declared) == 16 and all(
        name.removeprefix("un").removeprefix("load_")[:3] == "my_" for name in declared
    )


def test_linking_a_whole_folder_again_skips_the_last_output(headers, tmp_path, capsys):
    headers(directive())
    for _ in range(2):
        assert main(["link", *map(str, tmp_path.glob("*.h")), "-o", str(tmp_path / "out")]) == 0
    assert "skipped" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ([directive("k")], r"h0.h:2: 'k' is not a valid kernel name"),
        ([directive("k-1_ab_0d")], r"h0.h:2: .* not a valid kernel name"),
        ([directive("kä_ab_0d")], r"h0.h:2: .* not a valid kernel name"),
        ([directive(signature="void* x, n")], r"h0.h:2: .*'n' is not a C type and a name"),
        ([directive(signature="void* x) {")], r"h0.h:2: The signature is not valid"),
        ([directive(signature="void* x, int x")], r"h0.h:2: .*two parameters have one name"),
        ([directive(algorithm="a b")], r"h0.h:2: 'a b' is not a valid name"),
        ([directive("k_ab_0x")], r"h0.h:2: '0x' is not a valid suffix"),
        ([directive("k_ab_1d0d")], r"h0.h:2: '1d0d' is not a valid suffix"),
        ([directive("k_ab_2d")], r"h0.h:2: The suffix '2d' does not fit"),
        ([directive("k_ab_0c")], r"h0.h:2: The suffix '0c' does not fit"),
        (
            [directive("k_ab_1c") + f"int k_ab_1c(void *stream, {SIGNATURE});"],
            r"h0.h:2: The suffix '1c' does not",
        ),
        (["// tt-linker: k_ab_0d:void* x"], r"h0.h:1: A directive reads"),
        ([directive(backend="tpu")], r"h0.h:1: The backend 'tpu'"),
        (
            [directive(), directive("k_cd_", "void* x")],
            r"h1.h:2: .* has the signature \(void\* x\), .*h0.h:2",
        ),
        ([directive(), directive("k_cd_", "void* x, double n", "other")], r"h1.h:2: .* has the signature"),
        (
            [directive(), directive("j_cd_", backend="cuda")],
            r"h1.h:2: j_cd_ is for cuda, but .*h0.h:2\) is for cpu",
        ),
        ([directive(), directive("k_cd_0d")], r"h1.h:2: k_cd_0d could never be called"),
        (
            [
                f"// tt-linker-parameters: 0:*fp{n} 1:i32\n" + directive(f"k_{n}_{s}")
                for n, s in [(16, ""), (32, "0d")]
            ],
            r"h1.h:3: k_32_0d takes x as \*fp32, but .* as \*fp16",
        ),
        ([directive("exp_ab_0d")], r"h0.h:2: The name exp is taken in C"),
        (["int f(void);\n", ""], r"h0.h:1, .*h1.h:1: no tt-linker directive"),
        ([directive().encode("utf-16")], r"h0.h:1: A header is UTF-8"),
        ([directive() + " " * 2**20], r"h0.h:1: .* at most 1 MiB"),
    ],
)
def test_bad_input_is_refused_at_its_line_and_the_old_output_stays(headers, tmp_path, texts, message):
    paths = headers(*texts)
    (tmp_path / "out.c").write_text("old")
    with pytest.raises(LinkerError, match=message):
        link(paths, tmp_path / "out")
    assert (
        set(tmp_path.iterdir()) == {*paths, tmp_path / "out.c"} and (tmp_path / "out.c").read_text() == "old"
    )


def test_a_bad_prefix_a_missing_file_and_an_output_over_an_input_are_refused(headers, tmp_path):
    (path,) = headers(directive())
    with pytest.raises(LinkerError, match="prefix"):
        link(path, prefix="1;")
    with pytest.raises(LinkerError, match=r"absent\.h: No such file"):
        link(tmp_path / "absent.h")
    with pytest.raises(LinkerError, match="header of a variant"):
        link(path, path)
    assert path.read_text() == directive()
