#pragma once
#include <vector>

constexpr int kSize = PLATE_SIZE;
constexpr int kCells = kSize * kSize;
constexpr float kRate = 0.2f;

// These two take device memory.
void diffuse(const float *from, float *to);
void addUp(const float *plate, float *total);

std::vector<float> diffuseOnHost(const std::vector<float> &from);
