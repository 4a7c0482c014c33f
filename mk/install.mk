DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
INCLUDEDIR ?= $(PREFIX)/include
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(DATADIR)/zsh/site-functions
# Where Wireshark looks, and where its parts go.
WIRESHARK_PLUGINS = $(shell $(PKG_CONFIG) --silence-errors --variable=plugindir wireshark)
PLUGINDIR ?= $(if $(filter /usr,$(PREFIX)),$(WIRESHARK_PLUGINS),$(LIBDIR)/wireshark/plugins/$(notdir \
	$(WIRESHARK_PLUGINS)))/epan
EXTCAPDIR ?= $(abspath $(PLUGINDIR)/../../../extcap)

DIST := ubtools-$(VERSION)
DIST_FILES := .ci .clang-format .clang-tidy CHANGELOG.md LICENSE Makefile README.md README.zh-CN.md \
	bench cmd completions dissector docs examples libubtools man mk mpi packaging scripts tests urma
TARBALL := $(BUILD)/$(DIST).tar.gz

.PHONY: install uninstall dist deb rpm
install: all
install uninstall:
	@$(foreach name,BUILD VERSION DESTDIR PREFIX BINDIR LIBDIR DATADIR MANDIR INCLUDEDIR UNITDIR \
		ZSHDIR PLUGINDIR EXTCAPDIR WIRESHARK_PLUGINS,$(name)='$($(name))') scripts/install $@

dist:
	@mkdir -p $(BUILD)
	$(Q)tar --sort=name --owner=0 --group=0 --exclude=__pycache__ --transform='s,^,$(DIST)/,S' \
		-czf $(TARBALL) $(DIST_FILES)
	@echo $(TARBALL)

# The packages' own make must not inherit this one's variables.
deb: dist
	$(Q)rm -rf $(BUILD)/deb && mkdir $(BUILD)/deb && tar -C $(BUILD)/deb -xf $(TARBALL)
	$(Q)cp -r packaging/debian $(BUILD)/deb/$(DIST)
	$(Q)cd $(BUILD)/deb/$(DIST) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage -b -uc
	@ls $(BUILD)/deb/*.deb

# RPMFLAGS=--nodeps builds it where dpkg, and not rpm, knows the packages.
rpm: dist
	$(Q)env -u MAKEFLAGS -u MAKELEVEL -u BUILD rpmbuild -tb $(RPMFLAGS) \
		--define '_topdir $(abspath $(BUILD))/rpm' $(TARBALL)
	@ls $(BUILD)/rpm/RPMS/*/*.rpm
