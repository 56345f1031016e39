#include "tools/speech_survey.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <unordered_set>

#include "base/random.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

constexpr double kHistogramEdges[] = {0, 1, 2, 4, 6, 8, 10, 15, 20, 30, 60, 300};

uint64_t HashOfPlace(const AudioClip& clip) {
  std::error_code ignored;
  const std::string path = clip.source.is_command
                               ? clip.source.path
                               : std::filesystem::canonical(clip.source.path, ignored).string();
  return RandomKey(0)
      .With(path)
      .With(clip.source.offset)
      .With(clip.channel)
      .With(clip.start)
      .bits();
}

// Fails for damage, and adds a doubt for silence.
absl::StatusOr<uint64_t> HashOfSamples(AudioClip clip, std::vector<std::string>& doubts) {
  clip.speed = 1;
  const absl::StatusOr<std::vector<float>> samples =
      ReadAudio(clip, clip.sample_rate, 1,
                [&](const AudioClip&, std::string_view cause) { doubts.emplace_back(cause); });
  if (!samples.ok()) return samples.status();
  if (std::ranges::count(*samples, 0.0F) == std::ssize(*samples))
    doubts.emplace_back("the audio is all zeros");
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(samples->data()), std::span(*samples).size_bytes()});
}

std::vector<std::string> DoubtsOfText(const Utterance& utterance) {
  // Quick English has about 20.
  constexpr double kMaxCharactersPerSecond = 30;
  if (utterance.text.empty()) return {"the text is empty"};
  const size_t characters = Characters(utterance.text).size();
  if (characters <= kMaxCharactersPerSecond * utterance.audio.seconds()) return {};
  return {absl::StrFormat("%d characters in %.2f s are more than people speak", characters,
                          utterance.audio.seconds())};
}

template <typename Counts>
int64_t Total(const Counts& counts) {
  int64_t total = 0;
  for (const auto& [unit, count] : counts) total += count;
  return total;
}

}  // namespace

SpeechSurvey SpeechSurvey::Of(const std::string& path, SpeechCorpusOptions options, bool decode,
                              const BadRecordVisitor& warn) {
  SpeechSurvey survey;
  options.bad_record = [&, visit = options.bad_record](std::string_view where,
                                                       std::string_view cause) {
    ++survey.problems_;
    visit(where, cause);
  };
  absl::StatusOr<SpeechCorpus> read = ReadSpeechCorpus(path, options);
  survey.corpus_.path = path;
  if (!read.ok()) {
    options.bad_record("", read.status().message());
    return survey;
  }
  for (Utterance& utterance : read->utterances) {
    std::vector<std::string> doubts = DoubtsOfText(utterance);
    const absl::StatusOr<uint64_t> hash =
        decode ? HashOfSamples(utterance.audio, doubts) : HashOfPlace(utterance.audio);
    if (!hash.ok()) {
      options.bad_record(read->Describe(utterance), Printable(hash.status().message()));
      continue;
    }
    for (const std::string& doubt : doubts) warn(read->Describe(utterance), doubt);
    survey.Count(utterance, options.text_rules);
    survey.audio_hashes_.push_back(*hash);
    survey.corpus_.utterances.push_back(std::move(utterance));
  }
  return survey;
}

void SpeechSurvey::Count(const Utterance& utterance, const TextRules& rules) {
  const std::string spaced = rules.Spaced(utterance.text);
  for (const std::string_view word : Words(spaced)) ++words_[std::string(word)];
  for (const std::string_view character : Characters(utterance.text))
    ++characters_[std::string(character)];
  ++sample_rates_[std::to_string(utterance.audio.sample_rate)];
  if (!utterance.speaker.empty()) ++speakers_[utterance.speaker];
}

void SpeechSurvey::PrintRecords() const {
  for (const Utterance& utterance : corpus_.utterances) {
    const AudioClip& clip = utterance.audio;
    Json json = {{"id", utterance.id},
                 {"audio", clip.source.Name()},
                 {"offset", clip.start / (clip.sample_rate * clip.speed)},
                 {"duration", clip.seconds()},
                 {"text", utterance.text}};
    if (clip.channel != kAllChannels) json["channel"] = clip.channel;
    if (!utterance.speaker.empty()) json["speaker"] = utterance.speaker;
    std::cout << JsonLine(json);
  }
}

Json SpeechSurvey::ToJson() const {
  std::vector<double> seconds;
  seconds.reserve(corpus_.utterances.size());
  for (const Utterance& utterance : corpus_.utterances)
    seconds.push_back(utterance.audio.seconds());
  std::ranges::sort(seconds);
  Json json = {{"corpus", corpus_.path}, {"utterances", seconds.size()}, {"problems", problems_}};
  if (seconds.empty()) return json;
  json.update(
      {{"hours", std::accumulate(seconds.begin(), seconds.end(), 0.0) / 3600},
       {"shortest", seconds.front()},
       {"median", std::midpoint(seconds[(seconds.size() - 1) / 2], seconds[seconds.size() / 2])},
       {"longest", seconds.back()},
       {"sample_rates", sample_rates_},
       {"speakers", speakers_.size()},
       {"words", Total(words_)},
       {"distinct_words", words_.size()},
       {"characters", characters_}});
  for (const double* from = kHistogramEdges; *from < seconds.back(); ++from) {
    const int64_t count =
        std::ranges::upper_bound(seconds, from[1]) - std::ranges::upper_bound(seconds, from[0]);
    json["histogram"].push_back({{"above", from[0]}, {"up_to", from[1]}, {"utterances", count}});
  }
  return json;
}

Json SpeechSurvey::Overlap(const SpeechSurvey& other) const {
  Json json = {{"corpus", corpus_.path}, {"other", other.corpus_.path}};
  for (const auto& [name, field] : {std::pair{"same_id", &Utterance::id},
                                    {"same_text", &Utterance::text},
                                    {"same_speaker", &Utterance::speaker}}) {
    std::unordered_set<std::string_view> theirs;
    for (const Utterance& utterance : other.corpus_.utterances) theirs.insert(utterance.*field);
    theirs.erase("");
    json[name] = std::ranges::count_if(
        corpus_.utterances, [&](const std::string& value) { return theirs.contains(value); },
        field);
  }
  const std::unordered_set<uint64_t> audio(other.audio_hashes_.begin(), other.audio_hashes_.end());
  json["same_audio"] =
      std::ranges::count_if(audio_hashes_, [&](uint64_t hash) { return audio.contains(hash); });
  for (const auto& [name, counts] : {std::pair{"unseen_words", &SpeechSurvey::words_},
                                     {"unseen_characters", &SpeechSurvey::characters_}}) {
    Counts unseen = this->*counts;
    std::erase_if(unseen, [&](const auto& entry) { return (other.*counts).contains(entry.first); });
    json[name] = Total(unseen);
  }
  return json;
}

std::string SpeechSurvey::AsText(const Json& survey) {
  constexpr int kBarWidth = 40;
  constexpr size_t kMaxCharacters = 120;
  const auto count = [&](const char* name) { return survey.value(name, 0L); };
  const auto number = [&](const char* name) { return survey.value(name, 0.0); };
  std::string text = absl::StrFormat("%s\n  %d usable utterances, %d problems\n",
                                     Printable(survey.value("corpus", "")), count("utterances"),
                                     count("problems"));
  if (count("utterances") == 0) return text;
  absl::StrAppendFormat(&text, "  %.4f hours: shortest %.2f s, median %.2f s, longest %.2f s\n",
                        number("hours"), number("shortest"), number("median"), number("longest"));
  for (const Json& bin : survey["histogram"]) {
    const int64_t utterances = bin["utterances"];
    const int64_t bar = (kBarWidth * utterances + count("utterances") - 1) / count("utterances");
    absl::StrAppendFormat(&text, "    %3g to %3g s %9d %s\n", bin.value("above", 0.0),
                          bin.value("up_to", 0.0), utterances, std::string(bar, '#'));
  }
  for (const auto& [rate, utterances] : survey["sample_rates"].items())
    absl::StrAppend(&text, "  ", utterances.dump(), " at ", rate, " Hz\n");
  if (count("speakers") > 0) absl::StrAppend(&text, "  ", count("speakers"), " speakers\n");
  absl::StrAppendFormat(&text, "  %d words, %d of them distinct\n  %d distinct characters: ",
                        count("words"), count("distinct_words"), survey["characters"].size());
  for (size_t shown = 0; const auto& entry : survey["characters"].items()) {
    if (++shown <= kMaxCharacters) text += entry.key();
  }
  return text + (survey["characters"].size() > kMaxCharacters ? "...\n" : "\n");
}

std::string SpeechSurvey::OverlapAsText(const Json& overlap) {
  const auto count = [&](const char* name) { return overlap.value(name, 0L); };
  return absl::StrFormat(
      "%s beside %s\n  utterances with the same audio %d, id %d, text %d, speaker %d\n"
      "  %d words and %d characters that the other never has\n",
      Printable(overlap.value("corpus", "")), Printable(overlap.value("other", "")),
      count("same_audio"), count("same_id"), count("same_text"), count("same_speaker"),
      count("unseen_words"), count("unseen_characters"));
}

}  // namespace lockstep
