"""A copy of the build, as `meson install` lays it out."""

from dataclasses import dataclass
from pathlib import Path

from .driver import run
from .files import SOURCE
from .findings import FINDINGS


@dataclass(frozen=True)
class Installed:
    prefix: Path

    @property
    def sbxctl(self) -> Path:
        return self.prefix / "bin/sbxctl"

    @property
    def libdir(self) -> Path:
        return next(self.prefix.rglob("libsbx.so")).parent

    def compile(self, source: Path, program: Path, *flags: str) -> Path:
        """Builds a C program against this copy, with what pkg-config says."""
        env = {"PKG_CONFIG_PATH": self.libdir / "pkgconfig"}
        found = run("pkg-config", "--cflags", "--libs", "sbx", env=env).out.split()
        needs = run("readelf", "--dynamic", self.libdir / "libsbx.so").out
        sanitizers = ["-fsanitize=address,undefined"] if "libasan" in needs else []
        sanitizers += ["-fsanitize=thread"] if "libtsan" in needs else []
        if sanitizers:
            options = SOURCE / "tests/instruments/sanitizer_options.c"
            sanitizers += ["-g", f'-DINSTRUMENT_OUTPUT="{FINDINGS}"', str(options)]
        warnings = ["-Wall", "-Wextra", "-Werror"]
        rpath = f"-Wl,-rpath,{self.libdir}"
        run("cc", *warnings, *sanitizers, source, "-o", program, *found, rpath, *flags)
        return program


def install(build: Path, destination: Path) -> Installed:
    run("meson", "install", "-C", build, "--no-rebuild", "--quiet", "--destdir", destination)
    return Installed(next(destination.rglob("bin/sbxctl")).parents[1])
