# Nothing here knows of offload: package.json configures it with `offload cmake`.
# HIP is compiled as CXX with -xhip, as many projects do. CMake's own HIP language works too.
cmake_minimum_required(VERSION 3.21)
project(saxpy CXX)

set(GPU_TARGETS gfx90a gfx1030 CACHE STRING "The archs to build for")
find_path(ROCM include/hip/hip_runtime.h PATHS ENV ROCM_PATH /opt/rocm /usr NO_DEFAULT_PATH REQUIRED)
find_path(DEVICE_LIBS ocml.bc PATHS ${ROCM} ${ROCM}/lib/${CMAKE_LIBRARY_ARCHITECTURE} PATH_SUFFIXES amdgcn/bitcode REQUIRED)
find_library(HIP_RUNTIME amdhip64 HINTS ${ROCM}/lib REQUIRED)
list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE ARCH_FLAGS)

add_executable(saxpy saxpy.cpp)
target_compile_options(saxpy PRIVATE -O3 -xhip ${ARCH_FLAGS} --rocm-path=${ROCM} --rocm-device-lib-path=${DEVICE_LIBS})
target_link_libraries(saxpy PRIVATE ${HIP_RUNTIME})
