#pragma once

// The board's handlers, by the file that has them.

#include "board/call.h"

namespace garth::board {

// accounts.cpp
Response show_me(const Call& call);
Response show_invitation(const Call& call);
Response enrol(const Call& call);
Response give_challenge(const Call& call);
Response sign_in(const Call& call);
Response sign_out(const Call& call);
Response invite(const Call& call);
Response list_keys(const Call& call);
Response add_key(const Call& call);
Response remove_key(const Call& call);
Response list_tokens(const Call& call);
Response add_token(const Call& call);
Response remove_token(const Call& call);

// A link that enrols a passkey: for that account, or with none for a new one.
std::string invitation_link(Sql& sql, std::string_view origin, const std::string& account);
bool is_owner(Sql& sql, std::string_view account);

// ingest.cpp
Response discover(const Call& call);
Response take_events(const Call& call);
Response forget_session(const Call& call);

// views.cpp
Response list_sessions(const Call& call);
Response show_session(const Call& call);

// pairing.cpp
Response begin_pairing(const Call& call);
Response report_pairing(const Call& call);
Response show_pairing(const Call& call);
Response approve_pairing(const Call& call);

// machines.cpp
Response take_hello(const Call& call);
Response leave(const Call& call);
Response list_machines(const Call& call);
Response remove_machine(const Call& call);
Response note_poll(const Call& call);

// Throws unless it is what a pairing request and a hello must both have.
void require_description(const json::value& body);

// commands.cpp
Response queue_command(const Call& call);
Response hand_out_commands(const Call& call);
Response take_acks(const Call& call);
Response take_file(const Call& call);
Response give_file(const Call& call);

// targets.cpp
Response list_targets(const Call& call);
Response add_target(const Call& call);
Response remove_target(const Call& call);
Response test_targets(const Call& call);

}  // namespace garth::board
