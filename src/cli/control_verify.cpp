// `garth control verify`.

#include <unistd.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "control/fields.h"
#include "control/verifier.h"
#include "net/json.h"
#include "sys/error.h"
#include "sys/files.h"
#include "sys/text.h"

namespace garth::cli {
namespace {

namespace json = boost::json;
using control::member;

json::array list_at(const json::value& input, std::string_view key) {
  return member(input, key).is_array() ? member(input, key).get_array() : json::array();
}

control::Trust trust_in(const json::value& input) {
  const auto now = control::whole_number_in(member(input, "now"));
  if (!now) fail(R"(the input has no "now"; give the time in milliseconds since 1970)");
  control::Trust trust{.machine = std::string(net::text_at(input, "machine")),
                       .rp_id = std::string(net::text_at(input, "rp_id")),
                       .now_ms = *now,
                       .oldest_ms = control::whole_number_in(member(input, "max_age_ms")).value_or(kDayMs),
                       .spend = [seen = list_at(input, "seen_nonces")](const std::string& nonce) {
                         return !contains(seen, json::value(nonce));
                       }};
  // One that is out of form is still known by its id, and verifies nothing.
  for (const json::value& key : list_at(input, "trusted"))
    trust.keys.push_back(
        control::Key::parse(key).value_or(control::Key{.id = std::string(net::text_at(key, "id"))}));
  return trust;
}

json::object verdict_on(const json::value& input) {
  if (control::has(input, "proof")) {
    return {
        {"ok", control::enrol(member(input, "key"), member(input, "proof"), net::text_at(input, "machine"),
                              net::text_at(input, "code"), net::text_at(input, "rp_id"))
                   .has_value()}};
  }
  const auto verified = control::verify(member(input, "signed"), trust_in(input));
  if (verified) return {{"ok", true}, {"via", verified->via}, {"kind", verified->command.kind}};
  say("refused: {}", inert(verified.error().why));
  return {{"ok", false}, {"code", verified.error().code}};
}

}  // namespace

int control_verify(const Options& /*options*/) {
  const std::string text = sys::read_all(STDIN_FILENO, sys::kSmallFileLimit, "the input");
  const json::value input = net::parse_json(without_byte_order_mark(text));
  if (!control::has(input, "signed") && !control::has(input, "proof"))
    fail(R"(stdin must be a JSON object in UTF-8 with "signed" or "proof"; see: garth docs control)");
  print_json(verdict_on(input));
  return 0;
}

}  // namespace garth::cli
