#include "models/nn/autocast.h"

#include <ATen/autocast_mode.h>

namespace lockstep {
namespace {

void SetType(at::DeviceType device, at::ScalarType type) {
  at::autocast::set_autocast_enabled(device, type != at::kFloat);
  if (type != at::kFloat) at::autocast::set_autocast_dtype(device, type);
}

}  // namespace

Autocast::Autocast(at::DeviceType device, at::ScalarType type)
    : device_(device),
      outer_type_(TypeOn(device)),
      outer_caches_(at::autocast::is_autocast_cache_enabled()) {
  SetType(device, type);
  at::autocast::set_autocast_cache_enabled(false);
}

Autocast::~Autocast() {
  SetType(device_, outer_type_);
  at::autocast::set_autocast_cache_enabled(outer_caches_);
}

at::ScalarType Autocast::TypeOn(at::DeviceType device) {
  return at::autocast::is_autocast_enabled(device) ? at::autocast::get_autocast_dtype(device)
                                                   : at::kFloat;
}

}  // namespace lockstep
