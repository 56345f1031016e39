// Several tensors travel in one message, which is a matrix with a row for each rank.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "third_party/torch.h"

namespace lockstep {

// A run of elements from each rank's part of one tensor.
struct Piece {
  size_t tensor;
  int64_t offset;  // It counts from the start of the part.
  int64_t size;
  int64_t column;

  at::Tensor InPart(const at::Tensor& part) const { return part.narrow(-1, offset, size); }
  at::Tensor InMessage(const at::Tensor& rows) const { return rows.narrow(-1, column, size); }
};

struct Message {
  std::vector<Piece> pieces;
  int64_t width = 0;

  at::Tensor RowsIn(const at::Tensor& buffer, int ranks) const {
    return buffer.narrow(0, 0, ranks * width).view({ranks, width});
  }
};

// Adds a tensor with parts of this size to the last of the messages, and to as many new ones as it
// needs.
inline void AddToMessages(size_t tensor, int64_t part_size, int64_t max_width,
                          std::vector<Message>& messages) {
  for (int64_t offset = 0; offset < part_size;) {
    if (messages.empty() || messages.back().width == max_width) messages.emplace_back();
    Message& message = messages.back();
    const int64_t size = std::min(part_size - offset, max_width - message.width);
    message.pieces.push_back({tensor, offset, size, message.width});
    message.width += size;
    offset += size;
  }
}

}  // namespace lockstep
