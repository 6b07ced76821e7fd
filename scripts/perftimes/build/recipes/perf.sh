# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# A static perf, and the tips that its reports end with.

mkdir -p build-perf
gcc -c -o build-perf/static-elfutils.o "$RECIPES/static-elfutils.c"
# Where elfutils has these functions, its own must not clash with them.
objcopy --weaken build-perf/static-elfutils.o
# make does not notice a change to these.
linking="-static -Xlinker --wrap=dlopen $PWD/build-perf/static-elfutils.o"
rm -f build-perf/perf

# The vendors' events need Python, but not the python-config that the makefile insists on.
make -C tools/perf -f Makefile.perf -j"$JOBS" O="$PWD/build-perf" CC="ccache gcc" \
	LDFLAGS="$linking" DEBUG=1 EXTRA_CFLAGS=-g0 WERROR=0 prefix=/usr tipdir=share/perf-times \
	PYTHON=python3 PYTHON_CONFIG=/bin/false \
	NO_{LIBPYTHON,LIBLLVM,LIBUNWIND,RUST,JVMTI,LIBNUMA,CAPSTONE}=1 \
	NO_{BABELTRACE2,LIBPFM4,LIBDEBUGINFOD,SDT,SHELLCHECK}=1 \
	NO_PERF_READ_{VDSO32,VDSOX32}=1 "$PWD/build-perf/perf"

# The makefile leaves out whatever fails to link, with only a warning.
for feature in CXX_DEMANGLE DWARF_UNWIND LZMA PERF_BPF_SKEL SLANG ZSTD; do
	if ! grep -qx "CONFIG_$feature=y" build-perf/.config-detected; then
		echo "error: perf was built without $feature; see $PWD/build-perf/feature/*.output"
		exit 1
	fi
done
# Every boot copies it.
strip --strip-debug -o "$OUT/perf" build-perf/perf
cp tools/perf/Documentation/tips.txt "$OUT"
