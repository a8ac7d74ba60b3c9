#include "nbody.h"

__global__ void advanceKernel(Body *bodies) {
  Body &body = bodies[blockIdx.x * blockDim.x + threadIdx.x];
  body.x += body.vx * kStep;
  body.y += body.vy * kStep;
}

void advance(Body *bodies) { advanceKernel<<<kBodies / 128, 128>>>(bodies); }
