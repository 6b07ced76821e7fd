# SPDX-License-Identifier: GPL-2.0
"""A user's own programs and results in scripts/vm, its debugger, and the check of one case."""

import hashlib
import os
import shlex
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from perftimes.build import artefacts

from .test_vm import TIMED_OUT, VM, vm


class WithFiles(unittest.TestCase):
    def setUp(self):
        self.top = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" a,b")))

    def write(self, name, text, mode=0o755):
        file = self.top / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        file.chmod(mode)
        return file


class Adding(WithFiles):
    def compile(self, name, source, *options):
        file = self.write(name, "")
        command = ["gcc", "-xc", "-", "-xnone", "-o", file, *options]
        subprocess.run(command, input=source, text=True, check=True)
        return file

    def test_programs_directories_and_scripts_run(self):
        library = self.compile("lib/libanswer.so", "int answer(void) { return 42; }", "-shared")
        source = """
            #include <pthread.h>
            #include <stdio.h>
            int answer(void);
            int main(void) { printf("%d\\n", answer()); pthread_exit(NULL); }
        """
        linking = f"-L{library.parent}", "-lanswer", "-Xlinker", "-rpath=$ORIGIN/../lib"
        program = self.compile("bin/dynamic", source, *linking)
        self.compile("work/inner", source, *linking)
        self.write("work/sub/data", "data\n", 0o640)
        self.write("work/run", "#!/usr/bin/env sh\necho env\n")
        (self.top / "work/empty").mkdir()
        (self.top / "work/inside").symlink_to(self.top / "work/sub")
        (self.top / "work/outside").symlink_to(self.write("elsewhere", "copied\n"))
        script = self.write("script", "#!/bin/bash\necho ${BASH_VERSION:+bash}\n")
        command = """
            dynamic; work/inner; work/run; script; cat work/inside/data work/outside
            stat -c %a work/sub/data /tmp; readlink work/inside; ls work/empty
        """
        added = program, self.top / "work", script, "/bin/bash"
        result = vm(*(f"--add={one}" for one in added), "--", "sh", "-ec", command)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        self.assertEqual(result.stdout, b"42\n42\nenv\nbash\ndata\ncopied\n640\n1777\nsub\n")

    def test_a_file_at_the_limit_arrives_whole_and_leaves_room(self):
        content = b"x" * (128 << 20)
        (self.top / "large").write_bytes(content)
        script = "md5sum </usr/local/bin/large && fallocate -l 250M /out/more"
        result = vm("--add", self.top / "large", "--", "sh", "-c", script)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(result.stdout.decode(), f"{hashlib.md5(content).hexdigest()}  -\n")

    def test_files_that_cannot_be_unpacked_are_refused(self):
        (self.top / "large").write_bytes(bytes(47 << 20))
        result = vm("--memory", "192", "--add", self.top / "large", "--", "true")
        self.assertRegex(result.stderr.decode(), r"files take \d+ MiB; give --memory \d+ or more")

    def test_what_cannot_start_is_explained(self):
        library = self.compile("libgone.so", "void gone(void) {}", "-shared")
        source = "void gone(void); int main(void) { gone(); }"
        self.compile("work/orphan", source, f"-L{self.top}", "-lgone")
        library.unlink()
        self.write("work/dos", "#!/bin/sh\r\necho no\r\n")
        self.write("work/direct", "#!/usr/bin/perl -w\n")
        self.write("work/searched", "#!/usr/bin/env -S A=b python3 -u\n")
        os.mkfifo(self.top / "work/fifo")
        result = vm("--add", self.top / "work", "--", "work/dos")
        self.assertEqual(result.returncode, 127)
        for saying in (
            "work/dos has CRLF line ends",
            "work/direct needs the interpreter perl",
            "work/searched needs the interpreter python3",
            "work/orphan needs libgone.so",
            "work/fifo, which is not a file",
        ):
            self.assertIn(saying, result.stderr.decode())


class Results(WithFiles):
    def test_a_large_file_arrives_from_high_memory(self):
        """Its 20 MB are several windows. No two of its pages are alike, as each has a number."""
        script = """
            awk '/MemTotal/ { print int($2 / 1048576) }' /proc/meminfo
            printf '%4099d' $(seq 5000) >/out/large; md5sum </out/large
        """
        expected = b"".join(b"%4099d" % number for number in range(1, 5001))
        result = vm("--memory", "3600", "--out", self.top, "--", "sh", "-c", script)
        digest = hashlib.md5(expected).hexdigest()
        self.assertEqual(result.stdout.decode(), f"3\n{digest}  -\n", result.stderr)
        self.assertEqual(hashlib.md5((self.top / "large").read_bytes()).hexdigest(), digest)

    def test_a_time_out_keeps_the_files(self):
        """The command hears of it by SIGINT, and goes on until it is killed."""
        script = "trap 'echo told >/out/last' INT; echo early >/out/first; while :; do :; done"
        options = "--memory", "192", "--timeout", "15", "--out", self.top
        result = vm(*options, "--", "sh", "-c", script)
        self.assertEqual(result.returncode, TIMED_OUT, result.stderr)
        files = {file.name: file.read_text() for file in self.top.iterdir()}
        self.assertEqual(files, {"first": "early\n", "last": "told\n"})


class Debugger(unittest.TestCase):
    def test_the_guest_waits_and_stops_at_a_breakpoint(self):
        """This speaks gdb's protocol, so that the tests need no gdb."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        run = self.enterContext(subprocess.Popen([VM, "--gdb", "--", "echo", "done"], **pipes))
        self.addCleanup(run.terminate)
        advice = next(line for line in run.stderr if "waits for" in line)
        *_, vmlinux, _, target = shlex.split(advice)
        symbols = subprocess.check_output(["nm", vmlinux], text=True)
        address = symbols.partition(" T start_kernel\n")[0][-16:]
        line = self.enterContext(socket.socket(socket.AF_UNIX))
        line.settimeout(120)
        while line.connect_ex(target.split()[-1]):
            self.assertIsNone(run.poll())
            time.sleep(0.1)

        def ask(request):
            line.sendall(f"+${request}#{sum(request.encode()) % 256:02x}".encode())
            reply = ""
            while "#" not in reply[:-2]:
                reply += line.recv(1).decode() or self.fail("QEMU has hung up")
            return reply.partition("$")[2][:-3]

        self.assertEqual(ask(f"Z1,{address},1"), "OK")
        self.assertRegex(ask("c"), "^T05")
        # The instruction pointer follows the sixteen general registers.
        self.assertEqual(bytes.fromhex(ask("g")[256:272])[::-1].hex(), address)
        self.assertEqual(ask("D"), "OK")
        self.assertEqual((run.stdout.read(), run.wait()), ("done\n", 0))


class OneCase(unittest.TestCase):
    def test_the_statuses_suit_git_bisect(self):
        fixed = "time_cgroup.cgroup.software.first_event"
        for kernel, case, status in (
            ("patched", fixed, 0),
            ("stock", fixed, 1),
            ("stock", "absent.case", 128),
        ):
            command = [VM.with_name("check-tree"), "--case", case, artefacts.kernel(kernel)]
            env = os.environ | {"ONLY": ""}
            result = subprocess.run(command, env=env, capture_output=True, check=False)
            self.assertEqual(result.returncode, status, result.stdout + result.stderr)
