PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
MANDIR ?= $(PREFIX)/share/man
INCLUDEDIR ?= $(PREFIX)/include
WIRESHARK_VERSION = $(basename $(shell $(PKG_CONFIG) --modversion wireshark))
PLUGINDIR ?= $(LIBDIR)/wireshark/plugins/$(WIRESHARK_VERSION)/epan

.PHONY: install
install: all
	install -D -t '$(DESTDIR)$(BINDIR)' $(PROGRAMS)
	install -D -t '$(DESTDIR)$(LIBDIR)' $(LIBRARY)
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libubtools.so'
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/ubtools' libubtools/include/ubtools/*.h
	install -D -m 644 -t '$(DESTDIR)$(INCLUDEDIR)/ubtools/tables' libubtools/include/ubtools/tables/*
	install -D -m 644 -t '$(DESTDIR)$(MANDIR)/man1' man/*.1
	$(if $(PLUGIN),install -D -m 644 -t '$(DESTDIR)$(PLUGINDIR)' $(PLUGIN))
