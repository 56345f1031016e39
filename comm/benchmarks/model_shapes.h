// The shapes of two models' parameters, in the order in which the backward pass reaches them.
#pragma once

#include <cstdint>
#include <vector>

namespace lockstep {

struct Shape {
  int64_t rows;
  int64_t columns = 1;
};

// 131 tensors with 60.5M numbers.
inline std::vector<Shape> T5SmallShapes() {
  std::vector<Shape> shapes;
  for (const int attentions : {2, 1}) {
    shapes.push_back({512});
    for (int block = 0; block < 6; ++block) {
      shapes.insert(shapes.end(), {{512, 2048}, {2048, 512}, {512}});
      for (int i = 0; i < attentions; ++i)
        shapes.insert(shapes.end(), {{512, 512}, {512, 512}, {512, 512}, {512, 512}, {512}});
    }
    shapes.push_back({32, 8});
  }
  shapes.push_back({32128, 512});
  return shapes;
}

// With 32 symbols: 368 tensors with 32.7M numbers.
inline std::vector<Shape> ConformerBaseShapes() {
  std::vector<Shape> shapes;
  const auto add_with_biases = [&](const std::vector<Shape>& weights) {
    for (const Shape& weight : weights) shapes.insert(shapes.end(), {{weight.rows}, weight});
  };
  const std::vector<Shape> feed_forward{{256, 2048}, {2048, 256}, {256}};
  add_with_biases({{32, 256}});
  for (int block = 0; block < 12; ++block) {
    add_with_biases({{256}});
    add_with_biases(feed_forward);
    add_with_biases({{256, 256}, {256}, {256, 15}, {512, 256}, {256}});
    add_with_biases({{256, 256}, {768, 256}, {256}});
    add_with_biases(feed_forward);
  }
  add_with_biases({{256, 19 * 256}, {256, 9 * 256}, {256, 9}});
  return shapes;
}

}  // namespace lockstep
