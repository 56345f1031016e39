// Sequences that follow each other in the rows of a matrix, as kernels/runtime/packing.h has them.
#pragma once

#include "kernels/device/work.h"

namespace lockstep::device {

// Some neighbouring places of one sequence.
struct Tile {
  int64_t sequence;
  int64_t first;
  int64_t count;  // It is not positive where the sequence has ended.
};

struct Sequences {
  int64_t Start(int64_t sequence) const {
    return starts != nullptr ? starts[sequence] : sequence * longest;
  }
  int64_t Length(int64_t sequence) const { return Start(sequence + 1) - Start(sequence); }

  // For work in which each group has a tile of up to `size` places.
  int64_t Tiles(int64_t size) const { return count * CeilDivide(longest, size); }
  Tile TileOf(int64_t group, int64_t size) const {
    const auto [sequence, tile] = Divide(group, CeilDivide(longest, size));
    return {sequence, tile * size, Min(size, Length(sequence) - tile * size)};
  }

  const int64_t* starts;  // With the last one's end. Null if all have one length.
  int64_t count;
  int64_t longest;
};

// Copies between [row, head * channel] and [sequence, head, place, channel]. Its rows are the
// places of each sequence in the padded form.
struct MoveRows {
  static constexpr const char* kName = "MoveRows";

  void operator()(int64_t group, const auto& lane) const {
    lane.ShareRows(group, sequences.count * places, [&](int64_t cell, const auto& team) {
      const auto [sequence, place] = Divide(cell, places);
      const bool is_real = place < sequences.Length(sequence);
      if (!is_real && pads == 0) return;
      const int64_t row = (sequences.Start(sequence) + place) * row_stride;
      const int64_t first = sequence * sequence_stride + place * place_stride;
      Share(team, 0, heads * channels, [&](int64_t column) {
        const auto [head, channel] = Divide(column, channels);
        const int64_t i = first + head * head_stride + channel;
        if (pads == 0) return packed.Store(row + column, padded.Load(i));
        padded.Store(i, is_real ? packed.Load(row + column) : 0);
      });
    });
  }

  Sequences sequences;
  Floats packed;
  int64_t row_stride;
  Floats padded;
  int64_t sequence_stride;
  int64_t head_stride;
  int64_t place_stride;
  int64_t heads;
  int64_t places;
  int64_t channels;
  int64_t pads;  // Otherwise it packs.
};

}  // namespace lockstep::device
