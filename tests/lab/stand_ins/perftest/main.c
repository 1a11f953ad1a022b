// Needs the headers and libraries that perftest needs, and answers --version and --help as a build with CUDA does.
#include <infiniband/umad.h>
#include <infiniband/verbs.h>
#include <pci/pci.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

#include "config.h"
#include CUDA_PATH

int main(void) { return printf("Version: %d\n--use_cuda=<cuda device id>\n", CUDA_VERSION) < 0; }
