#pragma once
#include <cuda_runtime.h>

#include <cmath>

struct Body {
  float x, y, vx, vy;
};

constexpr int kBodies = 512;
constexpr float kStep = 0.01f;

// Shared by the kernel and the CPU's check.
__host__ __device__ inline void pull(Body &body, float x, float y) {
  float dx = x - body.x, dy = y - body.y;
  float squared = dx * dx + dy * dy + 1;
  float strength = kStep / (squared * sqrtf(squared));
  body.vx += dx * strength;
  body.vy += dy * strength;
}

// These take device memory.
void accelerate(Body *bodies);
void advance(Body *bodies);
