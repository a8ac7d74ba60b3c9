#include <cstdio>
#include <cstdlib>
#include <vector>

#include "nbody.h"

constexpr int kSteps = 20;

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "nbody: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

static void stepOnHost(std::vector<Body> &bodies) {
  for (Body &body : bodies)
    for (const Body &other : bodies) pull(body, other.x, other.y);
  for (Body &body : bodies) body.x += body.vx * kStep, body.y += body.vy * kStep;
}

int main() {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    std::puts("nbody: no GPU was found, so nothing was run or checked");
    return 0;
  }

  std::vector<Body> expected, actual(kBodies);
  for (int index = 0; index < kBodies; index++) expected.push_back({float(index % 32), float(index / 32), 0, 0});
  const size_t bytes = kBodies * sizeof(Body);
  Body *bodies;
  check(cudaMalloc(&bodies, bytes));
  check(cudaMemcpy(bodies, expected.data(), bytes, cudaMemcpyHostToDevice));

  for (int step = 0; step < kSteps; step++) {
    accelerate(bodies);
    advance(bodies);
    stepOnHost(expected);
  }
  check(cudaGetLastError());
  check(cudaMemcpy(actual.data(), bodies, bytes, cudaMemcpyDeviceToHost));

  int wrong = 0;
  for (int index = 0; index < kBodies; index++)
    wrong += !(std::hypot(actual[index].x - expected[index].x, actual[index].y - expected[index].y) < 1e-3f);
  std::printf("nbody: %s (%d of %d bodies differ from the CPU's)\n", wrong == 0 ? "correct" : "WRONG", wrong, kBodies);
  return wrong == 0 ? 0 : 1;
}
