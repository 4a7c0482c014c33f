VERSION := $(shell sed -n 's/.*UBT_VERSION_TEXT "\(.*\)"/\1/p' libubtools/include/ubtools/version.h)
SONAME := libubtools.so.1

BUILD ?= build
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
PKG_CONFIG ?= pkg-config
# A frame passes through many small functions, which gain from being optimised together.
OPTIMISE := -O3 $(if $(findstring clang,$(shell $(CC) --version)),,-flto=auto -ffat-lto-objects)
CFLAGS ?= $(OPTIMISE) -g
V ?=
comma := ,
Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-4s %s\n' $(1) $@)

have = $(shell $(PKG_CONFIG) --exists $(1) && echo yes)
# Other people's headers count as system headers, so that our warnings do not apply to them.
cflags_of = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(1)))
libs_of = $(shell $(PKG_CONFIG) --silence-errors --libs $(1))

LIBRARY_PACKAGES := libpcap libisal zlib json-c expat nettle
# These are loaded when a file needs them, so that they cost other runs no time.
ON_DEMAND_PACKAGES := libarchive uchardet sqlite3
PROGRAM_PACKAGES := glib-2.0 json-c zlib

WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror)
# GLib warns of a call that is newer than Debian 11's. `make oldest` finds those of other libraries.
OLDEST_GLIB := -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_66 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_66
LANGUAGE := $(OLDEST_GLIB) -std=c11 -D_GNU_SOURCE \
	-Ilibubtools/include -Ilibubtools -Icmd \
	$(call cflags_of,$(LIBRARY_PACKAGES) $(ON_DEMAND_PACKAGES) $(PROGRAM_PACKAGES))
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -fPIC -fno-plt -fno-semantic-interposition $(PART_CFLAGS) \
	$(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CFLAGS) -Wl,--as-needed $(LDFLAGS)

objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))

LIBRARY := $(BUILD)/lib/$(SONAME)
LIBRARY_OBJECTS := $(call objects_of,libubtools/*/*.c)
LIBRARY_LIBS := $(call libs_of,$(LIBRARY_PACKAGES)) -ldl -lm -pthread
ARCHIVE := $(BUILD)/obj/libubtools.a
COMMON := $(BUILD)/obj/common.a
PROGRAM_LIBS := $(call libs_of,$(PROGRAM_PACKAGES)) -lm -pthread
# Programs find the library both here and where they are installed. A package sets it empty.
RUNPATH ?= $(subst $() ,:,$(addprefix $$ORIGIN/, \
	$(sort ../lib $(shell realpath -m --relative-to='$(BINDIR)' '$(LIBDIR)'))))
USE_LIBRARY = $(LIBRARY) $(if $(RUNPATH),-Wl$(comma)-rpath$(comma)'$(RUNPATH)')

PROGRAMS := $(addprefix $(BUILD)/bin/,$(filter-out common,$(notdir $(wildcard cmd/*))))
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c))

$(BUILD)/bin/ubperf: PART_LIBS = $(call libs_of,nettle)

ifeq ($(call have,wireshark),yes)
PLUGIN := $(BUILD)/lib/ub.so
PLUGIN_CFLAGS := $(call cflags_of,wireshark)
else
LEFT_OUT += "the Wireshark plugin (needs Wireshark's headers)"
endif

ifeq ($(call have,readline),yes)
PART_DEFINES += -DHAVE_READLINE
$(BUILD)/bin/ubctl: PART_LIBS = $(call libs_of,readline)
else
LEFT_OUT += "line editing in ubctl shell (needs readline)"
endif

ifeq ($(call have,ncursesw),yes)
$(BUILD)/bin/ubtop: PART_LIBS = $(call libs_of,ncursesw)
else
PROGRAMS := $(filter-out %/ubtop,$(PROGRAMS))
LEFT_OUT += "ubtop (needs ncursesw)"
endif

ifeq ($(call have,fuse3),yes)
PART_DEFINES += -DHAVE_FUSE $(call cflags_of,fuse3)
$(BUILD)/bin/soft-ub: PART_LIBS = $(call libs_of,fuse3)
else
LEFT_OUT += "soft-ub mount (needs libfuse3)"
endif
LANGUAGE += $(PART_DEFINES)

.PHONY: all clean demo required-packages FORCE
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: $(PROGRAMS) $(BUILD)/bin/ubtools $(PLUGIN)
	@for part in $(LEFT_OUT); do echo "Left out: $$part"; done

required-packages:
	@$(PKG_CONFIG) --print-errors --exists $(LIBRARY_PACKAGES) $(ON_DEMAND_PACKAGES) \
		$(PROGRAM_PACKAGES) || { echo "Run 'make setup' to install what is missing."; exit 1; }

$(BUILD)/obj/%.o: %.c mk/build.mk | required-packages
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -MMD -MP -c $< -o $@

$(LIBRARY): $(LIBRARY_OBJECTS) libubtools/libubtools.map
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared -Wl,-soname,$(SONAME),--version-script=libubtools/libubtools.map \
		-Wl,-Bsymbolic-functions $(LIBRARY_OBJECTS) $(LIBRARY_LIBS) -o $@

# Writes what a command prints to the target, which stays untouched if that is the same as before.
record = mkdir -p $(@D) && new=$$($(1)) && { [ "$$new" = "$$(cat $@ 2>&1)" ] || echo "$$new" >$@; }
$(BUILD)/obj/runpath: FORCE
	@$(call record,echo '$(RUNPATH)')

$(ARCHIVE): $(LIBRARY_OBJECTS)
$(COMMON): $(call objects_of,cmd/common/*.c)
$(ARCHIVE) $(COMMON):
	$(Q)rm -f $@ && $(AR) qcs $@ $^

$(PROGRAMS): $(BUILD)/bin/%: $$(call objects_of,cmd/%/*.c) $(COMMON) $(LIBRARY) $(BUILD)/obj/runpath
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $(filter %.o %.a,$^) $(USE_LIBRARY) $(PART_LIBS) $(PROGRAM_LIBS) -o $@

# The reports' scripts and styles become C strings: report.js is report_js.
EMBEDDED := $(patsubst %,$(BUILD)/obj/%.o,$(wildcard cmd/*/*.js cmd/*/*.css))
$(COMMON): $(filter $(BUILD)/obj/cmd/common/%,$(EMBEDDED))
$(BUILD)/bin/ubctl: $(filter $(BUILD)/obj/cmd/ubctl/%,$(EMBEDDED))
$(BUILD)/bin/ubdump: $(filter $(BUILD)/obj/cmd/ubdump/%,$(EMBEDDED))
$(EMBEDDED): $(BUILD)/obj/%.o: % mk/build.mk
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q){ echo 'const char $(subst .,_,$(<F))[] = {'; od -An -v -tx1 $< | \
		sed "s/ \(..\)/'\\\\x\1',/g"; echo '0};'; } >$(@:.o=.c)
	$(Q)$(COMPILE) -c $(@:.o=.c) -o $@

$(BUILD)/bin/ubtools: $(BUILD)/bin/ubctl
	$(Q)ln -sf ubctl $@

$(EXAMPLES): $(BUILD)/%: $(BUILD)/obj/%.o $(LIBRARY)
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) $< $(USE_LIBRARY) -o $@

# The plugin takes the decoder from the archive, so that it works when copied alone.
$(BUILD)/obj/dissector/%.o: PART_CFLAGS = $(PLUGIN_CFLAGS) -fvisibility=hidden
$(BUILD)/lib/ub.so: $(call objects_of,dissector/*.c) $(ARCHIVE)
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared -Wl,--exclude-libs,ALL $^ $(call libs_of,wireshark) $(LIBRARY_LIBS) -o $@

demo: all
	@scripts/demo $(BUILD)

clean:
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
