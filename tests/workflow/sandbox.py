# SPDX-License-Identifier: GPL-2.0
"""A copy of the project with a cache of its own, and sources small enough to build at once."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
CORE = "kernel/events/core.c"
NUMBERS = "".join(f"line {number}\n" for number in range(1, 41))

# Each build adds its name to the journal, then waits for as long as the file "hold" exists.
STEP = "echo {name} >>{top}/journal; while [ -e {top}/hold ]; do sleep 0.05; done"
PERF_FEATURES = "CXX_DEMANGLE DWARF_UNWIND LZMA PERF_BPF_SKEL SLANG ZSTD"


def linux_files(top: Path) -> dict[str, str]:
    return {
        CORE: NUMBERS,
        ".gitignore": "*.o\n\n# Debian packaging\n/*\n!/debian/\n",
        "MAINTAINERS": NUMBERS,
        "Makefile": (
            "tinyconfig olddefconfig headers:\n\tmkdir -p $(O)\n"
            "headers_install:\n\tmkdir $(INSTALL_HDR_PATH)/include\n"
            f"bzImage:\n\t{STEP.format(name='kernel', top=top)}\n"
            f"\t@! grep error: {CORE}\n\tmkdir -p build/arch/x86/boot\n"
            f"\ttee build/vmlinux <{CORE} >build/arch/x86/boot/bzImage\n"
        ),
        "scripts/kconfig/merge_config.sh": "#!/bin/sh\n",
        "tools/perf/Makefile.perf": (
            f"%/perf: force\n\techo perf >>{top}/journal; cp /bin/true $@\n"
            f"\tprintf 'CONFIG_%s=y\\n' {PERF_FEATURES} >$*/.config-detected\nforce:\n"
        ),
        "tools/perf/Documentation/tips.txt": "",
        "tools/testing/selftests/Makefile": f"install:\n\techo selftests >>{top}/journal\n",
        "tools/testing/selftests/kselftest.h": "",
        "tools/testing/selftests/kselftest_harness.h": "",
    }


def qemu_files(top: Path) -> dict[str, str]:
    return {
        "target/i386/cpu.c": NUMBERS,
        "VERSION": "7.2\n",
        "configure": "#!/bin/sh\nln -s ../Makefile .\n",
        "Makefile": f"qemu-system-x86_64: force\n\techo qemu >>{top}/journal; >$@\nforce:\n",
    }


def write(directory: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        file = directory / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        if text.startswith("#!"):
            file.chmod(0o755)


def snapshot(directory: Path) -> dict[str, tuple[bytes, int]]:
    return {
        str(file.relative_to(directory)): (file.read_bytes(), file.stat().st_mtime_ns)
        for file in directory.rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }


class Sandbox(unittest.TestCase):
    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.checkout = self.top / "a checkout"
        for name in "scripts", "configs":
            shutil.copytree(PROJECT / name, self.checkout / name)
        shutil.copy(PROJECT / "Makefile", self.checkout)
        write(self.checkout, {"series": "", "qemu/series": ""})
        self.linux = self.top / "my linux"
        write(self.linux, linux_files(self.top))
        write(self.top / "qemu", qemu_files(self.top))
        write(self.top, {".gitconfig": "[user]\nname = Test Author\nemail = author@example.org\n"})
        self.env = {
            "PATH": f"{self.top}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.top),
            "LINUX_SRC": str(self.linux),
            "QEMU_SRC": str(self.top / "qemu"),
            "ONLY": "linux",
            # No test may reach for a real release.
            "LINUX_MIRROR": (self.top / "releases").as_uri(),
            "QEMU_MIRROR": (self.top / "releases").as_uri(),
        }

    def start(self, *command):
        process = subprocess.Popen(
            # A shell's background jobs ignore Ctrl-C, and would pass that on.
            ["env", "--default-signal=INT", *command],
            cwd=self.checkout,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.communicate)
        self.addCleanup(process.terminate)
        return process

    def finish(self, process, succeeds=True):
        stdout, stderr = process.communicate(timeout=120)
        self.assertEqual(process.returncode == 0, succeeds, stderr)
        self.assertNotIn("Traceback", stderr)
        return stdout.strip() if succeeds else stderr

    def make(self, *arguments):
        return self.finish(self.start("make", *arguments))

    def refused(self, *arguments, saying):
        """Check that make fails with one message, and leaves the checkout alone."""
        before = snapshot(self.checkout)
        message = self.finish(self.start("make", *arguments), succeeds=False)
        self.assertEqual(len(re.findall("(?m)^error: ", message)), 1, message)
        self.assertRegex(message, saying)
        self.assertEqual(snapshot(self.checkout), before)

    def make_tree(self, *arguments):
        self.tree = Path(self.make("tree", *arguments))

    def git(self, *arguments, cwd=None):
        command = ["git", *arguments]
        return subprocess.check_output(
            command, cwd=cwd or self.tree, env=self.env, text=True, stderr=subprocess.PIPE
        )

    def edited(self, line, text, path=CORE):
        return {path: (self.tree / path).read_text().replace(f"line {line}\n", f"{text}\n")}

    def commit(self, message, files):
        write(self.tree, files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)

    def save_two_patches(self):
        self.make_tree()
        self.commit(
            "perf: First\n\nWhy.", self.edited(5, "five") | {"kernel/events/new.c": "new\n"}
        )
        self.commit("perf: Second", self.edited(30, "thirty"))
        self.make("save")

    def text(self, path):
        return (self.checkout / path).read_text()
