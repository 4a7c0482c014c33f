# make [all]     the library, the programs in build/bin, the plugin build/lib/ub.so
# make setup     install the packages that all of this needs (apt or dnf)
# make demo      a short tour
# make check     the tests, plain and under ASan and UBSan
# make lint      formatters, linters and type checker
# make fuzz      each fuzz target for FUZZ_SECONDS
# make bench     the benchmarks, beside their peers
# make cross     the library for aarch64, and its unit tests under qemu-user
# make oldest    build and test in a Debian 11 root, which stands in for openEuler 22.03
# make coverage  the library's line coverage under the tests
# make install   honours PREFIX and DESTDIR, as does make uninstall
# make dist      a source archive; make deb and make rpm build packages from it

ifneq ($(filter setup,$(MAKECMDGOALS)),)

# Libraries are looked for while make reads its rules, so goals after setup need a new make.
LATER := $(filter-out setup,$(MAKECMDGOALS))
.PHONY: setup $(LATER)
setup:
	@scripts/setup
	$(if $(LATER),@$(MAKE) --no-print-directory $(LATER))
$(LATER): setup
	@:

else

.DEFAULT_GOAL := all
MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL)$(filter -j% clean,$(MAKEFLAGS) $(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

include mk/build.mk
include mk/urma.mk
include mk/mpi.mk
include mk/check.mk
include mk/install.mk

endif
