# The module that carries messages between ranks. MPIs differ in their ABI, so it is built with the
# one whose launcher the cluster uses. openEuler keeps both outside PATH.
MPI_FOLDERS := /usr/lib64/openmpi/bin /usr/lib64/mpich/bin
ifeq ($(origin MPICC),undefined)
MPICC := $(firstword $(shell command -v mpicc) $(wildcard $(addsuffix /mpicc,$(MPI_FOLDERS))))
endif

# The wrapper is only asked for its flags, so that CC and its sanitizers stay the same throughout.
MPI_FLAGS := $(if $(MPICC),$(shell $(MPICC) -show 2>/dev/null))
MPI_CFLAGS := $(patsubst -I%,-isystem %,$(filter -I% -D% -pthread,$(MPI_FLAGS)))
MPI_LIBS := $(filter -L% -l% -Wl% -pthread,$(MPI_FLAGS))
MPI_HEADER := $(wildcard $(patsubst -I%,%/mpi.h,$(filter -I%,$(MPI_FLAGS))) /usr/include/mpi.h)

ifneq ($(and $(MPI_LIBS),$(MPI_HEADER)),)
MPI_SOURCES := $(wildcard mpi/*.c)
all: $(BUILD)/lib/ubtools/mpi.so
else ifneq ($(and $(MPICC),$(filter-out file,$(origin MPICC))),)
$(error MPICC=$(MPICC) is no MPI compiler: '$(MPICC) -show' names no mpi.h and library)
else
LEFT_OUT += "ubping and ubperf under mpirun or srun (need MPI; MPICC names its compiler)"
endif

# It changes when the MPI is another, and so has the module built again.
$(BUILD)/obj/mpi/flags: FORCE
	@$(call record,echo '$(MPI_FLAGS)')
$(call objects_of,mpi/*.c): $(BUILD)/obj/mpi/flags
$(BUILD)/obj/mpi/%.o: PART_CFLAGS = $(MPI_CFLAGS) -fvisibility=hidden

$(BUILD)/lib/ubtools/mpi.so: $(call objects_of,mpi/*.c) $(LIBRARY)
	$(call say,LINK)
	@mkdir -p $(@D)
	$(Q)$(LINK) -shared $^ $(MPI_LIBS) -o $@
