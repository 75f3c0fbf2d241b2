# libbsguard.so, which links glibc alone.

SHIM_OBJECTS := $(call objects,$(wildcard src/shim/*.c src/shim/*/*.c src/shim/*/*.S))

all: $(BUILD)/libbsguard.so

$(BUILD)/obj/src/shim/%.o: PART_CFLAGS := -fvisibility=hidden -fno-plt -ffunction-sections
# A sanitizer calls dlsym while it starts, before instrumented code can run.
$(call objects,src/shim/base/dl.c src/shim/entry/dlsym.c): PART_CFLAGS += -fno-sanitize=all

$(BUILD)/obj/exports.map: src/shim/entry/exports.map.in src/shim/base/functions.h
	@mkdir -p $(@D)
	$(CC) -E -P -x c -Isrc $< | tr -d '"' >$@

# libdl and libpthread are empty on a new glibc, but hold dlvsym and the threads on an old one.
# -Bsymbolic keeps a host's own cuInit from taking the place of ours in our tables.
$(BUILD)/libbsguard.so: $(SHIM_OBJECTS) $(LIB_COMMON) $(BUILD)/obj/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $(SHIM_OBJECTS) $(LIB_COMMON) -o $@ \
	    -Wl,-soname,libbsguard.so,--version-script=$(BUILD)/obj/exports.map,-Bsymbolic \
	    -Wl,--gc-sections,-z,nodelete,-z,now,-z,relro,-z,start-stop-visibility=hidden \
	    -Wl,--no-as-needed -l:libdl.so.2 -l:libpthread.so.0
