# SPDX-License-Identifier: GPL-2.0
"""What perf has from its optional libraries and tables, and from the guest's kernel."""

import re
import subprocess
import tempfile
from pathlib import Path

from .perf_guest import OneBoot, runs

LOOP = 100_000_000


class Features(OneBoot):
    @classmethod
    def setUpClass(cls):
        program = Path(cls.enterClassContext(tempfile.TemporaryDirectory()), "nested")
        options = "-O2", "-g", "-fomit-frame-pointer", "-no-pie"
        source = Path(__file__).with_name("nested.c")
        subprocess.run(["gcc", *options, "-o", program, source], check=True)
        library = program.with_name("libdebuginfod.so.1")
        trap = b"__attribute__((constructor)) void loaded(void) { __builtin_trap(); }"
        command = ["gcc", "-shared", "-nostdlib", "-o", library, "-xc", "-"]
        subprocess.run(command, input=trap, check=True)
        cls.OPTIONS = {"pmu": "icelake", "add": [program, library]}
        super().setUpClass()

    @runs("stat -e inst_retired.any:u loop")
    def test_a_vendors_event(self):
        self.assert_counts("inst_retired.any:u", LOOP, tolerance=0)

    @runs("stat -M tma_info_inst_mix_ipbranch loop")
    def test_a_vendors_metric(self):
        """Every other instruction of the loop is a branch."""
        self.assert_metric(" *tma_info_inst_mix_ipbranch", 2)

    @runs("stat loop")
    def test_the_default_metrics_include_topdown(self):
        self.assert_metric("% *tma_retiring", 40)

    @runs("perf record -o data true; perf record -a -g -o data true")
    def test_record_has_no_complaint(self):
        self.assertRegex(self.printed, r"\A(\[ perf record: .* \]\n){4}\Z")

    @runs("perf record -z --call-graph dwarf -o data nested; perf report -i data -g folded")
    def test_compressed_stacks_are_unwound(self):
        self.assertGreater(float(re.search(r"ratio is ([\d.]+)", self.printed)[1]), 2)
        share = re.search(r"(?m)^([\d.]+)% _start;.*;main;outer;inner$", self.printed)
        self.assertGreater(float(share[1]) if share else 0, 90, self.printed)
        self.assertIn("(Tip: ", self.printed)

    @runs(
        """
        perf record -q --call-graph dwarf -o data nested
        LD_LIBRARY_PATH=/usr/local/bin perf report -q -i data -g none
        """
    )
    def test_an_installed_libdebuginfod_is_not_loaded(self):
        self.assertRegex(self.printed, r"\[\.\] outer")

    @runs("perf record -q -o data nested; perf report -q -i data -s srcfile")
    def test_samples_have_their_source(self):
        self.assertRegex(self.printed, r"\A +9\d\.\d+% +nested\.c")

    @runs(
        """
        echo 'p:entered __x64_sys_sync' >/sys/kernel/tracing/kprobe_events
        stat -e kprobes:entered sh -c 'sync; sync; sync'
        """
    )
    def test_a_kprobe_counts(self):
        self.assert_counts("kprobes:entered", 3, tolerance=0)
