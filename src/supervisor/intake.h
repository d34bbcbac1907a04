#pragma once

#include "gateway/gateway.h"
#include "hosttools/server.h"
#include "monitor/monitor.h"
#include "supervisor/keeper.h"
#include "supervisor/observations.h"

namespace garth::supervisor {

// Serves the calls that garth-helper makes from inside the box. All that they say is the box's claim.
class Intake {
 public:
  struct Setup {
    Keeper& keeper;
    gateway::Gateway& gateway;
    hosttools::Server& host_tools;
    monitor::Monitor& monitor;
    Outlet& outlet;
    Observations& observations;
    const config::Config& config;
    std::function<std::string()> describe_box;
  };

  Intake(const net::Executor& executor, sys::Fd socket, Setup setup);

 private:
  net::Task<> serve(sys::Fd socket);
  net::Task<> serve_call(net::Stream& caller);
  net::Task<> serve_mcp(net::Stream& caller);
  // Sets `job_name` if the daemon may have an answer.
  net::Task<std::string> answer_hook(std::string_view agent_name, std::string_view packed, int socket,
                                     std::string& job_name);
  spool::Job job_for(const agents::Agent& agent, std::string_view packed, int socket) const;
  net::Task<std::string> answer_request(std::string_view host, std::string_view reason, net::Stream& caller);

  net::Executor executor_;
  Setup setup_;
  net::Listener listener_;
  int callers_ = 0;
  int with_payload_ = 0;
  int waiters_ = 0;
  int held_hooks_ = 0;
  net::Signal has_room_;
};

}  // namespace garth::supervisor
