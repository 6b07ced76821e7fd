# SPDX-License-Identifier: GPL-2.0
"""scripts/vm --root: the host's own programs, in a guest."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

from perftimes.build import artefacts

from .test_own_work import WithFiles
from .test_vm import VM, vm

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


class HostRoot(WithFiles):
    def test_programs_run_in_place_and_change_nothing(self):
        shutil.copy(artefacts.guest_program(VM.parents[1] / "tests/perf/loop.S"), self.top)
        self.write("bin/perf", "#!/bin/sh\nexit 1\n")
        program = "import socket; socket.socketpair(); print(6 * 7)"
        self.write("bin/answer", f"#!{sys.executable}\n{program}\n")
        kept = self.write("old/kept", "host\n")
        script = """
            pwd; perf stat -x, -e inst_retired.any:u ./loop; answer
            cat old/kept; echo guest >old/kept; cat old/kept
            rm -r old; mkdir old; touch old/new; ls old; echo sent >/out/file
        """
        options = "--root", "/", "--pmu", "icelake", "--out", self.top / "out"
        env = os.environ | {"PATH": f"{self.top}/bin:{os.environ['PATH']}"}
        command = [VM, *options, "--", "sh", "-ec", script]
        result = subprocess.run(command, cwd=self.top, env=env, check=False, **PIPES)
        expected = f"{self.top.resolve()}\n42\nhost\nguest\nnew\n"
        self.assertEqual(result.stdout, expected, result.stderr)
        self.assertRegex(result.stderr, r"\A100000000,,inst_retired.any:u,.*\n\Z")
        self.assertEqual((kept.read_text(), list(kept.parent.iterdir())), ("host\n", [kept]))
        self.assertEqual((self.top / "out/file").read_text(), "sent\n")


class OtherRoot(WithFiles):
    def setUp(self):
        super().setUp()
        (self.top / "bin").mkdir()
        shutil.copy("/bin/busybox", self.top / "bin/sh")

    def test_only_that_directory_is_there(self):
        self.write("out/stale", "")
        result = vm("--root", self.top, "--", "sh", "-c", "pwd; echo /bin/* /out/*; exit 3")
        self.assertEqual((result.stdout, result.returncode), (b"/\n/bin/sh /out/*\n", 3))

    def test_a_slow_host_takes_no_time_in_the_guest(self):
        for number in range(200):
            self.write(f"files/{number}", "line\n")
        # The first reading would change their access times, which the guest sees.
        for path in self.top, *self.top.rglob("*"):
            os.utime(path, (time.time() + 3600, 0))
        reader = "for file in /files/*; do read -r line <$file; done"
        stat = "perf", "stat", "-x,", "-e", "duration_time,task-clock,context-switches"
        command = [VM, "--root", self.top, "--", *stat, "sh", "-c", reader]
        calm = subprocess.run(command, check=True, **PIPES).stderr
        with subprocess.Popen(command, process_group=0, **PIPES) as run:
            while run.poll() is None:
                for how in signal.SIGSTOP, signal.SIGCONT:
                    os.killpg(run.pid, how)
                    time.sleep(0.01)
            self.assertEqual(run.stderr.read(), calm)
        elapsed_ns, busy_ms = map(float, re.findall(r"(?m)^[\d.]+", calm)[:2])
        # A reply may wait for the other emulated CPU's turn. A leap would be of minutes.
        self.assertLess(elapsed_ns, 2 * busy_ms * 1e6, calm)
