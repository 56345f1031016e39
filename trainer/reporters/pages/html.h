// What Lockstep's pages share. Each is one file, without scripts, that loads nothing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Returns HTML that shows the text as it is.
std::string Escaped(std::string_view text);

// Returns a whole page with this text as its title and its heading. `body` is HTML.
std::string Page(std::string_view title, std::string_view body);

// Says whether Lockstep has written this HTML.
bool IsOwnPage(std::string_view html);

// These make a table of one example, which the caller closes. Only `html` is not plain text. A long
// source is folded up, and an empty one left out.
std::string ExampleHeading(std::string_view caption, std::string_view source);
std::string ExampleRow(std::string_view label, std::string_view html);

// The cells are plain text, and the first row has the columns' names.
using TextTable = std::vector<std::vector<std::string>>;

std::string TableAsHtml(const TextTable& table);
// Returns the table for a terminal, with its columns lined up.
std::string TableAsText(const TextTable& table);

}  // namespace lockstep
