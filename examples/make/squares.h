#pragma once

constexpr int kCount = 256;

bool hasGpu();
// Fills kCount values on the GPU. False if that fails.
bool computeSquares(int *values);
