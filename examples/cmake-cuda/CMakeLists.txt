# Nothing here knows of offload: package.json configures it with `offload cmake`.
cmake_minimum_required(VERSION 3.21)
project(reverse CUDA)

add_executable(reverse reverse.cu)
