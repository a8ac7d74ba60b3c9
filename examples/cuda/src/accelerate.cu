#include "nbody.h"

__global__ void accelerateKernel(Body *bodies) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  Body body = bodies[index];
  for (int other = 0; other < kBodies; other++) pull(body, bodies[other].x, bodies[other].y);
  bodies[index].vx = body.vx;
  bodies[index].vy = body.vy;
}

void accelerate(Body *bodies) { accelerateKernel<<<kBodies / 128, 128>>>(bodies); }
