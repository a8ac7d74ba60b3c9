# Nothing here knows of offload: package.json runs `offload wrap make`.
CUDAARCHS ?= 80;90
NVCCFLAGS = -O3 $(foreach arch,$(subst ;, ,$(CUDAARCHS)),-gencode arch=compute_$(arch),code=sm_$(arch))

build/squares: build/main.o build/squares.o
	nvcc $(NVCCFLAGS) $^ -o $@

build/%.o: %.cu | build
	nvcc $(NVCCFLAGS) -MMD -MP -c $< -o $@

build/%.o: %.cpp | build
	$(CXX) -O2 -MMD -MP -c $< -o $@

build:
	mkdir $@

-include build/*.d
