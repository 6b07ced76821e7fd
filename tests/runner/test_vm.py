# SPDX-License-Identifier: GPL-2.0
"""scripts/vm, on real guests."""

import os
import pty
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from perftimes.build import artefacts

VM = Path(__file__).resolve().parents[2] / "scripts/vm"
FAILED = 125
TIMED_OUT = 124


def vm(*arguments, stdin=b""):
    return subprocess.run([VM, *arguments], input=stdin, capture_output=True, check=False)


def on_terminal(*arguments, replies=()):
    """Type each reply once its prompt has shown. Return the status and all that has shown."""
    ours, theirs = pty.openpty()
    shown, replies = b"", list(replies)
    command = ["env", "TERM=xterm", VM, "--timeout", "120", *arguments]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs) as run:
        os.close(theirs)
        try:
            while data := os.read(ours, 4096):
                shown += data
                if replies and replies[0][0] in shown:
                    os.write(ours, replies.pop(0)[1])
        except OSError:
            os.close(ours)
    return run.returncode, shown


class Commands(unittest.TestCase):
    def test_arguments_streams_and_status(self):
        words = [b"a  b", b"", b"'\"$(x)`y`\\", b"new\nline", b"--", b"--cpus", b"\xff*"]
        result = vm("--", "sh", "-c", r'printf "%s\0" "$@"; echo err >&2; exit 42', "sh", *words)
        self.assertEqual(result.stdout, b"".join(word + b"\0" for word in words))
        self.assertEqual((result.stderr, result.returncode), (b"err\n", 42))

    def test_files_go_in_and_out(self):
        top = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" a,b")))
        data = bytes(range(256)) * 300
        (top / "data").write_bytes(data)
        tool = top / "my tool"
        tool.write_text("#!/bin/sh\nmkdir /out/d; cp /usr/local/bin/data /out/d; cat /out/d/data\n")
        tool.chmod(0o755)
        result = vm("--add", tool, "--add", top / "data", "--out", top / "o", "--", tool.name)
        self.assertEqual((result.returncode, result.stdout), (0, data), result.stderr)
        self.assertEqual((top / "o/d/data").read_bytes(), data)

    def test_the_guest_as_promised(self):
        script = b"""
            id -u; nproc; grep -o 'probe=1 probe=2' /proc/cmdline; grep -m1 -o AMD /proc/cpuinfo
            cat /sys/fs/cgroup/cgroup.subtree_control; test -d /sys/kernel/tracing/events || echo no
            which perf run_kselftest.sh sigtrap_threads | wc -l
            zcat /proc/config.gz | grep -w CONFIG_UNIX
            setsid sleep 1000000 & kill -TERM $$
        """
        options = "--pmu", "amd", "--cpus", "3", "--append", "probe=1", "--append", "probe=2"
        result = vm("--kernel", artefacts.kernel("patched"), *options, stdin=script)
        expected = b"0\n3\nprobe=1 probe=2\nAMD\n3\nCONFIG_UNIX=y\n"
        self.assertEqual(result.stdout, expected, result.stderr)
        self.assertEqual(result.returncode, 128 + 15)

    def test_sockets_and_threads_divide_the_cpus(self):
        script = """
            for list in package_cpus_list core_cpus_list; do
                cat /sys/devices/system/cpu/cpu?/topology/$list | uniq | xargs
            done
        """
        for options, lists in (
            ("--cpus 3", b"0-2\n0 1 2\n"),
            ("--cpus 6 --sockets 2", b"0-2 3-5\n0 1 2 3 4 5\n"),
            ("--cpus 4 --threads 2 --pmu amd", b"0-3\n0-1 2-3\n"),
            ("--cpus 8 --sockets 2 --threads 2 --pmu zen4", b"0-3 4-7\n0-1 2-3 4-5 6-7\n"),
        ):
            with self.subTest(options):
                self.assertEqual(vm(*options.split(), "--", "sh", "-c", script).stdout, lists)

    def test_the_watchdog_is_off_unless_asked_for(self):
        command = "--", "cat", "/proc/sys/kernel/nmi_watchdog"
        self.assertEqual(vm(*command).stdout, b"0\n")
        self.assertEqual(vm("--append", "nmi_watchdog=1", *command).stdout, b"1\n")

    def test_without_icount_there_is_no_pmu(self):
        script = "nproc; ls /sys/bus/event_source/devices | grep -c cpu"
        self.assertEqual(vm("--", "sh", "-c", script).stdout, b"2\n1\n")
        self.assertEqual(vm("--no-icount", "--", "sh", "-c", script).stdout, b"2\n0\n")

    def test_a_missing_command(self):
        result = vm("--", "absent")
        self.assertEqual(result.returncode, 127)
        self.assertIn(b"cannot run 'absent'", result.stderr)


class Terminals(unittest.TestCase):
    def test_a_shell(self):
        status, shown = on_terminal(replies=[(b"# ", b"echo $((6 * 7)); exit 3\n")])
        self.assertEqual(status, 3)
        self.assertIn(b"42\r", shown)

    def test_a_command_sees_the_terminal(self):
        self.assertEqual(on_terminal("--", "sh", "-c", "test -t 1 && echo yes"), (0, b"yes\r\n"))

    def test_perf_has_its_tui_only_where_it_can_get_keys(self):
        script = "perf record -q true; perf report; exit"
        full_screen = b"\x1b[?1049h"
        replies = (b"# ", f"{script}\n".encode()), (b"Overhead", b"q")
        status, shown = on_terminal(replies=replies)
        self.assertEqual((status, full_screen in shown), (0, True), shown)
        status, shown = on_terminal("--", "sh", "-c", script)
        self.assertEqual((status, full_screen in shown), (0, False), shown)
        self.assertIn(b"# Overhead", shown)


class Failures(unittest.TestCase):
    def check(self, result, status, excerpt):
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn(excerpt, result.stderr.decode())
        log = re.search(r"log is (\S+)", result.stderr.decode())[1]
        return Path(log).read_text()

    def test_a_panic(self):
        log = self.check(
            vm("--append", "rdinit=/bin/busybox", "--", "true"), FAILED, "Kernel panic"
        )
        self.assertIn("Linux version", log)

    def test_a_report_fails_a_command_that_succeeds(self):
        report = "WARNING: kernel/events/core.c:1 at event_sched_in"
        self.check(vm("--", "sh", "-c", f"echo '{report}' >/dev/kmsg"), FAILED, report)

    def test_a_kunit_failure_is_a_report(self):
        report = "    not ok 2 a_case"
        self.check(vm("--", "sh", "-c", f"echo '{report}' >/dev/kmsg"), FAILED, report)

    def test_a_time_out(self):
        result = vm("--timeout", "1", "--", "sh", "-c", "while :; do :; done")
        self.check(result, TIMED_OUT, "timed out after 1 s")

    def test_a_guest_that_stops_early(self):
        self.check(vm("--", "reboot", "-f"), FAILED, "stopped before the command ended")

    def test_bad_options(self):
        with tempfile.NamedTemporaryFile() as huge:
            huge.truncate(1 << 30)
            for arguments, saying in (
                (["--bogus"], "unrecognized arguments: --bogus"),
                (["--pmu", "arm"], "invalid choice: 'arm'"),
                (["--base", "5.4"], "choose from 7.3, 6.12"),
                (["--cpus", "9"], "from 1 to 8"),
                (["--pmu", "hybrid", "--cpus", "1"], "at least two CPUs"),
                (["--sockets", "0"], "--sockets must be at least 1"),
                (["--threads", "-1"], "--threads must be at least 1"),
                (["--sockets", "2", "--threads", "2"], "--cpus 2 is not a multiple of --sockets 2"),
                (["--pmu", "hybrid", "--threads", "2"], "--threads does not go with --pmu hybrid"),
                (["--kernel", "stok"], "'stok' is not patched, stock, debug, an image or a tree"),
                (["--kernel", VM.parent], "is not the source of linux"),
                (["--kernel", __file__, "--config", __file__], "cannot change an image"),
                (["--config", __file__], "test_vm.py:2: expected CONFIG_NAME=VALUE"),
                (["--arch", "arm64", "--config", __file__], "for x86-64 only"),
                (["--kernel", __file__, "--btf"], "--btf cannot change an image"),
                (["--arch", "arm64", "--root", "/"], "for x86-64 only"),
                (["--root", __file__], "--root: no such directory"),
                (["--root", "/", "--add", __file__], "--add does not go with --root"),
                (["--memory", "0"], "--memory must be from"),
                (["--memory", str(1 << 40)], "--memory must be from"),
                (["--memory", "2048", "--add", huge.name], "limit of 512 MiB"),
                (["--no-icount", "--pmu", "amd"], "--pmu amd needs icount"),
                (["--arch", "arm64", "--pmu", "amd"], "--pmu amd does not go with --arch arm64"),
                (["--arch", "arm64", "--kernel", "debug"], "for x86-64 only"),
                (["--accel", "kvm", "--pmu", "amd"], "--pmu amd does not go with --accel kvm"),
                (["--pmu", "native"], "needs --arch arm64 or --accel kvm"),
                (["--kernel", __file__], "QEMU failed"),
                (["--add", "absent"], "no such file: absent"),
                (["--add", huge.name], "limit of 128 MiB"),
                (["--append", "x" * 2000], "limit of 1800 bytes"),
                (["--out", __file__], "File exists"),
            ):
                with self.subTest(saying):
                    result = vm(*arguments, "--", "true")
                    self.assertEqual(result.returncode, FAILED)
                    self.assertRegex(result.stderr.decode(), rf"\Aerror: .*{re.escape(saying)}")
