"""NVIDIA's wheels, as requirements for pip, with the SHA-256 checksums of their x86_64 and aarch64 files."""

from __future__ import annotations


def _pinned(requirement: str, *checksums: str) -> str:
    return " ".join([requirement, *(f"--hash=sha256:{checksum}" for checksum in checksums)])


CUDA_13 = [
    _pinned(
        "nvidia-cuda-cccl==13.0.85",
        "6f0203e29fed809ee2b7fe9b1344df66ecab990c37d6a2e0e189b26d6c97ed7c",
        "e0da7ad981f3a8aff08241b5bfc1af868742a63e2762f53a5171c492ef242649",
    ),
    _pinned(
        "nvidia-cuda-crt==13.0.88",
        "ee2ea2a97073e02ee62bb27841f437332be2c248e3eac013df07997ada39c003",
        "2c8043c7c9e02492716426e9919fc78d2c5b3b2a7a768a88e952676b08aa55a4",
    ),
    _pinned(
        "nvidia-cuda-nvcc==13.0.88",
        "c7ff28f86a24effdc6c034fa15230c549a273e4771b10a7fec14996f8cf3307f",
        "56fe502eb77625a12f25172caa3cdddb4e4c8ba2c8c17dba44b164761b380f03",
    ),
    _pinned(
        "nvidia-cuda-runtime==13.0.96",
        "ef9bcbe90493a2b9d810e43d249adb3d02e98dd30200d86607d8d02687c43f55",
        "7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548",
    ),
    _pinned(
        "nvidia-nvvm==13.0.88",
        "c5f41ffeb6466944a026dfa5317d7d85355c119bbec279205d22f1869d1054e0",
        "c4376a291d72d22a315d9d2f69bdae8f8cd83a627f75bad395cee49a0fe65dc1",
    ),
]
#: By CUDA's major release.
NCCL = {
    12: _pinned(
        "nvidia-nccl-cu12==2.28.9",
        "50a36e01c4a090b9f9c47d92cec54964de6b9fcb3362d0e19b8ffc6323c21b60",
        "485776daa8447da5da39681af455aa3b2c2586ddcf4af8772495e7c532c7e5ab",
    ),
    13: _pinned(
        "nvidia-nccl-cu13==2.28.9",
        "01c873ba1626b54caa12272ed228dc5b2781545e0ae8ba3f432a8ef1c6d78643",
        "e4553a30f34195f3fa1da02a6da3d6337d28f2003943aa0a3d247bbc25fefc42",
    ),
}
