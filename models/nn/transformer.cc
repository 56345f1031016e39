#include "models/nn/transformer.h"

#include "models/nn/recompute.h"

namespace lockstep {
namespace {

at::Tensor FeedForward(const TransformerBlock& block, const at::Tensor& x, Dropout& dropout) {
  Dropout none;
  Dropout& masks = block.drops_activations ? dropout : none;
  at::Tensor active = (*block.expand)(x);
  if (block.activation == Activation::kRelu) return (*block.project)(masks.Relu(active));
  active = at::gelu(active, block.activation == Activation::kGeluTanh ? "tanh" : "none");
  if (block.gate != nullptr) {
    // In pretrained models, this product passes fp16's largest number.
    if (active.scalar_type() == at::kHalf) active = active.to(at::kFloat);
    active = active * (*block.gate)(x);
  }
  return (*block.project)(masks(active));
}

}  // namespace

at::Tensor TransformerBlock::operator()(const at::Tensor& x, const Places& places, Dropout& dropout,
                                        bool recompute,
                                        const std::optional<Context>& context) const {
  return RunBlock(
      recompute, x, dropout, [this, places, context](at::Tensor stream, Dropout& masks) {
        const auto add = [&](const LayerNorm& norm, auto layer) {
          stream = norms_first ? masks.Add(stream, layer(norm(stream)))
                               : norm(masks.Add(stream, layer(stream)));
        };
        add(*self_norm, [&](const at::Tensor& input) {
          return self_attention->ToItself(input, places, masks, context ? context->cache : nullptr);
        });
        if (context) {
          add(*source_norm, [&](const at::Tensor& input) {
            return source_attention->ToSources(input, context->sources, context->across, masks);
          });
        }
        add(*feed_forward_norm,
            [&](const at::Tensor& input) { return FeedForward(*this, input, masks); });
        return stream;
      });
}

at::Tensor Transformer::operator()(at::Tensor x, const Places& places, Dropout& dropout) const {
  x = dropout(x);
  for (const TransformerBlock& block : blocks) x = block(x, places, dropout, recompute);
  return x;
}

}  // namespace lockstep
