# It makes module.bzl loadable.
