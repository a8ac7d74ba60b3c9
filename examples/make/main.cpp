#include <cstdio>

#include "squares.h"

int main() {
  if (!hasGpu()) {
    std::puts("squares: no GPU was found, so nothing was run or checked");
    return 0;
  }

  int values[kCount];
  int wrong = computeSquares(values) ? 0 : kCount;
  for (int index = 0; index < kCount && wrong < kCount; index++) wrong += values[index] != index * index;
  std::printf("squares: %s (%d of %d values differ from the CPU's)\n", wrong == 0 ? "correct" : "WRONG", wrong, kCount);
  return wrong == 0 ? 0 : 1;
}
