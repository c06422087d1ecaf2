"""`nox` runs the tests; .ci/run also runs the tagged sessions. Each fetches what it needs."""

import functools
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["tests"]

PROJECT = nox.project.load_toml("pyproject.toml")
BUILD_TOOLS = [
    *PROJECT["build-system"]["requires"],
    *PROJECT["tool"]["scikit-build"]["build"]["requires"],
]
BUILD = Path("build").resolve()
PYTEST = ("-m", "pytest", "--numprocesses=auto", "--dist=worksteal")

# .ci/run starts nox twice, and hands the second the wheel that the first built.
built_wheels = [Path(path) for path in [os.environ.get("BUILT_WHEEL")] if path]


def group(*names: str) -> tuple[str, ...]:
    return nox.project.dependency_groups(PROJECT, *names)


def install_project(session: nox.Session, *others: str) -> None:
    """Sessions that run together share one build."""
    if not built_wheels:
        folder = Path(session.create_tmp()).resolve()
        session.run("pip", "wheel", ".", "--no-deps", "--wheel-dir", folder, silent=True)
        built_wheels.extend(folder.glob("*.whl"))
    session.install(*map(str, built_wheels), *others)


def conda_prefix(session: nox.Session, name: str, *specs: str) -> Path:
    prefix = BUILD / name
    if not (prefix / "complete").exists():
        session.install("py-rattler")
        session.run("python", "tools/conda_install.py", prefix, *specs)
    return prefix


def use_lavapipe(session: nox.Session, driver: Path | None = None) -> None:
    """Makes Mesa's software device the only one, and has the validation layers watch it."""
    prefix = conda_prefix(
        session, "lavapipe", "mesa-lavapipe=26", "libvulkan-loader", "vulkan-validation-layers"
    )
    session.env.update(
        LD_LIBRARY_PATH=str(prefix / "lib"),
        VK_DRIVER_FILES=str(driver or next(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"))),
        VK_LAYER_PATH=str(prefix / "share/vulkan/explicit_layer.d"),
        VK_INSTANCE_LAYERS="VK_LAYER_KHRONOS_validation",
        VK_LAYER_VALIDATE_SYNC="1",
    )


def cmake(session: nox.Session, name: str, *options: str) -> Path:
    session.run(
        "cmake", "-S.", f"-B{BUILD / name}", "-GNinja", *options, silent=True, external=True
    )
    return BUILD / name


def compile_units(session: nox.Session, folder: Path, files: str, *options: str) -> None:
    """Those of a configured build whose paths match."""
    for unit in json.loads((folder / "compile_commands.json").read_text()):
        if re.search(files, unit["file"]):
            with session.chdir(unit["directory"]):
                session.run(*shlex.split(unit["command"]), *options, external=True, log=False)


def build_self_check(session: nox.Session, name: str, *options: str) -> Path:
    session.install("ninja")
    folder = cmake(session, name, "-DTILEGEMM_PYTHON=OFF", "-DCMAKE_BUILD_TYPE=Release", *options)
    session.run("cmake", "--build", folder, silent=True, external=True)
    return folder / "self_check"


@nox.session
def tests(session: nox.Session) -> None:
    """The tests, on every CPU kernel of this machine and on lavapipe."""
    install_project(session, *group("test"))
    use_lavapipe(session)
    session.run(
        "python", *PYTEST, "-m", "not (interop or exhaustive or other_gpus)", *session.posargs
    )


@nox.session(tags=["installed"])
def exhaustive(session: nox.Session) -> None:
    """The rest of the sweeps that `tests` samples: more seeds, sizes, types and tiles."""
    install_project(session, *group("test"))
    use_lavapipe(session)
    # These two families share gemv's shader. All of their sweeps would take too long on lavapipe.
    # So would the large tiles of `fragments`, which no software device is given.
    chosen = "(random or not (interleaved or batched)) and not (spare_subgroups and fragments)"
    session.run("python", *PYTEST, "-m", "exhaustive", "-k", chosen, *session.posargs)


@nox.session(tags=["source"])
def lint(session: nox.Session) -> None:
    """The linters, the formatters and the type checker."""
    session.install(*group("lint"), *BUILD_TOOLS)
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("cython-lint", *Path("src/pyx").glob("*.p*"))
    patterns = ("src/**/*.[ch]pp", "tests/**/*.[ch]pp", "shaders/*/*")
    native = [path for pattern in patterns for path in Path().glob(pattern)]
    session.run("clang-format", "--dry-run", "--Werror", *native, log=False)


@nox.session(tags=["source"])
def tidy(session: nox.Session) -> None:
    """clang-tidy, on what this machine's build compiles."""
    session.install("clang-tidy==23.*", "ninja", *BUILD_TOOLS)
    # Clang does not know the GCC flag that the second option leaves out.
    options = ("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DHAS_STRINGOP_STRATEGY=OFF")
    folder = cmake(session, "tidy", *options)
    session.run("cmake", "--build", folder, "--target", "shaders", silent=True, external=True)
    # These three take minutes, and only instantiate templates that the other sets have too.
    files = r"/src/cpp/(?!cpu/arch/avx(2|512|512_vnni)\.cpp)|vulkan_runtime.dir"
    session.run("run-clang-tidy.py", "-quiet", "-p", folder, files)


@nox.session(tags=["installed"])
def interop(session: nox.Session) -> None:
    """The tests that need PyTorch, JAX, a Dask cluster or a model from Hugging Face."""
    examples = PROJECT["project"]["optional-dependencies"]["examples"]
    install_project(session, *examples, *group("test", "interop"))
    use_lavapipe(session)
    session.run("python", *PYTEST, "-m", "interop")


@nox.session(tags=["installed"])
def old_driver(session: nox.Session) -> None:
    """The Vulkan tests on the system's lavapipe, which in Debian 12 has no matrix units."""
    install_project(session, *group("test"))
    use_lavapipe(session, next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")))
    files = [f"tests/api/test_{name}.py" for name in ("properties", "known_faults")]
    session.run("python", *PYTEST, "-m", "vulkan and not exhaustive", "-k", "not coopmat", *files)


@nox.session(tags=["installed"])
def other_gpus(session: nox.Session) -> None:
    """The shaders through RADV's compiler for two AMD cards, and translated for Metal."""
    install_project(session, *group("test"), "ninja", *BUILD_TOOLS)
    folder = cmake(session, "shaders")
    session.run("cmake", "--build", folder, "--target", "shaders", silent=True, external=True)
    session.run(
        "tools/cardless_radv.sh", BUILD / "radv", folder / "downloads/sdk/include", external=True
    )
    # The system's loader is too old to pass the query for matrix units on to the wrapper.
    loader = conda_prefix(session, "loader", "libvulkan-loader")
    session.env.update(
        LD_LIBRARY_PATH=f"{BUILD}/radv/usr/lib/x86_64-linux-gnu:{loader}/lib",
        VK_DRIVER_FILES=str(BUILD / "radv/driver.json"),
        COMPILED_SHADERS=str(folder / "shaders"),
    )
    session.run("python", *PYTEST, "tests/vulkan/test_other_compilers.py")


@nox.session(tags=["installed"])
def old_cpus(session: nox.Session) -> None:
    """The extension on emulated CPUs without AVX and without AVX-512."""
    # Python would be slow to make its bytecode under the emulator.
    install_project(session, "--compile", "ml_dtypes", "mpmath", "pytest")
    session.env["OPENBLAS_CORETYPE"] = None  # A pinned kernel would crash the reference.
    for cpu, best in (("Nehalem", "generic"), ("Haswell,check=off", "avx2")):
        python = ("qemu-x86_64", "-cpu", cpu, f"{session.bin}/python")
        test = f"tests/api/test_properties.py::test_random_calls_on_the_cpu[cpu-{best}-0]"
        session.run(*python, "-m", "pytest", "--quiet", test, external=True)


@nox.session(tags=["source"])
def oldest_compiler(session: nox.Session) -> None:
    """GCC 11 accepts every C++ file."""
    session.install("ninja", *BUILD_TOOLS)
    options = ("CXX_COMPILER=g++-11", "CXX_COMPILER_LAUNCHER=", "EXPORT_COMPILE_COMMANDS=ON")
    folder = cmake(session, "gcc11", *(f"-DCMAKE_{option}" for option in options))
    generated = ("shaders", "cython")
    session.run("cmake", "--build", folder, "--target", *generated, silent=True, external=True)
    compile_units(session, folder, "", "-fsyntax-only")


@nox.session(tags=["source"])
@nox.parametrize(
    ("system", "target"),
    [("Darwin", "aarch64-macos.13.3"), ("Windows", "x86_64-windows-gnu")],
    ids=["macos", "windows"],
)
def cross(session: nox.Session, system: str, target: str) -> None:
    """Zig's Clang compiles the files that depend on the system or, with `-- all`, every file."""
    session.install("ziglang==0.17.*", "ninja", *BUILD_TOOLS)
    python = f"{Path(session.bin).resolve()}/python"
    folder = cmake(
        session,
        system.lower(),
        "-DTILEGEMM_PYTHON=OFF",
        "-DTILEGEMM_COMPILE_RUNTIME=ON",
        f"-DPython_EXECUTABLE={python}",
        f"-DCMAKE_SYSTEM_NAME={system}",
        f"-DCMAKE_CXX_COMPILER={python};-m;ziglang;c++;-target;{target}",
        "-DCMAKE_CXX_COMPILER_LAUNCHER=",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        # Nothing is linked, so the tools for that need not suit the system.
        "-DCMAKE_CXX_COMPILER_ID_FLAGS_ALWAYS=-c",
        "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
        f"-DCMAKE_AR={shutil.which('ar')}",
        *(f"-DCMAKE_{tool}={shutil.which('true')}" for tool in ("RANLIB", "INSTALL_NAME_TOOL")),
    )
    session.run("cmake", "--build", folder, "--target", "shaders", silent=True, external=True)
    chosen = r"/(host|scratch|thread_pool|neon_i8mm)\.cpp|vulkan_runtime.dir"
    compile_units(
        session, folder, "/src/cpp/|Unity" if session.posargs == ["all"] else chosen, "-O1"
    )


@nox.session(tags=["native"])
def arm(session: nox.Session) -> None:
    """The C++ core, cross-compiled and emulated."""
    options = ("SYSTEM_NAME=Linux", "CXX_COMPILER=aarch64-linux-gnu-g++")
    self_check = build_self_check(session, "arm", *(f"-DCMAKE_{option}" for option in options))
    everything = ["generic", "neon", "neon_dot", "neon_bf16", "neon_i8mm"]
    # The older two must find, and so run, only what they have.
    for cpu, products, count in (("max", 240, 5), ("neoverse-n1", 60, 3), ("cortex-a72", 60, 2)):
        emulator = ("qemu-aarch64", "-cpu", cpu, "-L", "/usr/aarch64-linux-gnu")
        session.run(*emulator, self_check, str(products), *everything[:count], external=True)
    llvm = conda_prefix(session, "llvm", "llvm-tools=22")
    session.run("python", "tools/arm_loops.py", self_check.parent, llvm / "bin")


# These come last of their tag, when ccache has the kernels that the tests' build compiled.
@nox.session(tags=["native"])
@nox.parametrize("checks", ["address,undefined", "thread"])
def sanitizers(session: nox.Session, checks: str) -> None:
    """The C++ core under a sanitizer, with its operands against guard pages."""
    self_check = build_self_check(
        session, checks.partition(",")[0], f"-DTILEGEMM_SANITIZE={checks}"
    )
    # The sanitizers of GCC 12 cannot start under the address randomisation of newer kernels.
    session.run(
        "setarch",
        "--addr-no-randomize",
        self_check,
        "400" if checks == "thread" else "1000",
        external=True,
    )


@nox.session(tags=["installed"])
@nox.parametrize(
    ("interpreter", "compiler", "pins"),
    [
        ("python=3.10", "g++", ["numpy==1.24.*", "dask==2024.1.0"]),
        ("python-freethreading=3.14", "clang++-16", []),
    ],
    ids=["oldest", "newest"],
)
def wheel(session: nox.Session, interpreter: str, compiler: str, pins: list[str]) -> None:
    """The sdist builds a wheel that passes auditwheel, and the tests away from the checkout."""
    session.install("build", "auditwheel", "patchelf")
    work = Path(session.create_tmp()).resolve()
    session.run("python", "-m", "build", "--sdist", "--outdir", work / "sdist", silent=True)
    shutil.unpack_archive(next((work / "sdist").iterdir()), work / "unpacked")
    [source] = (work / "unpacked").iterdir()
    session.env["CCACHE_BASEDIR"] = str(source)
    session.env["CXX"] = compiler
    if compiler != "g++":  # It shares nothing with the other builds, and takes half as long so.
        session.env["CMAKE_ARGS"] = "-DCMAKE_CXX_FLAGS_RELEASE=-O1"
    base = conda_prefix(session, interpreter.replace("=", ""), interpreter) / "bin/python"
    session.run(base, "-m", "venv", work / "venv", external=True)
    python = functools.partial(session.run, work / "venv/bin/python", external=True)
    python("-m", "pip", "wheel", "--no-deps", "-w", work / "built", source, silent=True)
    session.run("auditwheel", "repair", "-w", work / "repaired", *(work / "built").iterdir())
    [repaired] = (work / "repaired").iterdir()
    if repaired.stat().st_size >= 10_000_000:
        session.error(f"{repaired.name} is {repaired.stat().st_size} bytes; the limit is 10 MB")
    python("-m", "pip", "install", repaired, *pins, *group("test"), silent=True)

    use_lavapipe(session)
    session.chdir(source)
    python(*PYTEST, "-m", "not (interop or vulkan or exhaustive)", "-k", "not avx and not amx")
    python(*PYTEST, "-k", "test_vulkan_arrays or share_no_scratch")
