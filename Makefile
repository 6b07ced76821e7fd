# SPDX-License-Identifier: GPL-2.0

define HELP
make            Build the stock and the patched kernel, QEMU, perf and the selftests
make run        Show real perf on both kernels, beside the true values
make test       Run all tests           ONLY=kselftests,pmu,perf,runner,workflow
make compare    Run the kselftests on both kernels, as one table
make lint       Run the static checks   ONLY=layout,checkpatch,shell,python,kernel
make tree       Apply the series to a git tree and print its path   ONLY=linux,qemu
make save       Write that tree's commits back into this checkout   ONLY=linux,qemu
make export     Write the series as numbered mails under export/    ONLY=linux,qemu
scripts/vm -h   Boot a guest and run a command of your own

LINUX_SRC=PATH, QEMU_SRC=PATH   A tarball or tree to use instead of Debian's source
PERF_TIMES_CACHE=DIR            Where sources and builds go; default: ~/.cache/perf-times
endef

# The scripts read these from the environment. $(value) keeps make from expanding them.
override ONLY := $(value ONLY)
override LINUX_SRC := $(value LINUX_SRC)
override QEMU_SRC := $(value QEMU_SRC)
override PERF_TIMES_CACHE := $(value PERF_TIMES_CACHE)
export ONLY LINUX_SRC QEMU_SRC PERF_TIMES_CACHE

.PHONY: all run test compare lint tree save export help interpreter

all: interpreter
	@scripts/build

run: interpreter
	@scripts/demo

test compare lint: interpreter
	@scripts/$@

tree save export: interpreter
	@scripts/workflow $@

help:
	@:$(info $(HELP))

interpreter:
	@{ command -v python3 && command -v git; } >/dev/null || scripts/install-packages python3 git
