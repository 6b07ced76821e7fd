# SPDX-License-Identifier: GPL-2.0

# The scripts read these from the environment. $(value) keeps make from expanding them.
override ONLY := $(value ONLY)
override LINUX_SRC := $(value LINUX_SRC)
override QEMU_SRC := $(value QEMU_SRC)
override PERF_TIMES_CACHE := $(value PERF_TIMES_CACHE)
export ONLY LINUX_SRC QEMU_SRC PERF_TIMES_CACHE

.PHONY: tree save export interpreter

tree save export: interpreter
	@scripts/workflow $@

interpreter:
	@{ command -v python3 && command -v git; } >/dev/null || scripts/install-packages python3 git
