# How PyCUDA is built for the stand-in driver: quickly, and with no CUDA toolkit.

CUDA_ENABLE_CURAND = False
CUDA_ROOT = "${DRIVER}/toolkit/nvidia/cu13"
CUDADRV_LIB_DIR = ["${DRIVER}/lib"]
CXXFLAGS = ["-O0", "-g0", "-w"]
