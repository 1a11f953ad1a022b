---
cuda_index_url: ""
cuda_archive_url: https://developer.download.nvidia.com/compute/cuda/redist
