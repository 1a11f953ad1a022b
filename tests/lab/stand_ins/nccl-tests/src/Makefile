# A stand-in for nccl-tests that takes the same variables and has the same targets.
FLAGS = -ccbin $(CXX) $(NVCC_GENCODE) $(CXXSTD) -I$(NCCL_HOME)/include $(if $(filter 1,$(MPI)),-I$(MPI_HOME)/include)

../build/%_perf: perf.o
	mkdir -p ../build
	$(NVCC) -o $@ $(FLAGS) $< -L$(CUDA_LIB) -lcudart -lrt -L$(NCCL_HOME)/lib -lnccl -L$(MPI_HOME)/lib -lmpi

perf.o: perf.cu
	$(NVCC) -o $@ $(FLAGS) -c $<
