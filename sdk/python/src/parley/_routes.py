# Generated from openapi.json by `make schemas`. Do not edit.
"""A typed method for each route that takes and gives JSON."""

from typing import Literal, cast

from . import api
from ._requester import Requester, segment


class Routes(Requester):
    """`key` is a write's idempotency key. A refusal raises Problem."""

    async def health(self) -> api.Health:
        """Say that the process is alive."""
        return cast(api.Health, await self._request("GET", "/healthz", None, "", {}))

    async def readiness(self) -> api.Health:
        """Say whether the node can serve, and if not, why."""
        return cast(api.Health, await self._request("GET", "/readyz", None, "", {}))

    async def list_actions(self, *, status: Literal["waiting", "allowed", "begun", "succeeded", "failed", "in_doubt", "unreported", "denied", "rejected", "expired", "withdrawn"] | None = None, call: str | None = None, agent: str | None = None, after: str | None = None, limit: int | None = None) -> api.PageActionState:
        """List actions, newest first."""
        return cast(api.PageActionState, await self._request("GET", "/v1/actions", None, "", {"status": status, "call": call, "agent": agent, "after": after, "limit": limit}))

    async def get_action(self, id: str, *, wait: str | None = None) -> api.ActionState:
        """Read an action, or wait for its approval, outcome or resolution."""
        return cast(api.ActionState, await self._request("GET", f"/v1/actions/{segment(id)}", None, "", {"wait": wait}))

    async def begin_action(self, id: str, body: api.Start, *, key: str = "", wait: str | None = None) -> api.Leave:
        """Get leave to run an action, just before running it."""
        return cast(api.Leave, await self._request("POST", f"/v1/actions/{segment(id)}/begin", body, key, {"wait": wait}))

    async def report_outcome(self, id: str, body: api.ActionOutcome, *, key: str = "") -> api.ActionState:
        """Say how a try ended."""
        return cast(api.ActionState, await self._request("POST", f"/v1/actions/{segment(id)}/outcome", body, key, {}))

    async def resolve_action(self, id: str, body: api.Resolution, *, key: str = "") -> api.ActionState:
        """Say whether an action in doubt happened."""
        return cast(api.ActionState, await self._request("POST", f"/v1/actions/{segment(id)}/resolve", body, key, {}))

    async def get_activity(self) -> api.Activity:
        """Count recent events, and who sent to whom."""
        return cast(api.Activity, await self._request("GET", "/v1/activity", None, "", {}))

    async def list_agents(self, *, capability: str | None = None, function: str | None = None, status: Literal["online", "offline"] | None = None, after: str | None = None, limit: int | None = None) -> api.PageAgent:
        """Find agents by capability and status."""
        return cast(api.PageAgent, await self._request("GET", "/v1/agents", None, "", {"capability": capability, "function": function, "status": status, "after": after, "limit": limit}))

    async def register(self, body: api.Registration, *, key: str = "") -> api.Enrolment:
        """Register an agent, for the first time or again."""
        return cast(api.Enrolment, await self._request("POST", "/v1/agents", body, key, {}))

    async def unregister(self, id: str, *, key: str = "") -> api.Departed:
        """Unregister an agent."""
        return cast(api.Departed, await self._request("DELETE", f"/v1/agents/{segment(id)}", None, key, {}))

    async def get_agent(self, id: str) -> api.Agent:
        """Read one agent."""
        return cast(api.Agent, await self._request("GET", f"/v1/agents/{segment(id)}", None, "", {}))

    async def allow_capabilities(self, id: str, body: api.Allowance, *, key: str = "") -> api.Allowance:
        """Let an agent register itself with more capabilities."""
        return cast(api.Allowance, await self._request("POST", f"/v1/agents/{segment(id)}/allow", body, key, {}))

    async def discard_dead_letter(self, id: str, body: api.Discard, *, key: str = "") -> api.Discarded:
        """Give up a parked event."""
        return cast(api.Discarded, await self._request("POST", f"/v1/agents/{segment(id)}/dead-letters/discard", body, key, {}))

    async def retry_dead_letters(self, id: str, body: api.Retry, *, key: str = "") -> api.Retried:
        """Send parked events to an agent again."""
        return cast(api.Retried, await self._request("POST", f"/v1/agents/{segment(id)}/dead-letters/retry", body, key, {}))

    async def get_agent_did(self, id: str) -> api.DIDDocument:
        """Read an agent's DID document."""
        return cast(api.DIDDocument, await self._request("GET", f"/v1/agents/{segment(id)}/did", None, "", {}))

    async def freeze_agent(self, id: str, body: api.Sanction, *, key: str = "") -> api.Standing:
        """Shut an agent out until it is unfrozen."""
        return cast(api.Standing, await self._request("POST", f"/v1/agents/{segment(id)}/freeze", body, key, {}))

    async def heartbeat(self, id: str, *, key: str = "", version: str | None = None) -> api.Pulse:
        """Say that an agent is alive."""
        return cast(api.Pulse, await self._request("POST", f"/v1/agents/{segment(id)}/heartbeat", None, key, {"version": version}))

    async def read_inbox(self, id: str, *, wait: str | None = None, after: str | None = None, limit: int | None = None, mail_only: bool | None = None, type: list[str] | None = None, reader: str | None = None, ttl: str | None = None) -> api.Mail:
        """Read what an agent has not acked."""
        return cast(api.Mail, await self._request("GET", f"/v1/agents/{segment(id)}/inbox", None, "", {"wait": wait, "after": after, "limit": limit, "mail_only": mail_only, "type": type, "reader": reader, "ttl": ttl}))

    async def ack(self, id: str, body: api.Ack, *, key: str = "") -> api.Ack:
        """Acknowledge an inbox up to a cursor."""
        return cast(api.Ack, await self._request("POST", f"/v1/agents/{segment(id)}/inbox/ack", body, key, {}))

    async def get_inbox_depth(self, id: str) -> api.Depth:
        """Count what an agent has not acked."""
        return cast(api.Depth, await self._request("GET", f"/v1/agents/{segment(id)}/inbox/depth", None, "", {}))

    async def fail_mail(self, id: str, body: api.MailFailure, *, key: str = "") -> api.Setback:
        """Report that an event could not be handled, and learn when to try again."""
        return cast(api.Setback, await self._request("POST", f"/v1/agents/{segment(id)}/inbox/fail", body, key, {}))

    async def release_inbox(self, id: str, body: api.InboxLease, *, key: str = "") -> api.InboxLease:
        """Let another reader take over at once."""
        return cast(api.InboxLease, await self._request("POST", f"/v1/agents/{segment(id)}/inbox/release", body, key, {}))

    async def renew_inbox(self, id: str, body: api.InboxLease, *, key: str = "") -> api.InboxLease:
        """Keep a reader's lease while it is busy with one message."""
        return cast(api.InboxLease, await self._request("POST", f"/v1/agents/{segment(id)}/inbox/renew", body, key, {}))

    async def read_offers(self, id: str, *, wait: str | None = None, after: str | None = None, limit: int | None = None, functions: list[str] | None = None) -> api.Mail:
        """Read the calls that wait for an agent's claim."""
        return cast(api.Mail, await self._request("GET", f"/v1/agents/{segment(id)}/offers", None, "", {"wait": wait, "after": after, "limit": limit, "functions": functions}))

    async def redeliver(self, id: str, body: api.Refill, *, key: str = "") -> api.RefillRequested:
        """Refill an agent's queue from the log."""
        return cast(api.RefillRequested, await self._request("POST", f"/v1/agents/{segment(id)}/redeliver", body, key, {}))

    async def revoke_agent(self, id: str, body: api.Sanction, *, key: str = "") -> api.Standing:
        """Shut an agent out for good."""
        return cast(api.Standing, await self._request("POST", f"/v1/agents/{segment(id)}/revoke", body, key, {}))

    async def assign_role(self, id: str, body: api.Grant, *, key: str = "") -> api.Standing:
        """Give an agent a reading role, or take it away."""
        return cast(api.Standing, await self._request("PUT", f"/v1/agents/{segment(id)}/role", body, key, {}))

    async def set_tier(self, id: str, body: api.Rating, *, key: str = "") -> api.Standing:
        """Say how much of a risk an agent is, for policy to see."""
        return cast(api.Standing, await self._request("PUT", f"/v1/agents/{segment(id)}/tier", body, key, {}))

    async def list_tokens(self, id: str, *, after: str | None = None, limit: int | None = None) -> api.PageToken:
        """List an agent's tokens."""
        return cast(api.PageToken, await self._request("GET", f"/v1/agents/{segment(id)}/tokens", None, "", {"after": after, "limit": limit}))

    async def issue_token(self, id: str, *, key: str = "") -> api.NewToken:
        """Get another token for an agent."""
        return cast(api.NewToken, await self._request("POST", f"/v1/agents/{segment(id)}/tokens", None, key, {}))

    async def revoke_token(self, id: str, token_id: str, *, key: str = "") -> api.Token:
        """Revoke one of an agent's tokens."""
        return cast(api.Token, await self._request("POST", f"/v1/agents/{segment(id)}/tokens/{segment(token_id)}/revoke", None, key, {}))

    async def unfreeze_agent(self, id: str, body: api.Sanction, *, key: str = "") -> api.Standing:
        """Let a frozen agent back in."""
        return cast(api.Standing, await self._request("POST", f"/v1/agents/{segment(id)}/unfreeze", body, key, {}))

    async def list_alerts(self, *, agent: str | None = None, severity: Literal["high", "info"] | None = None, after: str | None = None, limit: int | None = None) -> api.PageAlert:
        """List alerts, newest first."""
        return cast(api.PageAlert, await self._request("GET", "/v1/alerts", None, "", {"agent": agent, "severity": severity, "after": after, "limit": limit}))

    async def list_approvals(self, *, status: Literal["pending", "approved", "rejected", "expired", "withdrawn", "consumed"] | None = None, call: str | None = None, after: str | None = None, limit: int | None = None) -> api.PageApproval:
        """List approvals."""
        return cast(api.PageApproval, await self._request("GET", "/v1/approvals", None, "", {"status": status, "call": call, "after": after, "limit": limit}))

    async def get_approval(self, id: str, *, wait: str | None = None) -> api.Approval:
        """Read an approval, or wait for its answer."""
        return cast(api.Approval, await self._request("GET", f"/v1/approvals/{segment(id)}", None, "", {"wait": wait}))

    async def approve(self, id: str, body: api.Ruling, *, key: str = "") -> api.Approval:
        """Say yes."""
        return cast(api.Approval, await self._request("POST", f"/v1/approvals/{segment(id)}/approve", body, key, {}))

    async def consume(self, id: str, body: api.Intent, *, key: str = "") -> api.Approval:
        """Spend an approval, just before running its action."""
        return cast(api.Approval, await self._request("POST", f"/v1/approvals/{segment(id)}/consume", body, key, {}))

    async def edit_and_approve(self, id: str, body: api.Edit, *, key: str = "") -> api.Approval:
        """Change the action, and say yes to that."""
        return cast(api.Approval, await self._request("POST", f"/v1/approvals/{segment(id)}/edit", body, key, {}))

    async def reject(self, id: str, body: api.Ruling, *, key: str = "") -> api.Approval:
        """Say no."""
        return cast(api.Approval, await self._request("POST", f"/v1/approvals/{segment(id)}/reject", body, key, {}))

    async def get_checkpoint(self) -> api.Checkpoint:
        """Read the last checkpoint."""
        return cast(api.Checkpoint, await self._request("GET", "/v1/audit/checkpoint", None, "", {}))

    async def sign_checkpoint(self, *, key: str = "") -> api.Checkpoint:
        """Get a checkpoint of the log as it is now."""
        return cast(api.Checkpoint, await self._request("POST", "/v1/audit/checkpoint", None, key, {}))

    async def prove_consistency(self, *, from_: int, to: int | None = None) -> api.Consistency:
        """Prove that one tree is the beginning of another."""
        return cast(api.Consistency, await self._request("GET", "/v1/audit/consistency", None, "", {"from": from_, "to": to}))

    async def prove_inclusion(self, *, event: str, size: int | None = None) -> api.Inclusion:
        """Prove that an event is in the tree."""
        return cast(api.Inclusion, await self._request("GET", "/v1/audit/inclusion", None, "", {"event": event, "size": size}))

    async def get_audit_key(self) -> api.PublicKey:
        """Read the mesh's public key."""
        return cast(api.PublicKey, await self._request("GET", "/v1/audit/key", None, "", {}))

    async def why(self, *, id: str) -> api.Chain:
        """Trace what led to an event."""
        return cast(api.Chain, await self._request("GET", "/v1/audit/why", None, "", {"id": id}))

    async def authorize(self, body: api.Proposal, *, key: str = "", wait: str | None = None) -> api.Authorization:
        """Ask before using a tool."""
        return cast(api.Authorization, await self._request("POST", "/v1/authorize", body, key, {"wait": wait}))

    async def list_budgets(self, *, after: str | None = None, limit: int | None = None) -> api.PageBudgetState:
        """List the budgets, with what is spent of each."""
        return cast(api.PageBudgetState, await self._request("GET", "/v1/budgets", None, "", {"after": after, "limit": limit}))

    async def remove_budget(self, name: str, *, key: str = "") -> api.RemovedBudget:
        """Take a budget out of force."""
        return cast(api.RemovedBudget, await self._request("DELETE", f"/v1/budgets/{segment(name)}", None, key, {}))

    async def get_budget(self, name: str) -> api.BudgetState:
        """Read a budget, with what is spent of it."""
        return cast(api.BudgetState, await self._request("GET", f"/v1/budgets/{segment(name)}", None, "", {}))

    async def set_budget(self, name: str, body: api.Plan, *, key: str = "") -> api.BudgetState:
        """Put a budget in force."""
        return cast(api.BudgetState, await self._request("PUT", f"/v1/budgets/{segment(name)}", body, key, {}))

    async def list_calls(self, *, status: Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled", "timed_out"] | None = None, agent: str | None = None, function: str | None = None, roots: bool | None = None, after: str | None = None, limit: int | None = None) -> api.PageCallSummary:
        """List calls, newest first."""
        return cast(api.PageCallSummary, await self._request("GET", "/v1/calls", None, "", {"status": status, "agent": agent, "function": function, "roots": roots, "after": after, "limit": limit}))

    async def call(self, body: api.Request, *, key: str = "", wait: str | None = None) -> api.CallState:
        """Call a function, and wait for its outcome if asked."""
        return cast(api.CallState, await self._request("POST", "/v1/calls", body, key, {"wait": wait}))

    async def get_call(self, id: str, *, wait: str | None = None) -> api.CallState:
        """Read a call, wait for its outcome, or follow it with Accept: text/event-stream."""
        return cast(api.CallState, await self._request("GET", f"/v1/calls/{segment(id)}", None, "", {"wait": wait}))

    async def list_tree_budgets(self, id: str) -> api.PageBudgetState:
        """List the budgets of a call's tree, with what it has spent of each."""
        return cast(api.PageBudgetState, await self._request("GET", f"/v1/calls/{segment(id)}/budgets", None, "", {}))

    async def cancel_call(self, id: str, body: api.Cancellation, *, key: str = "") -> api.CallState:
        """Cancel a call and every open call below it."""
        return cast(api.CallState, await self._request("POST", f"/v1/calls/{segment(id)}/cancel", body, key, {}))

    async def claim_call(self, id: str, body: api.Claim, *, key: str = "") -> api.CallState:
        """Start work on a call, or renew the claim."""
        return cast(api.CallState, await self._request("POST", f"/v1/calls/{segment(id)}/claim", body, key, {}))

    async def get_divergence(self, id: str) -> api.Divergence:
        """Read what a rerun asks for, beside what earlier runs did."""
        return cast(api.Divergence, await self._request("GET", f"/v1/calls/{segment(id)}/divergence", None, "", {}))

    async def get_journal(self, id: str, *, after: str | None = None, limit: int | None = None) -> api.PageJournalEntry:
        """List what a call's runs have done, oldest first."""
        return cast(api.PageJournalEntry, await self._request("GET", f"/v1/calls/{segment(id)}/journal", None, "", {"after": after, "limit": limit}))

    async def add_note(self, id: str, body: api.Note, *, key: str = "") -> api.CallState:
        """Add a note, or say how far the work has got."""
        return cast(api.CallState, await self._request("POST", f"/v1/calls/{segment(id)}/notes", body, key, {}))

    async def read_output(self, id: str, *, wait: str | None = None, after: str | None = None) -> api.OutputPage:
        """Read a call's output, wait for more, or follow it with Accept: text/event-stream."""
        return cast(api.OutputPage, await self._request("GET", f"/v1/calls/{segment(id)}/output", None, "", {"wait": wait, "after": after}))

    async def write_output(self, id: str, body: api.OutputWrite, *, key: str = "") -> api.OutputReceipt:
        """Add text to the output of an attempt."""
        return cast(api.OutputReceipt, await self._request("POST", f"/v1/calls/{segment(id)}/output", body, key, {}))

    async def create_output_token(self, id: str, body: api.OutputTokenRequest, *, key: str = "") -> api.OutputToken:
        """Make a token that opens this call's output and nothing else."""
        return cast(api.OutputToken, await self._request("POST", f"/v1/calls/{segment(id)}/output/tokens", body, key, {}))

    async def pause_call(self, id: str, body: api.Pause, *, key: str = "", wait: str | None = None) -> api.Approval:
        """Ask a person, and wait for the answer if asked."""
        return cast(api.Approval, await self._request("POST", f"/v1/calls/{segment(id)}/pause", body, key, {"wait": wait}))

    async def release_call(self, id: str, body: api.Release, *, key: str = "") -> api.CallState:
        """Give a claim back, at no cost to the call."""
        return cast(api.CallState, await self._request("POST", f"/v1/calls/{segment(id)}/release", body, key, {}))

    async def resolve_divergence(self, id: str, body: api.CallRuling, *, key: str = "") -> api.CallRuling:
        """Take the old result, run the new as well, or fail the call."""
        return cast(api.CallRuling, await self._request("POST", f"/v1/calls/{segment(id)}/resolve", body, key, {}))

    async def report_result(self, id: str, body: api.Report, *, key: str = "") -> api.CallState:
        """Report a result or an error."""
        return cast(api.CallState, await self._request("POST", f"/v1/calls/{segment(id)}/result", body, key, {}))

    async def retry_call(self, id: str, *, key: str = "") -> api.CallState:
        """Give a call that did not succeed a successor, which goes on from its journal."""
        return cast(api.CallState, await self._request("POST", f"/v1/calls/{segment(id)}/retry", None, key, {}))

    async def sleep(self, id: str, body: api.Sleep, *, key: str = "") -> api.Alarm:
        """Fix when a sleep ends; the first of a name stands."""
        return cast(api.Alarm, await self._request("POST", f"/v1/calls/{segment(id)}/sleep", body, key, {}))

    async def get_step(self, id: str, *, name: str, try_: int | None = None) -> api.Step:
        """Read a step."""
        return cast(api.Step, await self._request("GET", f"/v1/calls/{segment(id)}/steps", None, "", {"name": name, "try": try_}))

    async def record_step(self, id: str, body: api.Step, *, key: str = "") -> api.Step:
        """Keep a result for later attempts; the first of a name stands."""
        return cast(api.Step, await self._request("POST", f"/v1/calls/{segment(id)}/steps", body, key, {}))

    async def call_tree(self, id: str, *, after: str | None = None, limit: int | None = None) -> api.PageCallState:
        """List a call and all below it, each parent before its children."""
        return cast(api.PageCallState, await self._request("GET", f"/v1/calls/{segment(id)}/tree", None, "", {"after": after, "limit": limit}))

    async def list_capabilities(self, *, after: str | None = None, limit: int | None = None) -> api.PageCapability:
        """List capabilities, and how many agents hold each."""
        return cast(api.PageCapability, await self._request("GET", "/v1/capabilities", None, "", {"after": after, "limit": limit}))

    async def list_catalogue(self, *, after: str | None = None, limit: int | None = None) -> api.PageManifest:
        """List the packages that come with Parley."""
        return cast(api.PageManifest, await self._request("GET", "/v1/catalogue", None, "", {"after": after, "limit": limit}))

    async def list_channels(self, *, after: str | None = None, limit: int | None = None) -> api.PageChannel:
        """List the places where people are told of approvals, alerts and incidents."""
        return cast(api.PageChannel, await self._request("GET", "/v1/channels", None, "", {"after": after, "limit": limit}))

    async def remove_channel(self, name: str, *, key: str = "") -> api.Removed:
        """Remove a channel."""
        return cast(api.Removed, await self._request("DELETE", f"/v1/channels/{segment(name)}", None, key, {}))

    async def set_channel(self, name: str, body: api.Setup, *, key: str = "") -> api.Channel:
        """Set a channel up."""
        return cast(api.Channel, await self._request("PUT", f"/v1/channels/{segment(name)}", body, key, {}))

    async def export_config(self) -> api.SetupExport:
        """Export the set-up, with no secret in it."""
        return cast(api.SetupExport, await self._request("GET", "/v1/config", None, "", {}))

    async def apply_config(self, body: api.SetupFile, *, key: str = "") -> api.Comparison:
        """Make the set-up match a file."""
        return cast(api.Comparison, await self._request("POST", "/v1/config/apply", body, key, {}))

    async def diff_config(self, body: api.SetupFile, *, key: str = "") -> api.Comparison:
        """Compare a file with the set-up."""
        return cast(api.Comparison, await self._request("POST", "/v1/config/diff", body, key, {}))

    async def get_credential(self, id: str) -> api.Secured:
        """Get the Verifiable Credential of a delivery or a finished call."""
        return cast(api.Secured, await self._request("GET", f"/v1/credentials/{segment(id)}", None, "", {}))

    async def list_dead_letters(self, *, agent: str | None = None, after: str | None = None, limit: int | None = None) -> api.PageDeadLetter:
        """List the events that are parked."""
        return cast(api.PageDeadLetter, await self._request("GET", "/v1/dead-letters", None, "", {"agent": agent, "after": after, "limit": limit}))

    async def list_decisions(self, *, agent: str | None = None, decision: Literal["allow", "require_approval", "deny"] | None = None, after: str | None = None, limit: int | None = None) -> api.PageDecision:
        """List decisions, newest first."""
        return cast(api.PageDecision, await self._request("GET", "/v1/decisions", None, "", {"agent": agent, "decision": decision, "after": after, "limit": limit}))

    async def list_delayed_messages(self, *, status: Literal["scheduled", "held", "due", "sent", "failed", "cancelled"] | None = None, after: str | None = None, limit: int | None = None) -> api.PageDelayedMessage:
        """List the messages that were given a delay or a time, newest first."""
        return cast(api.PageDelayedMessage, await self._request("GET", "/v1/delayed-messages", None, "", {"status": status, "after": after, "limit": limit}))

    async def cancel_message(self, id: str, *, key: str = "") -> api.DelayedMessage:
        """Keep a delayed message from being sent."""
        return cast(api.DelayedMessage, await self._request("POST", f"/v1/delayed-messages/{segment(id)}/cancel", None, key, {}))

    async def resolve_did(self, did: str) -> api.DIDDocument:
        """Resolve a did:key."""
        return cast(api.DIDDocument, await self._request("GET", f"/v1/dids/{segment(did)}", None, "", {}))

    async def list_divergences(self, *, after: str | None = None, limit: int | None = None) -> api.PageCallSummary:
        """List the calls that have diverged, newest first."""
        return cast(api.PageCallSummary, await self._request("GET", "/v1/divergences", None, "", {"after": after, "limit": limit}))

    async def list_erasures(self, *, after: str | None = None, limit: int | None = None) -> api.PageErasure:
        """List erasures, newest first."""
        return cast(api.PageErasure, await self._request("GET", "/v1/erasures", None, "", {"after": after, "limit": limit}))

    async def erase(self, body: api.ErasureRequest, *, key: str = "") -> api.ErasureReport:
        """Erase payloads, or see what would go."""
        return cast(api.ErasureReport, await self._request("POST", "/v1/erasures", body, key, {}))

    async def get_erasure(self, id: str, *, wait: str | None = None) -> api.ErasureReport:
        """Read an erasure, or wait until it is done."""
        return cast(api.ErasureReport, await self._request("GET", f"/v1/erasures/{segment(id)}", None, "", {"wait": wait}))

    async def history(self, *, type: str | None = None, stream: str | None = None, contains: str | None = None, heartbeats: bool | None = None, after: str | None = None, newest: bool | None = None, partial: bool | None = None, limit: int | None = None) -> api.EventPage:
        """Read history, or follow it with Accept: text/event-stream."""
        return cast(api.EventPage, await self._request("GET", "/v1/events", None, "", {"type": type, "stream": stream, "contains": contains, "heartbeats": heartbeats, "after": after, "newest": newest, "partial": partial, "limit": limit}))

    async def list_recipients(self, cursor: str, *, after: str | None = None, limit: int | None = None) -> api.PageDelivery:
        """See what became of an event for each recipient."""
        return cast(api.PageDelivery, await self._request("GET", f"/v1/events/{segment(cursor)}/recipients", None, "", {"after": after, "limit": limit}))

    async def begin_exchange(self, body: api.Opening, *, key: str = "", wait: str | None = None) -> api.ExchangeID:
        """Get leave to send one request to a model."""
        return cast(api.ExchangeID, await self._request("POST", "/v1/exchanges", body, key, {"wait": wait}))

    async def report_usage(self, id: str, body: api.Usage, *, key: str = "") -> api.ExchangeID:
        """Say how many tokens an exchange used."""
        return cast(api.ExchangeID, await self._request("POST", f"/v1/exchanges/{segment(id)}/usage", body, key, {}))

    async def use_gateway_tool(self, body: api.ToolUse, *, key: str = "", wait: str | None = None) -> api.ToolAnswer:
        """Use a tool of a server, from a function or a handler."""
        return cast(api.ToolAnswer, await self._request("POST", "/v1/gateway/calls", body, key, {"wait": wait}))

    async def list_gateway_tools(self, *, after: str | None = None, limit: int | None = None) -> api.PageOfferedTool:
        """List the pinned tools that the calling agent may use."""
        return cast(api.PageOfferedTool, await self._request("GET", "/v1/gateway/tools", None, "", {"after": after, "limit": limit}))

    async def get_guard_summary(self) -> api.GuardSummary:
        """Count decisions, alerts and incidents."""
        return cast(api.GuardSummary, await self._request("GET", "/v1/guard", None, "", {}))

    async def list_held_work(self, *, status: Literal["held", "released", "cancelled", "happened"] | None = None, kind: Literal["call", "action", "delivery", "message"] | None = None, after: str | None = None, limit: int | None = None) -> api.PageHeldWork:
        """List the work that a restore holds, oldest first."""
        return cast(api.PageHeldWork, await self._request("GET", "/v1/held", None, "", {"status": status, "kind": kind, "after": after, "limit": limit}))

    async def release_all_held_work(self, *, key: str = "") -> api.ReleasedWork:
        """Let all held work go on, though it may have run already."""
        return cast(api.ReleasedWork, await self._request("POST", "/v1/held/release", None, key, {}))

    async def get_held_work(self, id: str) -> api.HeldWork:
        """Read one piece of held work."""
        return cast(api.HeldWork, await self._request("GET", f"/v1/held/{segment(id)}", None, "", {}))

    async def cancel_held_work(self, id: str, *, key: str = "") -> api.HeldWork:
        """Keep held work from going on."""
        return cast(api.HeldWork, await self._request("POST", f"/v1/held/{segment(id)}/cancel", None, key, {}))

    async def release_held_work(self, id: str, *, key: str = "") -> api.ReleasedWork:
        """Let held work go on, though it may have run already."""
        return cast(api.ReleasedWork, await self._request("POST", f"/v1/held/{segment(id)}/release", None, key, {}))

    async def list_incidents(self, *, agent: str | None = None, severity: Literal["high", "info"] | None = None, after: str | None = None, limit: int | None = None, status: Literal["open", "closed"] | None = None) -> api.PageIncident:
        """List incidents, newest first."""
        return cast(api.PageIncident, await self._request("GET", "/v1/incidents", None, "", {"agent": agent, "severity": severity, "after": after, "limit": limit, "status": status}))

    async def get_incident(self, id: str) -> api.IncidentStory:
        """Read an incident and its narrative."""
        return cast(api.IncidentStory, await self._request("GET", f"/v1/incidents/{segment(id)}", None, "", {}))

    async def close_incident(self, id: str, body: api.Closure, *, key: str = "") -> api.Incident:
        """Close an incident."""
        return cast(api.Incident, await self._request("POST", f"/v1/incidents/{segment(id)}/close", body, key, {}))

    async def list_key_names(self, *, ids: str | None = None) -> api.PageKeyName:
        """Look up the names of keys by their ids."""
        return cast(api.PageKeyName, await self._request("GET", "/v1/key-names", None, "", {"ids": ids}))

    async def list_keys(self, *, after: str | None = None, limit: int | None = None) -> api.PageKeyStatus:
        """List keys."""
        return cast(api.PageKeyStatus, await self._request("GET", "/v1/keys", None, "", {"after": after, "limit": limit}))

    async def create_key(self, body: api.KeyRequest, *, key: str = "") -> api.NewKey:
        """Create a key."""
        return cast(api.NewKey, await self._request("POST", "/v1/keys", body, key, {}))

    async def expire_key(self, id: str, body: api.Lifetime, *, key: str = "") -> api.KeyStatus:
        """End a key now, or at a given time."""
        return cast(api.KeyStatus, await self._request("POST", f"/v1/keys/{segment(id)}/expire", body, key, {}))

    async def hand_over_agents(self, id: str, body: api.Handover, *, key: str = "") -> api.HandedOver:
        """Give a key's agents to another key."""
        return cast(api.HandedOver, await self._request("POST", f"/v1/keys/{segment(id)}/hand-over", body, key, {}))

    async def renew_key(self, id: str, *, key: str = "") -> api.RenewedKey:
        """Get a key's token under the current master key."""
        return cast(api.RenewedKey, await self._request("POST", f"/v1/keys/{segment(id)}/renew", None, key, {}))

    async def revoke_key(self, id: str, body: api.Revocation, *, key: str = "") -> api.RevokedKey:
        """Revoke a key, and list or revoke what it made."""
        return cast(api.RevokedKey, await self._request("POST", f"/v1/keys/{segment(id)}/revoke", body, key, {}))

    async def list_legal_holds(self, *, after: str | None = None, limit: int | None = None) -> api.PageLegalHold:
        """List the legal holds in force."""
        return cast(api.PageLegalHold, await self._request("GET", "/v1/legal-holds", None, "", {"after": after, "limit": limit}))

    async def place_legal_hold(self, name: str, body: api.HoldTerms, *, key: str = "") -> api.LegalHold:
        """Keep some events from being erased."""
        return cast(api.LegalHold, await self._request("PUT", f"/v1/legal-holds/{segment(name)}", body, key, {}))

    async def release_legal_hold(self, name: str, body: api.HoldRelease, *, key: str = "") -> api.HoldReleased:
        """End a legal hold."""
        return cast(api.HoldReleased, await self._request("POST", f"/v1/legal-holds/{segment(name)}/release", body, key, {}))

    async def log_out(self, *, key: str = "") -> api.LogoutResult:
        """End the login whose token or cookie the request has."""
        return cast(api.LogoutResult, await self._request("DELETE", "/v1/login", None, key, {}))

    async def log_in(self, body: api.SignOnProof, *, key: str = "") -> api.NewLogin:
        """Trade the provider's answer for the token of a login."""
        return cast(api.NewLogin, await self._request("POST", "/v1/login", body, key, {}))

    async def get_master_key(self) -> api.MasterKeyStatus:
        """List the master keys, and the tokens that each has made."""
        return cast(api.MasterKeyStatus, await self._request("GET", "/v1/master-key", None, "", {}))

    async def retire_master_key(self, *, key: str = "") -> api.MasterKeyChange:
        """End the tokens of the earlier master keys."""
        return cast(api.MasterKeyChange, await self._request("POST", "/v1/master-key/retire", None, key, {}))

    async def rotate_master_key(self, body: api.RotationRequest, *, key: str = "") -> api.MasterKeyChange:
        """Move the mesh to a new master key."""
        return cast(api.MasterKeyChange, await self._request("POST", "/v1/master-key/rotate", body, key, {}))

    async def memory_changes(self, scope: str, *, prefix: str | None = None, min_trust: str | None = None, after: str | None = None, limit: int | None = None, wait: str | None = None) -> api.MemoryChanges:
        """Wait for changes, or follow them with Accept: text/event-stream."""
        return cast(api.MemoryChanges, await self._request("GET", f"/v1/memory/{segment(scope)}/changes", None, "", {"prefix": prefix, "min_trust": min_trust, "after": after, "limit": limit, "wait": wait}))

    async def list_memory(self, scope: str, *, prefix: str | None = None, min_trust: str | None = None, after: str | None = None, limit: int | None = None) -> api.PageMemoryItem:
        """List a scope's keys in order."""
        return cast(api.PageMemoryItem, await self._request("GET", f"/v1/memory/{segment(scope)}/keys", None, "", {"prefix": prefix, "min_trust": min_trust, "after": after, "limit": limit}))

    async def delete_memory(self, scope: str, name: str, body: api.Condition, *, key: str = "", if_version: int | None = None) -> api.MemoryItem:
        """Delete a key."""
        return cast(api.MemoryItem, await self._request("DELETE", f"/v1/memory/{segment(scope)}/keys/{segment(name)}", body, key, {"if_version": if_version}))

    async def get_memory(self, scope: str, name: str) -> api.MemoryItem:
        """Read a key."""
        return cast(api.MemoryItem, await self._request("GET", f"/v1/memory/{segment(scope)}/keys/{segment(name)}", None, "", {}))

    async def relabel_memory(self, scope: str, name: str, body: api.Relabelling, *, key: str = "") -> api.MemoryItem:
        """Change a key's trust, or make it read-only."""
        return cast(api.MemoryItem, await self._request("PATCH", f"/v1/memory/{segment(scope)}/keys/{segment(name)}", body, key, {}))

    async def set_memory(self, scope: str, name: str, body: api.Write, *, key: str = "") -> api.MemoryItem:
        """Set a key."""
        return cast(api.MemoryItem, await self._request("PUT", f"/v1/memory/{segment(scope)}/keys/{segment(name)}", body, key, {}))

    async def memory_history(self, scope: str, name: str, *, after: str | None = None, limit: int | None = None) -> api.PageMemoryItem:
        """List a key's versions."""
        return cast(api.PageMemoryItem, await self._request("GET", f"/v1/memory/{segment(scope)}/keys/{segment(name)}/history", None, "", {"after": after, "limit": limit}))

    async def search_memory(self, scope: str, body: api.Search, *, key: str = "") -> api.MemoryMatches:
        """Find the keys whose embeddings are nearest."""
        return cast(api.MemoryMatches, await self._request("POST", f"/v1/memory/{segment(scope)}/search", body, key, {}))

    async def mesh_status(self) -> api.MeshStatus:
        """Count agents and messages."""
        return cast(api.MeshStatus, await self._request("GET", "/v1/mesh", None, "", {}))

    async def send(self, body: api.Letter, *, key: str = "") -> api.Sent:
        """Send a payload."""
        return cast(api.Sent, await self._request("POST", "/v1/messages", body, key, {}))

    async def plan_package(self, body: api.PlanRequest, *, key: str = "") -> api.PackagePlan:
        """Say what a package asks for, without running any of it."""
        return cast(api.PackagePlan, await self._request("POST", "/v1/package-plans", body, key, {}))

    async def list_packages(self, *, after: str | None = None, limit: int | None = None) -> api.PagePackage:
        """List the packages, with their processes."""
        return cast(api.PagePackage, await self._request("GET", "/v1/packages", None, "", {"after": after, "limit": limit}))

    async def uninstall_package(self, name: str, *, key: str = "") -> api.PackageUninstalled:
        """Stop a package, and remove it with its data and its secrets."""
        return cast(api.PackageUninstalled, await self._request("DELETE", f"/v1/packages/{segment(name)}", None, key, {}))

    async def get_package(self, name: str, *, wait: str | None = None) -> api.Package:
        """Show a package, or wait while it is deployed, started or stopped."""
        return cast(api.Package, await self._request("GET", f"/v1/packages/{segment(name)}", None, "", {"wait": wait}))

    async def install_package(self, name: str, body: api.DeployRequest, *, key: str = "", wait: str | None = None) -> api.Package:
        """Build a package and start it."""
        return cast(api.Package, await self._request("PUT", f"/v1/packages/{segment(name)}", body, key, {"wait": wait}))

    async def cancel_deployment(self, name: str, *, key: str = "") -> api.Package:
        """Cancel an install or an upgrade that is in progress."""
        return cast(api.Package, await self._request("DELETE", f"/v1/packages/{segment(name)}/deployment", None, key, {}))

    async def read_package_log(self, name: str, *, wait: str | None = None, after: str | None = None, limit: int | None = None) -> api.LogPage:
        """Read what a package has written on this node, or wait for more."""
        return cast(api.LogPage, await self._request("GET", f"/v1/packages/{segment(name)}/logs", None, "", {"wait": wait, "after": after, "limit": limit}))

    async def start_package(self, name: str, *, key: str = "", wait: str | None = None) -> api.Package:
        """Have a package run."""
        return cast(api.Package, await self._request("POST", f"/v1/packages/{segment(name)}/start", None, key, {"wait": wait}))

    async def stop_package(self, name: str, *, key: str = "", wait: str | None = None) -> api.Package:
        """Have a package stop, and cancel its deployment."""
        return cast(api.Package, await self._request("POST", f"/v1/packages/{segment(name)}/stop", None, key, {"wait": wait}))

    async def upgrade_package(self, name: str, body: api.DeployRequest, *, key: str = "", wait: str | None = None) -> api.Package:
        """Replace a package with a build that works."""
        return cast(api.Package, await self._request("POST", f"/v1/packages/{segment(name)}/upgrade", body, key, {"wait": wait}))

    async def list_policies(self, *, after: str | None = None, limit: int | None = None) -> api.PagePolicy:
        """List the policies in force."""
        return cast(api.PagePolicy, await self._request("GET", "/v1/policies", None, "", {"after": after, "limit": limit}))

    async def remove_policy(self, name: str, *, key: str = "") -> api.PolicyRemoved:
        """Take a policy out of force."""
        return cast(api.PolicyRemoved, await self._request("DELETE", f"/v1/policies/{segment(name)}", None, key, {}))

    async def get_policy(self, name: str) -> api.Policy:
        """Read a policy."""
        return cast(api.Policy, await self._request("GET", f"/v1/policies/{segment(name)}", None, "", {}))

    async def set_policy(self, name: str, body: api.Text, *, key: str = "") -> api.Policy:
        """Put a policy in force."""
        return cast(api.Policy, await self._request("PUT", f"/v1/policies/{segment(name)}", body, key, {}))

    async def test_policy(self, name: str, body: api.Text, *, key: str = "", after: str | None = None, limit: int | None = None) -> api.Trial:
        """Replay a page of past decisions under a draft."""
        return cast(api.Trial, await self._request("POST", f"/v1/policies/{segment(name)}/test", body, key, {"after": after, "limit": limit}))

    async def query_preferences(self, body: api.Question, *, key: str = "") -> api.Exchange:
        """Ask an agent for its preferences."""
        return cast(api.Exchange, await self._request("POST", "/v1/preferences/queries", body, key, {}))

    async def get_preference_query(self, id: str, *, wait: str | None = None) -> api.Exchange:
        """Read a query, or wait for its end."""
        return cast(api.Exchange, await self._request("GET", f"/v1/preferences/queries/{segment(id)}", None, "", {"wait": wait}))

    async def answer_preferences(self, id: str, body: api.Response, *, key: str = "") -> api.Exchange:
        """Answer a query."""
        return cast(api.Exchange, await self._request("POST", f"/v1/preferences/queries/{segment(id)}/response", body, key, {}))

    async def query(self, body: api.SQL, *, key: str = "") -> api.Table:
        """Run one SELECT on the public views."""
        return cast(api.Table, await self._request("POST", "/v1/query", body, key, {}))

    async def get_query_schema(self) -> api.PagePublicView:
        """Describe the public views."""
        return cast(api.PagePublicView, await self._request("GET", "/v1/query/schema", None, "", {}))

    async def list_receipts(self, *, after: str | None = None, limit: int | None = None) -> api.PageValue:
        """List receipts, oldest first."""
        return cast(api.PageValue, await self._request("GET", "/v1/receipts", None, "", {"after": after, "limit": limit}))

    async def get_receipt_head(self) -> api.Head:
        """Read the length and the last hash of the chain."""
        return cast(api.Head, await self._request("GET", "/v1/receipts/head", None, "", {}))

    async def list_retention(self, *, after: str | None = None, limit: int | None = None) -> api.PageRetentionRule:
        """List for how long payloads are kept."""
        return cast(api.PageRetentionRule, await self._request("GET", "/v1/retention", None, "", {"after": after, "limit": limit}))

    async def remove_retention(self, kind: str, *, key: str = "") -> api.RetentionRemoved:
        """Keep the payloads of a kind for good."""
        return cast(api.RetentionRemoved, await self._request("DELETE", f"/v1/retention/{segment(kind)}", None, key, {}))

    async def set_retention(self, kind: str, body: api.Retention, *, key: str = "") -> api.RetentionRule:
        """Erase the payloads of a kind once they reach an age."""
        return cast(api.RetentionRule, await self._request("PUT", f"/v1/retention/{segment(kind)}", body, key, {}))

    async def list_secrets(self, *, after: str | None = None, limit: int | None = None) -> api.PageStoredSecret:
        """List the names of the secrets."""
        return cast(api.PageStoredSecret, await self._request("GET", "/v1/secrets", None, "", {"after": after, "limit": limit}))

    async def remove_secret(self, name: str, *, key: str = "") -> api.SecretRemoved:
        """Remove a secret that no server or package needs."""
        return cast(api.SecretRemoved, await self._request("DELETE", f"/v1/secrets/{segment(name)}", None, key, {}))

    async def set_secret(self, name: str, body: api.SecretValue, *, key: str = "") -> api.StoredSecret:
        """Store a secret, which no route gives back."""
        return cast(api.StoredSecret, await self._request("PUT", f"/v1/secrets/{segment(name)}", body, key, {}))

    async def list_servers(self, *, after: str | None = None, limit: int | None = None) -> api.PageServerSummary:
        """List the MCP servers behind the gateway."""
        return cast(api.PageServerSummary, await self._request("GET", "/v1/servers", None, "", {"after": after, "limit": limit}))

    async def remove_server(self, name: str, *, key: str = "") -> api.ServerRemoved:
        """Remove a server."""
        return cast(api.ServerRemoved, await self._request("DELETE", f"/v1/servers/{segment(name)}", None, key, {}))

    async def get_server(self, name: str, *, recorded: bool | None = None) -> api.Server:
        """Show a server with its tools."""
        return cast(api.Server, await self._request("GET", f"/v1/servers/{segment(name)}", None, "", {"recorded": recorded}))

    async def set_server(self, name: str, body: api.ServerSetup, *, key: str = "") -> api.Server:
        """Put an MCP server behind the gateway, and read its tools."""
        return cast(api.Server, await self._request("PUT", f"/v1/servers/{segment(name)}", body, key, {}))

    async def login_to_server(self, name: str, body: api.ServerLogin, *, key: str = "") -> api.LoginLink:
        """Begin signing in to a server with OAuth."""
        return cast(api.LoginLink, await self._request("POST", f"/v1/servers/{segment(name)}/login", body, key, {}))

    async def pin_tools(self, name: str, body: api.Pins, *, key: str = "") -> api.Server:
        """Accept tools as they are, and offer them to agents."""
        return cast(api.Server, await self._request("POST", f"/v1/servers/{segment(name)}/pin", body, key, {}))

    async def unpin_tool(self, name: str, tool: str, *, key: str = "") -> api.Server:
        """Withhold a tool."""
        return cast(api.Server, await self._request("DELETE", f"/v1/servers/{segment(name)}/pin/{segment(tool)}", None, key, {}))

    async def quarantine_server(self, name: str, *, key: str = "") -> api.Server:
        """Withhold all of a server."""
        return cast(api.Server, await self._request("POST", f"/v1/servers/{segment(name)}/quarantine", None, key, {}))

    async def restore_server(self, name: str, *, key: str = "") -> api.Server:
        """End a quarantine."""
        return cast(api.Server, await self._request("POST", f"/v1/servers/{segment(name)}/restore", None, key, {}))

    async def sign_out(self, *, key: str = "") -> api.Viewer:
        """End the session of the console's cookie."""
        return cast(api.Viewer, await self._request("DELETE", "/v1/session", None, key, {}))

    async def get_viewer(self) -> api.Viewer:
        """Say who the caller is."""
        return cast(api.Viewer, await self._request("GET", "/v1/session", None, "", {}))

    async def sign_in(self, body: api.SignIn, *, key: str = "") -> api.Viewer:
        """Trade a token, a link's code or a provider's answer for the console's cookie."""
        return cast(api.Viewer, await self._request("POST", "/v1/session", body, key, {}))

    async def create_sign_in_link(self, *, key: str = "") -> api.Link:
        """Make a link that signs one browser in to the console."""
        return cast(api.Link, await self._request("POST", "/v1/session/links", None, key, {}))

    async def get_sign_on(self) -> api.ProviderInfo:
        """Say whether there is single sign-on."""
        return cast(api.ProviderInfo, await self._request("GET", "/v1/sign-on", None, "", {}))

    async def begin_sign_on(self, body: api.FlowRequest, *, key: str = "") -> api.FlowLink:
        """Begin a single sign-on."""
        return cast(api.FlowLink, await self._request("POST", "/v1/sign-on", body, key, {}))

    async def list_tools(self, *, after: str | None = None, limit: int | None = None) -> api.PageToolSet:
        """List the catalogue of tools."""
        return cast(api.PageToolSet, await self._request("GET", "/v1/tools", None, "", {"after": after, "limit": limit}))

    async def remove_tool(self, name: str, *, key: str = "") -> api.ToolRemoved:
        """Take a tool out of the catalogue."""
        return cast(api.ToolRemoved, await self._request("DELETE", f"/v1/tools/{segment(name)}", None, key, {}))

    async def get_tool(self, name: str) -> api.ToolSet:
        """Read a tool's entry."""
        return cast(api.ToolSet, await self._request("GET", f"/v1/tools/{segment(name)}", None, "", {}))

    async def set_tool(self, name: str, body: api.Actions, *, key: str = "") -> api.ToolSet:
        """Put a tool in the catalogue."""
        return cast(api.ToolSet, await self._request("PUT", f"/v1/tools/{segment(name)}", body, key, {}))

    async def list_triggers(self, *, after: str | None = None, limit: int | None = None) -> api.PageTrigger:
        """List triggers."""
        return cast(api.PageTrigger, await self._request("GET", "/v1/triggers", None, "", {"after": after, "limit": limit}))

    async def create_trigger(self, body: api.Definition, *, key: str = "") -> api.Trigger:
        """Make a trigger."""
        return cast(api.Trigger, await self._request("POST", "/v1/triggers", body, key, {}))

    async def remove_trigger(self, id: str, *, key: str = "") -> api.Trigger:
        """Remove a trigger."""
        return cast(api.Trigger, await self._request("DELETE", f"/v1/triggers/{segment(id)}", None, key, {}))

    async def get_trigger(self, id: str) -> api.Trigger:
        """Read a trigger."""
        return cast(api.Trigger, await self._request("GET", f"/v1/triggers/{segment(id)}", None, "", {}))

    async def change_trigger(self, id: str, body: api.Settings, *, key: str = "") -> api.Trigger:
        """Change the settings that are given."""
        return cast(api.Trigger, await self._request("PATCH", f"/v1/triggers/{segment(id)}", body, key, {}))

    async def list_trigger_deliveries(self, id: str, *, status: Literal["pending", "held", "ignored", "dispatched", "failed"] | None = None, after: str | None = None, limit: int | None = None) -> api.PageTriggerDelivery:
        """List deliveries, newest first."""
        return cast(api.PageTriggerDelivery, await self._request("GET", f"/v1/triggers/{segment(id)}/deliveries", None, "", {"status": status, "after": after, "limit": limit}))

    async def get_trigger_delivery(self, id: str, delivery_id: str) -> api.HookDelivery:
        """Read a delivery and its payload."""
        return cast(api.HookDelivery, await self._request("GET", f"/v1/triggers/{segment(id)}/deliveries/{segment(delivery_id)}", None, "", {}))

    async def replay_trigger_delivery(self, id: str, delivery_id: str, *, key: str = "") -> api.Replays:
        """Dispatch a delivery again."""
        return cast(api.Replays, await self._request("POST", f"/v1/triggers/{segment(id)}/deliveries/{segment(delivery_id)}/replay", None, key, {}))

    async def pause_trigger(self, id: str, *, key: str = "") -> api.Trigger:
        """Hold deliveries back."""
        return cast(api.Trigger, await self._request("POST", f"/v1/triggers/{segment(id)}/pause", None, key, {}))

    async def list_trigger_refusals(self, id: str) -> api.PageHookRefusal:
        """List the latest requests that this node turned away."""
        return cast(api.PageHookRefusal, await self._request("GET", f"/v1/triggers/{segment(id)}/refusals", None, "", {}))

    async def replay_failed_deliveries(self, id: str, *, key: str = "") -> api.Replays:
        """Dispatch every failed delivery again."""
        return cast(api.Replays, await self._request("POST", f"/v1/triggers/{segment(id)}/replay", None, key, {}))

    async def resume_trigger(self, id: str, *, key: str = "") -> api.Trigger:
        """Dispatch what was held back, and go on."""
        return cast(api.Trigger, await self._request("POST", f"/v1/triggers/{segment(id)}/resume", None, key, {}))

    async def set_trigger_secret(self, id: str, body: api.Rotation, *, key: str = "") -> api.Trigger:
        """Give a trigger its secret, or rotate it."""
        return cast(api.Trigger, await self._request("POST", f"/v1/triggers/{segment(id)}/secret", body, key, {}))

    async def test_trigger(self, id: str, body: api.Sample, *, key: str = "") -> api.HookAnswer:
        """Deliver a correctly signed sample."""
        return cast(api.HookAnswer, await self._request("POST", f"/v1/triggers/{segment(id)}/test", body, key, {}))

    async def list_usage(self, *, by: Literal["agent", "model", "call", "tree"] | None = None, agent: str | None = None, tree: str | None = None, since: str | None = None, after: str | None = None, limit: int | None = None) -> api.PageUsageTotal:
        """Add up the tokens used, by agent, model, call or tree."""
        return cast(api.PageUsageTotal, await self._request("GET", "/v1/usage", None, "", {"by": by, "agent": agent, "tree": tree, "since": since, "after": after, "limit": limit}))
