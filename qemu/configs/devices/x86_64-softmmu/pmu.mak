# A small "pc" machine for guests that test the emulated PMU.  Select it with
# --without-default-devices --with-devices-x86_64=pmu.

# The board brings the APIC, ACPI and the ISA serial ports with it.
CONFIG_I440FX=y
CONFIG_HPET=y
CONFIG_ISA_DEBUG=y

# The board creates these unless it is given -nodefaults.
CONFIG_PARALLEL=y
CONFIG_VGA_PCI=y

# For running the host's programs.  This needs --enable-virtfs.
CONFIG_VIRTIO_PCI=y
CONFIG_VIRTIO_9P=y
