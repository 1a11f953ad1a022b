// Needs all that nccl-tests needs to build and start, but no GPU to run.
#include <cstdio>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <mpi.h>
#include <nccl.h>

__global__ void twice(float *values) { values[threadIdx.x] *= 2; }

int main(int argc, char **argv) {
  int rank, one = 1, ranks, nccl;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  ncclGetVersion(&nccl);
  if (rank == 0) printf("%d ranks, CUDA %d, NCCL %d, built for sm_%d\n", ranks, CUDART_VERSION, nccl, __CUDA_ARCH_LIST__ / 10);
  return MPI_Finalize();
}
