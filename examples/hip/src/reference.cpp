#include "heat.h"

std::vector<float> diffuseOnHost(const std::vector<float> &from) {
  auto at = [&](int x, int y) { return from[(y + kSize) % kSize * kSize + (x + kSize) % kSize]; };
  std::vector<float> to(kCells);
  for (int y = 0; y < kSize; y++)
    for (int x = 0; x < kSize; x++)
      to[y * kSize + x] = (1 - 4 * kRate) * at(x, y) + kRate * (at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1));
  return to;
}
