#include "sessions/adapter.h"

#include "support.h"
#include "sys/unicode.h"

namespace garth::sessions {
namespace {

using net::member;
using net::text_at;

spool::Job job_of(const json::value& input) {
  const auto argv = net::items_at(input, "argv");
  spool::Job job{.harness = net::as_text(argv[0]),
                 .event = net::as_text(argv[1]),
                 .payload = net::as_text(argv.size() > 2 ? argv[2] : member(input, "stdin"))};
  for (const auto& [name, value] : member(input, "env").as_object())
    job.variables.emplace(name, net::as_text(value));
  job.variables = spool::session_variables(job.variables);
  return job;
}

void expect_members(const json::value& found, const json::value& wanted) {
  for (const auto& [key, value] : wanted.as_object()) {
    if (value != "*") {
      EXPECT_EQ(member(found, key), value) << key;
    }
  }
}

void expect_events(const json::value& fixture) {
  const spool::Job job = job_of(member(fixture, "input"));
  Hearing heard = hear(job, [](std::string_view) { return ""; }).value_or(Hearing{});
  heard.facts["id"] = heard.session;
  const auto wanted = net::items_at(fixture, "expect");
  ASSERT_EQ(heard.events.size(), wanted.size());
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    EXPECT_EQ(heard.events[at].type, text_at(wanted[at], "type"));
    EXPECT_EQ(heard.events[at].data.size(), member(wanted[at], "data").as_object().size())
        << heard.events[at].data;
    expect_members(heard.events[at].data, member(wanted[at], "data"));
    expect_members(heard.facts, member(wanted[at], "session"));
  }
}

TEST(Adapter, PassesEveryPublicFixture) {
  const Path top = "../shared/conformance/harness";
  if (!sys::is_directory(top)) GTEST_SKIP() << "sessionpipe's conformance data is not there";
  for (const std::string_view harness : {kClaude, kCodex, kGemini, kAntigravity, kDevin}) {
    const auto names = sys::list_dir(top / harness);
    EXPECT_THAT(names, Not(IsEmpty())) << harness;
    for (const auto& name : names) {
      SCOPED_TRACE(top / harness / name);
      expect_events(net::parse_json(sys::read_file(top / harness / name).value()));
    }
  }
}

TEST(Cuts, CountAsJavaScriptDoesAndBoundStrayBytesToo) {
  EXPECT_EQ(cut_end("€€€€", 4), "€€€€");
  EXPECT_EQ(cut_end("€€😀€", 4), "€€…");
  EXPECT_EQ(cut_start("€😀€€", 4), "…€€");
  const std::string stray = "a" + std::string(10'000, '\x80');
  EXPECT_GT(utf16_length(stray), 100U);
  EXPECT_LT(cut_end(stray, 100).size(), 400U);
  EXPECT_LT(cut_start(stray, 100).size(), 400U);
}

}  // namespace
}  // namespace garth::sessions
