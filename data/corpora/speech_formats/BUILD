package(default_visibility = [
    "//data:__subpackages__",
    "//eval:__subpackages__",
])

cc_library(
    name = "speech_formats",
    srcs = [
        "any_format.cc",
        "book_corpora.cc",
        "book_corpora.h",
        "kaldi.cc",
        "kaldi.h",
        "lhotse.cc",
        "manifest.cc",
        "paths.cc",
        "segment_fields.cc",
        "segment_fields.h",
        "shard.cc",
        "shard.h",
    ],
    hdrs = [
        "any_format.h",
        "lhotse.h",
        "manifest.h",
        "paths.h",
        "speech_record.h",
    ],
    deps = [
        "//base:file",
        "//base:json",
        "//base:machine",
        "//base:progress",
        "//base:random",
        "//base:status",
        "//base/text",
        "//data/audio:source",
        "//data/records",
        "//third_party:archive",
    ],
)
