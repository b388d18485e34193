# The installed libraries, `make install` and `make deb`. An installed tree finds its own parts, so it may be moved.
SONAME := libvdtrace.so.0
LIBDIR ?= lib
ROOT_DIR = $(DESTDIR)$(PREFIX)

.PHONY: libraries install uninstall deb
libraries: $(BUILD)/$(SONAME) $(BUILD)/libvdtrace.a

$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) packaging/exports.map
	$(call say,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),--no-undefined \
		-Wl,--version-script,packaging/exports.map $(LIBRARY_OBJECTS) $(LIBS) -o $@
	@ln -sf $(SONAME) $(BUILD)/libvdtrace.so

# One object, in which all but the API is local, so that no name of ours can clash with a program's.
$(BUILD)/libvdtrace.a: $(LIBRARY_OBJECTS)
	@$(LD) -r $^ -o $(BUILD)/obj/vdtrace.o && objcopy --localize-hidden --strip-debug $(BUILD)/obj/vdtrace.o
	$(call say,AR,$@) rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/vdtrace.o

comma := ,
FILL_IN = sed -e 's|@VERSION@|$(VERSION)|' -e 's|@LIBDIR@|$(LIBDIR)|' \
	-e 's|@UP@|$(shell realpath -m --relative-to /p/$(LIBDIR)/pkgconfig /p)|' \
	-e 's|@RPATH@|$(if $(filter /usr,$(PREFIX)),, -Wl$(comma)-rpath$(comma)$${libdir})|' -e 's|@LIBS@|$(strip $(LIBS))|'

install: all libraries
	@install -d '$(ROOT_DIR)'/bin '$(ROOT_DIR)'/$(LIBDIR)/pkgconfig '$(ROOT_DIR)'/share/man/man1
	@install $(BUILD)/vdtrace '$(ROOT_DIR)'/bin/
	@install -m 644 $(BUILD)/$(SONAME) $(BUILD)/libvdtrace.a '$(ROOT_DIR)'/$(LIBDIR)/
	@ln -sf $(SONAME) '$(ROOT_DIR)'/$(LIBDIR)/libvdtrace.so
	@install -D -m 644 -t '$(ROOT_DIR)'/include/vdtrace consumer/include/*.h
	@$(FILL_IN) packaging/vdtrace.pc.in | install -m 644 /dev/stdin '$(ROOT_DIR)'/$(LIBDIR)/pkgconfig/vdtrace.pc
	@$(FILL_IN) packaging/vdtrace.1.in | install -m 644 /dev/stdin '$(ROOT_DIR)'/share/man/man1/vdtrace.1
	@install -D -m 644 packaging/completion.bash '$(ROOT_DIR)'/share/bash-completion/completions/vdtrace
	@install -D -m 644 packaging/completion.zsh '$(ROOT_DIR)'/share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_vdtrace
	@install -D -m 644 -t '$(ROOT_DIR)'/share/doc/vdtrace README.md CHANGELOG.md CONTRIBUTING.md LICENSE
	@rm -rf '$(ROOT_DIR)'/share/vdtrace
	@cp -R --preserve=timestamps $(DATA) '$(ROOT_DIR)'/share/
	@cp -R docs '$(ROOT_DIR)'/share/doc/vdtrace/
	@chmod -R u=rwX,go=rX '$(ROOT_DIR)'/share/vdtrace '$(ROOT_DIR)'/share/doc/vdtrace
	@echo 'Installed $(ROOT_DIR)/bin/vdtrace'

uninstall:
	cd '$(ROOT_DIR)' && rm -rf bin/vdtrace $(LIBDIR)/libvdtrace.* $(LIBDIR)/pkgconfig/vdtrace.pc include/vdtrace \
		share/vdtrace share/doc/vdtrace share/man/man1/vdtrace.1 share/bash-completion/completions/vdtrace \
		share/zsh/*/_vdtrace

deb: all libraries
	@scripts/install-deps deb
	@rm -rf $(BUILD)/deb
	@+$(MAKE) install DESTDIR=$(BUILD)/deb/root PREFIX=/usr LIBDIR=lib/x86_64-linux-gnu >/dev/null
	@packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)/vdtrace_$(VERSION)_amd64.deb
