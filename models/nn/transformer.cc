#include "models/nn/transformer.h"

#include "base/setting.h"
#include "models/nn/recompute.h"

namespace lockstep {
namespace {

at::Tensor FeedForward(const TransformerBlock& block, const at::Tensor& x, Dropout& dropout) {
  Dropout none;
  Dropout& masks = block.drops_activations ? dropout : none;
  const at::Tensor expanded = (*block.expand)(x, dropout);
  const at::Tensor gate = block.gate != nullptr ? (*block.gate)(x, dropout) : at::Tensor();
  return (*block.project)(masks.Activate(block.activation, expanded, gate), dropout);
}

}  // namespace

at::Tensor TransformerBlock::operator()(const at::Tensor& x, const Places& places, Dropout& dropout,
                                        bool recompute, const Context& context) const {
  return RunBlock(recompute, x, dropout,
                  [this, places, context](at::Tensor stream, Dropout& masks) {
                    const auto add = [&](const LayerNorm& norm, auto layer) {
                      stream = norms_first ? masks.Add(stream, layer(norm(stream)))
                                           : norm(masks.Add(stream, layer(stream)));
                    };
                    add(*self_norm, [&](const at::Tensor& input) {
                      return self_attention->ToItself(input, places, masks, context.recall);
                    });
                    if (context.across) {
                      add(*source_norm, [&](const at::Tensor& input) {
                        return source_attention->ToSources(input, context.sources, *context.across,
                                                           masks, context.queries_seen);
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

absl::Status ReadTransformerShape(const Json& config, const std::string& side,
                                  TransformerShape& shape) {
  using enum Activation;
  double attention_dropout = 0;
  double activation_dropout = 0;
  RETURN_IF_ERROR(SetFromKeys(
      {{"d_model", InRange(shape.width, 1, 16384)},
       {side + "_layers", InRange(shape.blocks, 1, 128)},
       {side + "_attention_heads", InRange(shape.heads, 1, 256)},
       {side + "_ffn_dim", InRange(shape.feed_forward_width, 1, 131072)},
       {"activation_function",
        OneOf(shape.activation, {{"gelu", kGelu}, {"gelu_new", kGeluTanh}, {"relu", kRelu}})},
       {"attention_dropout", InRange(attention_dropout, 0, 1)},
       {"activation_dropout", InRange(activation_dropout, 0, 1)}},
      config));
  shape.key_heads = shape.heads;
  shape.decodes = side == "decoder";
  // The config says where dropout applies, and --dropout gives its rate.
  shape.drops_attention = attention_dropout > 0;
  shape.drops_activations = activation_dropout > 0;
  if (shape.width % shape.heads == 0) return absl::OkStatus();
  return BadInput("\"d_model\", ", shape.width, ", must be a multiple of \"", side,
                  "_attention_heads\", ", shape.heads);
}

Transformer AddTransformer(torch::nn::Module& parent, const TransformerShape& shape) {
  using torch::nn::Module;
  const int64_t width = shape.width;
  const AttentionShape attention{.width = width,
                                 .heads = shape.heads,
                                 .key_heads = shape.key_heads,
                                 .drops_weights = shape.drops_attention,
                                 .keys_have_bias = shape.keys_have_bias};
  Transformer transformer{.recompute = shape.recompute};
  auto& list = AddLayer<Module>(parent, "layers");
  for (int i = 0; i < shape.blocks; ++i) {
    auto& layers = AddLayer<Module>(list, std::to_string(i));
    TransformerBlock block{.activation = shape.activation,
                           .drops_activations = shape.drops_activations,
                           .norms_first = shape.norms_first};
    block.self_attention.emplace(AddLayer<Module>(layers, "self_attn"), attention);
    block.self_norm = &AddLayer<LayerNorm>(layers, "self_attn_layer_norm", width);
    if (shape.decodes) {
      block.source_attention.emplace(AddLayer<Module>(layers, "encoder_attn"), attention);
      block.source_norm = &AddLayer<LayerNorm>(layers, "encoder_attn_layer_norm", width);
    }
    block.expand = &AddLayer<Linear>(layers, "fc1", width, shape.feed_forward_width);
    block.project = &AddLayer<Linear>(layers, "fc2", shape.feed_forward_width, width);
    block.feed_forward_norm = &AddLayer<LayerNorm>(layers, "final_layer_norm", width);
    transformer.blocks.push_back(std::move(block));
  }
  return transformer;
}

}  // namespace lockstep
