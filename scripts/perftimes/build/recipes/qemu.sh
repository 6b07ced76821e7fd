# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# QEMU, with only the devices that the guests use.

options=(
	--target-list=x86_64-softmmu --without-default-features --without-default-devices
	--with-devices-x86_64=pmu --enable-tcg --enable-fdt=system --enable-coroutine-pool
	--disable-debug-info --disable-werror --disable-install-blobs --disable-docs --disable-tools
	--with-git-submodules=ignore --firmwarepath=/usr/share/qemu:/usr/share/seabios
	--enable-virtfs --enable-attr --enable-cap-ng --cc="ccache gcc"
)
wanted="${options[*]} $(gcc --version; cat VERSION configure | cksum)"
if [ "$(cat build/configured)" != "$wanted" ]; then
	rm -rf build
	mkdir build
	(cd build && ../configure "${options[@]}")
	echo "$wanted" >build/configured
fi
make -C build -j"$JOBS" qemu-system-x86_64
cp build/qemu-system-x86_64 "$OUT"
