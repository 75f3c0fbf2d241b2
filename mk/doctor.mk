# Programs linked in ways that defeat preloading, for the doctor's tests.

DOCTOR_PATIENTS := $(addprefix $(BUILD)/tests/doctor/,static asan own_dlsym interposer.so inert.so)
DOCTOR_OBJECTS  := $(BUILD)/obj/tests/programs/doctor

test-programs: $(DOCTOR_PATIENTS)

$(BUILD)/tests/doctor/static: LINK_AS := -static -s
$(BUILD)/tests/doctor/asan: LINK_AS := -Wl,--no-as-needed -lasan
$(BUILD)/tests/doctor/own_dlsym: LINK_AS := -rdynamic -ldl
$(BUILD)/tests/doctor/%.so: LINK_AS := -shared -ldl
$(BUILD)/tests/doctor/own_dlsym $(BUILD)/tests/doctor/interposer.so: $(DOCTOR_OBJECTS)/interposer.o

$(DOCTOR_PATIENTS): $(DOCTOR_OBJECTS)/idle.o
	@mkdir -p $(@D)
	$(CC) $^ $(LINK_AS) -o $@
