PYTHON ?= python3
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 5
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

ARM_LIBRARIES = $(abspath $(BUILD))/aarch64/root/lib

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
MOCKS := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/mocks/*.c))
TEST_SUPPORT := $(BUILD)/obj/support.a
C_FILES := $(wildcard libubtools/*/*.[ch] libubtools/include/*/*.h cmd/*/*.[ch] dissector/*.[ch] \
	mpi/*.c urma/*.h urma/*/*.[ch] examples/*.c tests/*/*.[ch] bench/*.c)
SHELL_FILES := .ci/run dissector/soft-ub-extcap completions/ubtools.bash $(wildcard scripts/*) \
	packaging/jobs/node-check packaging/jobs/slurm-prolog packaging/jobs/ubtools.nhc

.PHONY: check test-programs sanitized fuzz fuzzers lint format

$(BUILD)/obj/tests/%.o $(BUILD)/obj/bench/%.o: PART_CFLAGS += -Itests
$(TEST_SUPPORT): $(call objects_of,tests/support/*.c)
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): TEST_LIBS = $(call libs_of,cmocka)
$(FUZZERS): TEST_LIBS = -fsanitize=fuzzer
$(BUILD)/tests/fuzz/handshake: TEST_LIBS += $(PROGRAM_LIBS)
$(BUILD)/tests/fuzz/handshake: $(COMMON) $(addprefix $(BUILD)/obj/cmd/ubperf/, \
	control.o greeting.o key.o messages.o overlap.o side.o stream.o test.o workers.o)
$(BUILD)/tests/fuzz/baseline: TEST_LIBS += $(PROGRAM_LIBS)
$(BUILD)/tests/fuzz/baseline: $(COMMON) $(addprefix $(BUILD)/obj/cmd/ubperf/,baseline.o test.o)
$(BUILD)/bench/suspects: $(BUILD)/obj/tests/support/drawn_cluster.o
# The rounds of faults replace the clock, so only these programs link them.
$(addprefix $(BUILD)/,tests/unit/health tests/unit/trends bench/faults bench/trends): \
	$(call objects_of,tests/rounds/*.c)
$(UNIT_TESTS) $(FUZZERS): $(BUILD)/%: $(BUILD)/obj/%.o $(TEST_SUPPORT) $(ARCHIVE)
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) -fno-lto -Wl,--start-group $^ -Wl,--end-group $(LIBRARY_LIBS) $(TEST_LIBS) -o $@

$(MOCKS): $(BUILD)/%.so: %.c
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -fno-sanitize=all -shared $< -o $@

test-programs: all $(EXAMPLES) $(UNIT_TESTS) $(MOCKS)

# UBSan's messages would double what each of the tests' thousands of processes takes to start. So it
# traps, and ASan prints the place.
sanitized:
	@$(MAKE) BUILD=$(BUILD)/sanitized \
		CFLAGS='-Og -g1 $(SANITIZERS) -fsanitize-undefined-trap-on-error' test-programs

# ONLY=word runs the tests whose file has that word in its name.
check: test-programs sanitized
	@URMA_PREFIX=$(URMA_PREFIX) $(PYTHON) tests/run.py $(if $(ONLY),--only $(ONLY)) $(BUILD) $(BUILD)/sanitized

# ThreadSanitizer cannot start where the kernel spreads addresses widely, so setarch turns that off,
# unless a container forbids it.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)
.PHONY: check-threads
check-threads:
	@$(MAKE) BUILD=$(BUILD)/threads CFLAGS='-O0 -g1 -fsanitize=thread' $(BUILD)/threads/bin/ubdump
	@$(FIXED_ADDRESSES) $(PYTHON) tests/run.py --only threads $(BUILD)/threads

fuzzers: $(FUZZERS)
fuzz:
	@$(MAKE) BUILD=$(BUILD)/fuzz CC=$(FUZZ_CC) \
		CFLAGS='-O1 -g $(SANITIZERS) -fsanitize=fuzzer-no-link' fuzzers
	@scripts/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(ONLY)

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(C_FILES))
	$(call say,TIDY)
	@mkdir -p $(@D)
	$(Q)clang-tidy --quiet $< -- $(LANGUAGE) $(PLUGIN_CFLAGS) $(URMA_CFLAGS) $(MPI_CFLAGS) \
		-Itests >$@.log 2>&1 || \
		{ cat $@.log; exit 1; }
	@touch $@

lint: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(filter-out mpi/% urma/%,$(filter %.c,$(C_FILES))) \
	$(or $(URMA_SOURCES),urma/preload/paths.c) $(MPI_SOURCES))
	$(Q)clang-format --dry-run --Werror $(C_FILES)
	$(Q)shellcheck $(SHELL_FILES)
	$(Q)mandoc -T lint -W style man/*
	$(Q)black --quiet --check --diff --line-length 100 .
	$(Q)mypy --strict --cache-dir $(BUILD)/mypy bench

format:
	$(Q)clang-format -i $(C_FILES)
	$(Q)black --quiet --line-length 100 .

BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard bench/*.c))
$(BENCH_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(ARCHIVE)
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) -fno-lto $(filter %.o,$^) $(ARCHIVE) $(LIBRARY_LIBS) -o $@

.PHONY: bench
bench: all $(BENCH_PROGRAMS)
	@URMA_PREFIX=$(URMA_PREFIX) $(PYTHON) bench/run.py $(BUILD) $(ONLY)

.PHONY: cross unit-tests coverage
unit-tests: $(LIBRARY) $(UNIT_TESTS)
# qemu-user cannot tell a path's MTU, which the adapter's test needs.
cross:
	@scripts/arm-libraries $(BUILD)/aarch64/root
	@$(MAKE) BUILD=$(BUILD)/aarch64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar CFLAGS=-O1 \
		LDFLAGS='-L$(ARM_LIBRARIES) -Wl,-rpath-link,$(ARM_LIBRARIES)' unit-tests
	@for test in $(filter-out adapter,$(notdir $(UNIT_TESTS))); do \
		qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=$(ARM_LIBRARIES) \
			$(BUILD)/aarch64/tests/unit/$$test >$(BUILD)/aarch64/$$test.log 2>&1 || \
			{ cat $(BUILD)/aarch64/$$test.log; exit 1; }; \
		echo "ok   aarch64: unit/$$test"; \
	done

.PHONY: oldest
oldest:
	@env -u MAKEFLAGS -u MAKELEVEL scripts/oldest $(BUILD)/oldest

coverage:
	@$(MAKE) BUILD=$(BUILD)/coverage CFLAGS='-O0 --coverage -fprofile-update=atomic' test-programs
	@find $(BUILD)/coverage -name '*.gcda' -delete
	@URMA_PREFIX=$(URMA_PREFIX) $(PYTHON) tests/run.py $(BUILD)/coverage
	@gcovr --filter libubtools/ --print-summary --output $(BUILD)/coverage/files.txt \
		$(BUILD)/coverage/obj/libubtools
