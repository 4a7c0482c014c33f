"""make install and make uninstall."""

import re
from pathlib import Path

from support import BUILD, ROOT, Argument, ProgramTest, needs_plugin, sanitizer_runtime


class Install(ProgramTest):
    def make(self, goal: str, *variables: Argument) -> str:
        """-o all: what is under test is built already, and with flags of its own."""
        self.env.pop("MAKEFLAGS", None)
        return self.out("make", "-s", "-C", ROOT, "-o", "all", f"BUILD={BUILD}", goal, *variables)

    def files_in(self, folder: Path) -> set[Path]:
        return {path for path in folder.rglob("*") if path.is_symlink() or path.is_file()}

    def test_the_programs_and_the_examples_work_under_any_prefix(self) -> None:
        prefix = self.dir / "my & own"
        self.make("install", f"PREFIX={prefix}")
        self.assertIn(str(prefix), self.out("ldd", prefix / "bin" / "ubtools"))
        for name in "ubctl", "ubtools":
            self.assertEqual(
                self.json(prefix / "bin" / name, "-S", "soft:mesh:2", "health", "-w", 0.05)[
                    "status"
                ],
                "ok",
            )
        self.assertIn(
            f"{prefix}/bin/ubtools metrics",
            (prefix / "lib/systemd/system/ubtools-metrics.service").read_text(),
        )
        prolog = prefix / "share/ubtools/slurm-prolog"
        self.call(prolog, "-S", "soft:mesh:2", "-w", 0.05, "--nodes", "npu0")
        for path in (prefix / "share/ubtools").iterdir():
            self.assertNotIn("DIR@", path.read_text())
        self.make("uninstall", f"PREFIX={prefix}")
        self.assertEqual(self.files_in(prefix), set())

        prefix = self.dir / "prefix"
        self.make("install", f"PREFIX={prefix}")
        self.env.update(PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig", LD_LIBRARY_PATH=f"{prefix}/lib")
        flags = self.out("pkg-config", "--cflags", "--libs", "libubtools").split()
        flags += ["-fsanitize=address,undefined"] if sanitizer_runtime() else []
        self.call(
            "cc", "-Wall", "-Werror", prefix / "share/doc/ubtools/examples/list-links.c", *flags
        )
        self.assertEqual(self.out("./a.out", "soft:mesh:2"), "npu0:0 npu1:0 425 Gb/s\n")
        for header in (prefix / "include" / "ubtools").glob("*.h"):
            self.call("cc", "-std=c11", "-fsyntax-only", f"-I{prefix}/include", header)

    def test_a_ubctl_that_is_not_ours_is_never_touched(self) -> None:
        foreign = {
            self.file(f"stage/usr/local/{name}", "theirs")
            for name in ("bin/ubctl", "share/man/man1/ubctl.1")
        }
        self.assertIn("Ours is called ubtools", self.make("install", f"DESTDIR={self.dir}/stage"))
        self.make("uninstall", f"DESTDIR={self.dir}/stage")
        self.assertEqual(self.files_in(self.dir / "stage"), foreign)
        self.assertEqual({path.read_text() for path in foreign}, {"theirs"})
        self.make("install", f"DESTDIR={self.dir}/package", "PREFIX=/usr")
        self.assertEqual(
            [path for path in self.files_in(self.dir / "package") if "ubctl" in path.name], []
        )

    @needs_plugin
    def test_it_says_whether_wireshark_will_find_the_plugin(self) -> None:
        self.assertIn("will not find", self.make("install", f"PREFIX={self.dir}/elsewhere"))
        self.assertNotIn("will not find", self.make("install", f"PREFIX={self.dir}/.local"))
        self.assertNotIn(
            "Wireshark", self.make("install", f"DESTDIR={self.dir}/stage", "PREFIX=/usr")
        )
        (folder,) = re.findall(r"Global Plugins:\s*(.*)", self.out("tshark", "-G", "folders"))
        self.assertTrue(Path(f"{self.dir}/stage{folder}/epan/ub.so").exists())

    def test_each_header_stands_alone_and_links_from_c_plus_plus(self) -> None:
        include = ROOT / "libubtools" / "include"
        headers = sorted(include.glob("ubtools/*.h"))
        strict = ["-Wall", "-Wextra", "-Werror", f"-I{include}"]
        self.call("cc", "-std=c11", "-fsyntax-only", *strict, *headers)
        for header in headers:
            self.assertIn("UBT_END_DECLS", header.read_text(), header)
        source = "".join(f"#include <ubtools/{header.name}>\n" for header in headers)
        source += 'int main() { printf("%d.%d.%d %s", UBT_VERSION / 10000, UBT_VERSION_MINOR, '
        source += "UBT_VERSION_PATCH, ubt_version()); }"
        flags = ["-fsanitize=address,undefined"] if sanitizer_runtime() else []
        flags += [BUILD / "lib" / "libubtools.so.1", f"-Wl,-rpath,{BUILD}/lib"]
        self.call("c++", *strict, self.file("a.cpp", source), *flags)
        compiled, running = self.out("./a.out").split()
        self.assertEqual(compiled, running)

    def test_the_library_exports_what_its_headers_declare_and_no_more(self) -> None:
        headers = "".join(path.read_text() for path in ROOT.glob("libubtools/include/ubtools/*.h"))
        declared = re.findall(r"^(?!static|typedef)[a-z][^(\n]*\b(ubt_\w+)\(", headers, re.M)
        symbols = self.out("nm", "-D", "--defined-only", BUILD / "lib" / "libubtools.so.1")
        self.assertEqual(set(re.findall(r" [A-Z] (\w+)@", symbols)), set(declared))

    def test_the_packages_have_the_programs_version(self) -> None:
        version = self.out("ubctl", "--version").split()[-1]
        self.assertIn(f"ubtools ({version})", (ROOT / "packaging/debian/changelog").read_text())
        self.assertRegex(
            (ROOT / "packaging/rpm/ubtools.spec").read_text(), f"Version: +{version}\n"
        )
