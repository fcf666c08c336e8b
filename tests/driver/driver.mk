# `make test-driver`: every `gpu` test on the stand-in driver, as two machines. It needs g++, and no
# CUDA toolkit. Nothing is put where `make test` would find it.

DRIVER ?= $(CURDIR)/.venv/driver
LIBCUDA := $(DRIVER)/lib/libcuda.so.1
STANDIN := $(CURDIR)/tests/driver/tensorrt_standin.py

# An RTX 40 card: CUDA 13, TensorRT-RTX and torch.
RTX := STANDIN_ARCHITECTURE=89 STANDIN_CUDA=13000 LD_LIBRARY_PATH="$(DRIVER)/lib" \
	GROUPACT_CACHE="$(DRIVER)/cache" PYTHONPATH="$(DRIVER)/rtx$${PYTHONPATH:+:$$PYTHONPATH}"
# An Orin on JetPack 6: CUDA 12.6, standard TensorRT, Python 3.10, NumPy 1.26 and no torch.
JETSON := STANDIN_ARCHITECTURE=87 STANDIN_CUDA=12060 TENSORRT_BINDINGS="$(DRIVER)/bindings" \
	LD_LIBRARY_PATH="$(DRIVER)/lib:$(DRIVER)/jetson/nvidia/cuda_nvrtc/lib" \
	GROUPACT_CACHE="$(DRIVER)/cache" PYTHONPATH="$(DRIVER)/jetson$${PYTHONPATH:+:$$PYTHONPATH}"

.PHONY: stand-ins

test-driver: .venv/installed
	$(MAKE) -j2 -o .venv/installed stand-ins
	rm -rf "$(DRIVER)/cache"
	$(RTX) $(BIN)/python $(PYTEST) -m gpu
	$(JETSON) $(JETPACK)/python $(PYTEST) -m gpu tests/driver tests/runtime

stand-ins: $(LIBCUDA) $(DRIVER)/rtx/built $(DRIVER)/jetson/built $(DRIVER)/bindings/built
	ln -sf $(STANDIN) $(DRIVER)/rtx/tensorrt_rtx.py
	ln -sf $(STANDIN) $(DRIVER)/jetson/tensorrt.py

$(DRIVER)/toolkit/built: | .venv/installed
	$(BIN)/pip install --quiet --no-deps --target $(@D) "nvidia-cuda-runtime==13.0.*" "nvidia-cuda-profiler-api==13.0.*"
	$(BIN)/pip download --quiet --no-deps --dest $(@D) "pycuda==2026.1"
	touch $@

$(LIBCUDA): $(wildcard tests/driver/*.h tests/driver/*.cpp runtime/gpu/kernels/*.cu tests/host_device.*) \
		tests/driver/build.py benchmarks/plain_flow.py $(DRIVER)/toolkit/built
	mkdir -p $(@D) && ln -sf libcuda.so.1 $(@D)/libcuda.so
	$(BIN)/python tests/driver/build.py $(DRIVER)/toolkit/nvidia/cu13/include $@

define install_pycuda
	mkdir -p $(@D)-source && cp tests/driver/siteconf.py $(@D)-source
	tar -xf $(DRIVER)/toolkit/pycuda-*.tar.gz -C $(@D)-source --strip-components=1
	DRIVER="$(DRIVER)" $(1)/pip install --quiet --target $(@D) $(@D)-source $(2)
endef

$(DRIVER)/rtx/built: | $(LIBCUDA)
	$(BIN)/pip install --quiet "nvidia-cuda-nvrtc>=13,<14"
	$(call install_pycuda,$(BIN))
	touch $@

$(DRIVER)/jetson/built: | $(LIBCUDA) jetpack
	$(call install_pycuda,$(JETPACK),"cuda-bindings<13" "nvidia-cuda-nvrtc-cu12==12.6.*")
	touch $@

# NVIDIA's own bindings, against which the stand-in's names and signatures are checked.
$(DRIVER)/bindings/built: | jetpack
	$(JETPACK)/pip install --quiet --no-deps --target $(@D)/10.3 "tensorrt-cu12-bindings==10.3.*"
	$(JETPACK)/pip install --quiet --no-deps --target $(@D)/11 "tensorrt-cu13-bindings==11.*"
	$(JETPACK)/pip install --quiet --no-deps --target $(@D)/rtx "tensorrt-rtx-cu13-bindings>=1.7"
	touch $@
