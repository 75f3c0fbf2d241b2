# The shim on other machines: with clang, on aarch64, and on glibc 2.28.

.PHONY: check-portable

OLD_GLIBC := $(wildcard $(DEPS)/glibc228/$(shell uname -m)-conda-linux-gnu/sysroot)
# Debian's gcc takes its own start files and libraries before a sysroot's, unless told otherwise.
OLD_GLIBC_CC = gcc --sysroot=$(OLD_GLIBC) -B$(OLD_GLIBC)/usr/lib64 -L$(OLD_GLIBC)/lib64 \
               -Wl,-rpath-link,$(OLD_GLIBC)/lib64

check-portable: $(BUILD)/libbsguard.so ## build with clang; run the shim on aarch64 and on glibc 2.28
	+$(SUB_MAKE) -s BUILD=$(BUILD)/clang CC=clang WERROR=1 all lookup-programs
	+$(SUB_MAKE) -s BUILD=$(BUILD)/aarch64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar WERROR=1 \
	    $(BUILD)/aarch64/libbsguard.so lookup-programs
	+$(if $(OLD_GLIBC),$(SUB_MAKE) -s BUILD=$(BUILD)/glibc228 CC='$(OLD_GLIBC_CC)' lookup-programs)
	OLD_GLIBC='$(abspath $(OLD_GLIBC))' \
	    $(PYTHON) -m pytest tests/install/test_other_machines.py --build $(BUILD) $(PYTEST_ARGS)
