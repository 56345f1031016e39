// Convolutions over packed clips, whose channels are last. No sum depends on free memory or on
// another clip.
#pragma once

#include "kernels/device/packing_work.h"

namespace lockstep::device {

// A lane has one channel of a tile, so that it reads each tap once for several frames.
struct Depthwise {
  static constexpr const char* kName = "Depthwise";
  static constexpr int kTileSize = 8;

  void operator()(int64_t group, const auto& lane) const {
    const Tile tile = clips.TileOf(group, kTileSize);
    if (tile.count <= 0) return;
    const int64_t start = clips.Start(tile.sequence);
    const int64_t length = clips.Length(tile.sequence);
    Share(lane, 0, channels, [&](int64_t channel) {
      float sums[kTileSize] = {};
      for (int64_t tap = 0; tap < taps; ++tap) {
        const float weight = weights[channel * taps + (reversed != 0 ? taps - 1 - tap : tap)];
#pragma unroll
        for (int i = 0; i < kTileSize; ++i) {
          const int64_t frame = tile.first + i + tap - taps / 2;
          if (frame >= 0 && frame < length)
            sums[i] += weight * x.Load((start + frame) * channels + channel);
        }
      }
      const float bias = biases != nullptr ? biases[channel] : 0;
#pragma unroll
      for (int i = 0; i < kTileSize; ++i) {
        if (i < tile.count)
          out.Store((start + tile.first + i) * channels + channel, sums[i] + bias);
      }
    });
  }

  Sequences clips;
  Floats x;
  const float* weights;  // [channel, tap]
  const float* biases;   // May be null.
  Floats out;
  int64_t channels;
  int64_t taps;
  int64_t reversed;  // With the taps reversed, it turns the output's gradient into the input's.
};

// Writes a row for each tile: its part of the weights' gradient, and then of the biases'.
struct DepthwiseTapGradients {
  static constexpr const char* kName = "DepthwiseTapGradients";
  static constexpr int kTileSize = 32;

  void operator()(int64_t group, const auto& lane) const {
    const Tile tile = clips.TileOf(group, kTileSize);
    const int64_t start = clips.Start(tile.sequence);
    const int64_t length = clips.Length(tile.sequence);
    float* row = out + group * (taps + 1) * channels;
    Share(lane, 0, (taps + 1) * channels, [&](int64_t i) {
      const auto [tap, channel] = Divide(i, channels);
      float sum = 0;
      for (int64_t frame = tile.first; frame < tile.first + tile.count; ++frame) {
        const int64_t from = frame + tap - taps / 2;
        const float of_output = given.Load((start + frame) * channels + channel);
        if (tap == taps) {
          sum += of_output;
        } else if (from >= 0 && from < length) {
          sum += of_output * x.Load((start + from) * channels + channel);
        }
      }
      row[tap == taps ? i : channel * taps + tap] = sum;
    });
  }

  Sequences clips;
  Floats x;
  Floats given;
  float* out;
  int64_t channels;
  int64_t taps;
};

// An input [frame, bin, channel], and the patch that each output pixel reads of it. The patches are
// [group, pixel, frame tap, bin tap, channel in the group].
struct PatchLayout {
  int64_t Taps() const { return frame_taps * bin_taps; }
  int64_t PatchIndex(int64_t pixel, int64_t tap, int64_t channel) const {
    const auto [group, in_group] =
        channel < group_channels ? Division{0, channel} : Divide(channel, group_channels);
    return ((group * pixels + pixel) * Taps() + tap) * group_channels + in_group;
  }

  Sequences inputs;
  Sequences outputs;
  int64_t bins;
  int64_t out_bins;
  int64_t pixels;  // Of the whole output.
  int64_t channels;
  int64_t group_channels;
  int64_t frame_taps;
  int64_t bin_taps;
  int64_t stride;
  int64_t padding;  // Frames of zeros before each clip.
};

// A group has a tile of the output's frames.
struct Patches {
  static constexpr const char* kName = "Patches";

  int64_t FrameSize() const { return layout.out_bins * layout.Taps() * layout.channels; }
  int64_t TileSize() const { return CeilDivide(kGroupSize, FrameSize()); }

  void operator()(int64_t group, const auto& lane) const {
    const Tile tile = layout.outputs.TileOf(group, TileSize());
    const int64_t start = layout.inputs.Start(tile.sequence);
    const int64_t length = layout.inputs.Length(tile.sequence);
    const int64_t first_pixel =
        (layout.outputs.Start(tile.sequence) + tile.first) * layout.out_bins;
    const int64_t runs = tile.count * layout.out_bins * layout.Taps();
    ShareGrid(lane, runs, layout.channels, [&](int64_t run, int64_t channel) {
      const auto [pixel, tap] = Divide(run, layout.Taps());
      const auto [out_frame, out_bin] = Divide(pixel, layout.out_bins);
      const auto [frame_tap, bin_tap] = Divide(tap, layout.bin_taps);
      const int64_t frame = (tile.first + out_frame) * layout.stride + frame_tap - layout.padding;
      const int64_t bin = out_bin * layout.stride + bin_tap;
      const int64_t from = ((start + frame) * layout.bins + bin) * layout.channels + channel;
      patches.Store(layout.PatchIndex(first_pixel + pixel, tap, channel),
                    frame >= 0 && frame < length ? x.Load(from) : 0);
    });
  }

  PatchLayout layout;
  Floats x;
  Floats patches;
};

// Each element of the input sums the gradients of its copies. A group has a tile of the input's
// frames.
struct PatchGradients {
  static constexpr const char* kName = "PatchGradients";

  int64_t FrameSize() const { return layout.bins * layout.channels; }
  int64_t TileSize() const { return CeilDivide(kGroupSize, FrameSize()); }

  void operator()(int64_t group, const auto& lane) const {
    const Tile tile = layout.inputs.TileOf(group, TileSize());
    const int64_t first = (layout.inputs.Start(tile.sequence) + tile.first) * FrameSize();
    const int64_t out_start = layout.outputs.Start(tile.sequence);
    const int64_t out_length = layout.outputs.Length(tile.sequence);
    ShareGrid(lane, tile.count * layout.bins, layout.channels, [&](int64_t pixel, int64_t channel) {
      const auto [frame, bin] = Divide(pixel, layout.bins);
      float sum = 0;
      ForEachReader(tile.first + frame + layout.padding, layout.frame_taps, out_length,
                    [&](int64_t out_frame, int64_t frame_tap) {
                      ForEachReader(bin, layout.bin_taps, layout.out_bins,
                                    [&](int64_t out_bin, int64_t bin_tap) {
                                      sum += patches.Load(layout.PatchIndex(
                                          (out_start + out_frame) * layout.out_bins + out_bin,
                                          frame_tap * layout.bin_taps + bin_tap, channel));
                                    });
                    });
      x.Store(first + pixel * layout.channels + channel, sum);
    });
  }

  // Along one axis, calls body(output, tap) for each output that reads this place.
  void ForEachReader(int64_t place, int64_t taps, int64_t outputs, const auto& body) const {
    for (auto [output, tap] = Divide(place, layout.stride); output >= 0 && tap < taps;
         --output, tap += layout.stride) {
      if (output < outputs) body(output, tap);
    }
  }

  PatchLayout layout;
  Floats x;
  Floats patches;
};

}  // namespace lockstep::device
