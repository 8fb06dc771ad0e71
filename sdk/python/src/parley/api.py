# Generated from openapi.json by `make schemas`. Do not edit.
"""The bodies and answers of the REST API. At run time each is a plain dict."""

from typing import Any, Literal, NotRequired, TypedDict

AMQPAccess = TypedDict("AMQPAccess", {
    "queue": str,
    # It holds the agent's login.
    "url": str,
})

Ack = TypedDict("Ack", {
    # From a read of the inbox, or an item's <parleystream>@<parleyrevision>.
    "cursor": str,
    # The reader takes no offers from the inbox, so this passes over none.
    "mail_only": NotRequired[bool],
})

Action = TypedDict("Action", {
    "action": str,
    "mutates_state": bool,
    "parameters": Any,
    "resource": str | None,
    "tool": str,
})

ActionOutcome = TypedDict("ActionOutcome", {
    # With an error: false if the tool is sure that it did nothing. Otherwise the action is in doubt.
    "acted": NotRequired[bool],
    "error": NotRequired['Failure'],
    # Any JSON value.
    "result": NotRequired[Any],
    # From the begin.
    "try": int,
})

ActionProfile = TypedDict("ActionProfile", {
    "action": str,
    # No policy can decide more leniently.
    "at_least": NotRequired[Literal["require_approval", "deny"]],
    "description": NotRequired[str],
    "mutates_state": NotRequired[bool],
    "risk": NotRequired[Literal["low", "medium", "high", "critical"]],
})

ActionState = TypedDict("ActionState", {
    # What may run: after an edit, the edited action.
    "action": 'Action',
    "action_hash": str,
    # The agent that ran it, or until then the one that asked last.
    "agent_id": str,
    "approval_id": NotRequired[str],
    # Whoever approves or resolves it must be in all of them.
    "approver_groups": NotRequired[list[str]],
    # That agent's call.
    "call_id": NotRequired[str],
    "decided_at": str,
    # Some of its payloads were erased, and placeholders stand for them.
    "erased": NotRequired[bool],
    # Of the last try.
    "error": NotRequired['Failure'],
    # It is in doubt, and people have been told.
    "escalated": NotRequired[bool],
    # Parley runs the tool itself, so its agent can neither begin it nor report on it.
    "gateway": NotRequired[bool],
    # It may have run before the mesh was restored, and cannot be begun until an admin releases it.
    "held": NotRequired[bool],
    "history": NotRequired['list[Try]'],
    "id": str,
    # For the tool's provider. It is the same on every try.
    "idempotency_key": NotRequired[str],
    "idempotent": NotRequired[bool],
    # When people are told, unless an outcome or another try comes first.
    "lapses_at": NotRequired[str],
    # By the catalogue or by the agent's word.
    "mutates_state": bool,
    "once": NotRequired[str],
    # The others that have asked for it.
    "other_agents": NotRequired[list[str]],
    # What policy or the approver said, or why it was withdrawn.
    "reason": NotRequired[str],
    # Its agent begins it before acting, so until then it has not happened.
    "reports": NotRequired[bool],
    "result": NotRequired[Any],
    "status": Literal["waiting", "allowed", "begun", "succeeded", "failed", "in_doubt", "unreported", "denied", "rejected", "expired", "withdrawn"],
    # How often it happened. It is over 1 only if a person was wrong to say that a try had not.
    "times": NotRequired[int],
    "trust": NotRequired[str],
    "trust_lowered_by": NotRequired[str],
    # How often it has been begun.
    "try": int,
    # Says that it may have run already. It stays after a release.
    "warning": NotRequired[str],
})

Actions = TypedDict("Actions", {
    "actions": 'list[ActionProfile]',
})

Activity = TypedDict("Activity", {
    # The 12 busiest pairs among the last 1,000 calls and the last 1,000 bare messages.
    "links": 'list[Traffic]',
    # The last 60, oldest first.
    "minutes": 'list[Minute]',
})

Agent = TypedDict("Agent", {
    "capabilities": list[str],
    # Only its origin, unless the agent, its owner or an admin reads this one agent.
    "endpoint": NotRequired[str],
    "frozen": bool,
    "functions": 'list[Function]',
    "id": str,
    # Its last heartbeat or registration.
    "last_seen": str,
    # The key that first registered the id, or that it was handed to.
    "owner": str,
    "registered_at": str,
    "role": NotRequired[Literal["auditor", "analyst"]],
    "signals": list[str],
    "status": Literal["online", "offline"],
    # Its risk tier. Absent for low.
    "tier": NotRequired[Literal["medium", "high"]],
    "transport": str,
})

Alarm = TypedDict("Alarm", {
    # How long that is from now by the server's clock, or 0 if it has passed.
    "seconds": float,
    "until": str,
})

Alert = TypedDict("Alert", {
    # Empty for a tool that has changed.
    "agent_id": str,
    # The id of that event.
    "alert_id": str,
    # The cursor of that event.
    "evidence": str,
    "rule": Literal["tampering", "untrusted_mutation", "in_doubt", "contradiction", "diverged", "unaccounted", "dead_letter", "queue_refused", "tool_changed", "sensitive_result"],
    "seen_at": str,
    "severity": Literal["high"],
    "summary": str,
})

Allowance = TypedDict("Allowance", {
    "capabilities": list[str],
})

Approval = TypedDict("Approval", {
    # What may run: after an edit, the edited action. Absent for a question.
    "action": NotRequired['Action'],
    "action_hash": NotRequired[str],
    # The agent that asks.
    "agent_id": str,
    # An approver must be in all of them.
    "approver_groups": NotRequired[list[str]],
    "call_id": NotRequired[str],
    "comment": NotRequired[str],
    "consumed_at": NotRequired[str],
    "decided_at": NotRequired[str],
    "decided_by": NotRequired[str],
    "details": NotRequired[Any],
    "expires_at": str,
    "id": str,
    # By the catalogue, which the action may contradict.
    "mutates_state": NotRequired[bool],
    # Present after an edit.
    "original_action": NotRequired['Action'],
    "original_action_hash": NotRequired[str],
    # The budgets that a yes lets it go over.
    "over_budget": NotRequired['list[Overrun]'],
    "question": str,
    # Why policy asks.
    "reason": NotRequired[str],
    "requested_at": str,
    # Any JSON for the agent, up to 64 KiB.
    "response": NotRequired[Any],
    "risk": NotRequired[str],
    "status": Literal["pending", "approved", "rejected", "expired", "withdrawn", "consumed"],
    "trust": NotRequired[str],
    "trust_lowered_by": NotRequired[str],
})

ApprovalNeeded = TypedDict("ApprovalNeeded", {
    "expires_at": str,
    "id": str,
})

Assessment = TypedDict("Assessment", {
    "at_least": NotRequired[Literal["require_approval", "deny"]],
    "mutates_state": bool,
    "risk": Literal["low", "medium", "high", "critical", "unknown"],
})

Authorization = TypedDict("Authorization", {
    # What may run, if that is not what was asked for.
    "action": NotRequired['Action'],
    # Of the action as it was first asked for.
    "action_hash": str,
    # The same id, for the routes of actions.
    "action_id": str,
    "approval": NotRequired['ApprovalNeeded'],
    # An approver must be in all of them.
    "approver_groups": NotRequired[list[str]],
    # The hash of that, to begin with.
    "current_hash": NotRequired[str],
    "decision": Literal["allow", "require_approval", "deny"],
    "decision_id": str,
    # Why it was rejected or withdrawn.
    "detail": NotRequired[str],
    # Placeholders stand for some of its payloads, which may be its result.
    "erased": NotRequired[bool],
    # By the catalogue or by the agent's word.
    "mutates_state": bool,
    # This is an earlier action, which was asked for in other words.
    "parameters_differ": NotRequired[bool],
    "policy_version": int,
    # The error that an earlier run got here from the tool, and went on from.
    "raised": NotRequired['Failure'],
    "reason": str,
    "redact": NotRequired['Redaction'],
    # It is in doubt, and can be begun again because it is idempotent.
    "repeatable": NotRequired[bool],
    # Once it has succeeded.
    "result": NotRequired[Any],
    "risk": Literal["low", "medium", "high", "critical", "unknown"],
    # Those that decided, as policy/rule.
    "rules": NotRequired[list[str]],
    # Where the action stands now.
    "status": Literal["waiting", "allowed", "begun", "succeeded", "failed", "in_doubt", "unreported", "denied", "rejected", "expired", "withdrawn"],
    # What policy saw.
    "trust": str,
    # What brought it down to that.
    "trust_lowered_by": NotRequired[str],
})

Balance = TypedDict("Balance", {
    # The request for more tokens that is open.
    "approval_id": NotRequired[str],
    # The tokens that people have allowed beyond the limit.
    "granted": str,
    # It is negative once the budget is passed.
    "left": str,
    # A person has refused more tokens.
    "rejected": NotRequired[bool],
    # For exchanges that have not reported their usage.
    "reserved": str,
    # It includes what is reserved, and actions that are allowed or in doubt.
    "spent": str,
    # When the next period begins.
    "until": NotRequired[str],
})

BudgetState = TypedDict("BudgetState", {
    # Only this agent's spending counts. By default all agents share the budget.
    "agent": NotRequired[str],
    # Whoever allows more must be in all of them.
    "approver_groups": NotRequired[list[str]],
    # Of this period. For a budget per tree, ask for the budgets of a call.
    "balance": NotRequired['Balance'],
    # A decimal number above zero. A request may also give it as a JSON number.
    "limit": str,
    # Absent for the budget that a caller gave a tree.
    "name": NotRequired[str],
    # A period of the calendar in UTC, or each tree of calls.
    "per": Literal["hour", "day", "week", "month", "tree"],
    # What to add up. Without it, the limit is in tokens.
    "sum": NotRequired['Sum'],
    "unit": str,
    # It rises with each change.
    "version": NotRequired[int],
})

CallNote = TypedDict("CallNote", {
    # The current one by default.
    "attempt": NotRequired[int],
    "message": NotRequired[str],
    "progress": NotRequired[float],
    "time": str,
})

CallRuling = TypedDict("CallRuling", {
    # The one that diverged, as the person saw it.
    "attempt": int,
    # Take the old result, run the new as well, or fail the call.
    "choice": Literal["old", "new", "fail"],
    "comment": NotRequired[str],
})

CallState = TypedDict("CallState", {
    "agent_id": str,
    # The first approval that it is waiting for.
    "approval_id": NotRequired[str],
    "attempt": int,
    "caller": str,
    "capability": NotRequired[str],
    "claim_expires_at": NotRequired[str],
    "consent": Literal["read", "execute", "admin"],
    # Only where one call is read: it or a call below it is open, may have run an action that mutates, has sent a message, or has had an action rejected.
    "consequential": NotRequired[bool],
    "created_at": str,
    # Absent once it has ended, and while its timeout stands still.
    "deadline": NotRequired[str],
    # 0 for a root.
    "depth": int,
    # Its parent does not wait for it.
    "detached": NotRequired[bool],
    "ended_at": NotRequired[str],
    # Some of its payloads were erased, and placeholders stand for them.
    "erased": NotRequired[bool],
    # Why it did not succeed. While it is open, why its last attempt ended.
    "error": NotRequired['Failure'],
    "function": str,
    "id": str,
    "input": NotRequired[Any],
    "max_attempts": int,
    "notes": NotRequired['list[CallNote]'],
    "parent": NotRequired[str],
    "progress": NotRequired[float],
    # Why it is not on offer. A delay or a sleep ends at retry_at.
    "queued_for": NotRequired[Literal["delay", "sleep", "limit"]],
    # Why it is waiting.
    "reason": NotRequired[Literal["restored", "diverged", "in_doubt", "question", "approval"]],
    # The call whose work it does again.
    "replay_of": NotRequired[str],
    # Once it has succeeded.
    "result": NotRequired[Any],
    # When it is next offered.
    "retry_at": NotRequired[str],
    # The call whose journal it goes on from.
    "retry_of": NotRequired[str],
    "session": NotRequired[str],
    "started_at": NotRequired[str],
    "status": Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled", "timed_out"],
    # The call that retries or replays it.
    "successor": NotRequired[str],
    "traceparent": NotRequired[str],
    # That of its input, lowered by whatever it has since been handed.
    "trust": str,
    "trust_lowered_by": NotRequired[str],
    # Set if it, or the call that it comes of, was open at a restore.
    "warning": NotRequired[str],
    # Who claimed its last attempt: the claim's name, or else its token's id.
    "worker": NotRequired[str],
})

CallSummary = TypedDict("CallSummary", {
    "agent_id": str,
    "attempt": int,
    "caller": str,
    "created_at": str,
    "ended_at": NotRequired[str],
    "function": str,
    "id": str,
    "parent": NotRequired[str],
    # Why it is not on offer.
    "queued_for": NotRequired[Literal["delay", "sleep", "limit"]],
    # Why it is waiting.
    "reason": NotRequired[Literal["restored", "diverged", "in_doubt", "question", "approval"]],
    # When it is next offered.
    "retry_at": NotRequired[str],
    "status": Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled", "timed_out"],
})

Cancellation = TypedDict("Cancellation", {
    "reason": NotRequired[str],
})

Cap = TypedDict("Cap", {
    # Whoever allows more must be in all of them.
    "approver_groups": NotRequired[list[str]],
    # A decimal number above zero. A request may also give it as a JSON number.
    "limit": str,
    # What to add up. Without it, the limit is in tokens.
    "sum": NotRequired['Sum'],
})

Capability = TypedDict("Capability", {
    "holders": int,
    "name": str,
    "online": int,
    "sole_holder": NotRequired[str],
})

Cause = TypedDict("Cause", {
    "actor": str,
    # The name of the key, if the actor is one.
    "actor_name": NotRequired[str],
    # This is the event that was asked about.
    "asked": NotRequired[bool],
    "cursor": str,
    "id": str,
    "recorded_at": str,
    "summary": str,
    "type": str,
})

Chain = TypedDict("Chain", {
    # In the order of the log.
    "items": 'list[Cause]',
    "truncated": NotRequired[bool],
})

Change = TypedDict("Change", {
    "was": 'Decision',
    "would_be": 'Verdict',
})

Channel = TypedDict("Channel", {
    # Leaves out the requests for approval that do not need this group.
    "approver_group": NotRequired[str],
    # For slack: the id of the key that each Slack user id decides as.
    "approvers": NotRequired[dict[str, str]],
    # For slack: the app's Interactivity Request URL.
    "callback_url": NotRequired[str],
    # Its URL answered 410, so it is told nothing until it is set again.
    "disabled": NotRequired[bool],
    # By default all that its kind can tell of, but for failed calls, parked events and checkpoints.
    "event_types": NotRequired[list[str]],
    # The rest of the URL is kept secret.
    "host": str,
    "kind": NotRequired[Literal["webhook", "slack", "aegis"]],
    "name": str,
})

Checkpoint = TypedDict("Checkpoint", {
    # The two, signed, in the C2SP tlog-checkpoint format.
    "note": str,
    # The tree's hash, in base64.
    "root": str,
    "size": int,
})

Claim = TypedDict("Claim", {
    # The current one by default.
    "attempt": NotRequired[int],
    # Those that the worker serves. By default those that were registered with its token.
    "functions": NotRequired[list[str]],
    # The worker begins each action before it acts, and is held to what earlier runs did.
    "journal": NotRequired[bool],
    # How long the claim lasts, up to 24h. By default as long as before, or 30s.
    "ttl": NotRequired[str],
    # Tells apart replicas that share a token.
    "worker": NotRequired[str],
})

Closure = TypedDict("Closure", {
    "comment": NotRequired[str],
})

Comparison = TypedDict("Comparison", {
    # Empty if they are the same.
    "differences": 'list[Difference]',
})

Condition = TypedDict("Condition", {
    # Change the key only if it has this version; 0 means that it must not exist.
    "if_version": NotRequired[int],
})

Consistency = TypedDict("Consistency", {
    "from": int,
    "hashes": list[str],
    "to": int,
})

Credential = TypedDict("Credential", {
    "@context": list[str],
    "credentialSubject": 'CredentialSubject',
    "id": str,
    "issuer": str,
    "type": list[str],
    "validFrom": str,
})

CredentialSubject = TypedDict("CredentialSubject", {
    "caller": NotRequired[str],
    "eventType": NotRequired[str],
    # The cursors of the events that hold the input and the output.
    "events": list[str],
    # For a call: the agent that it was given to.
    "id": NotRequired[str],
    "inputHash": str,
    "outputHash": str,
    # That of the call or the delivery that led to this.
    "parentCredential": NotRequired[str],
    "source": NotRequired[str],
    "status": NotRequired[str],
    # agent.function
    "target": NotRequired[str],
    # The delivery is a sample, and not the provider's.
    "test": NotRequired[bool],
    "trigger": NotRequired[str],
})

DIDDocument = TypedDict("DIDDocument", {
    "@context": list[str],
    "assertionMethod": list[str],
    "authentication": list[str],
    "id": str,
    "verificationMethod": 'list[VerificationMethod]',
})

DeadLetter = TypedDict("DeadLetter", {
    "agent_id": str,
    # What the handler last said.
    "error": NotRequired[str],
    # The event's cursor.
    "event": str,
    "event_id": str,
    # From then on, sending it again only marks it expired.
    "expires_at": NotRequired[str],
    "failures": NotRequired[int],
    "parked_at": str,
    "reason": str,
    "type": str,
})

Decision = TypedDict("Decision", {
    "action": 'Action',
    "action_hash": str,
    "agent_id": str,
    # Absent for low.
    "agent_risk_tier": NotRequired[Literal["medium", "high"]],
    # An approver must be in all of them.
    "approver_groups": NotRequired[list[str]],
    "assessment": 'Assessment',
    "call_id": NotRequired[str],
    "contains_sensitive_data": NotRequired[bool],
    "cursor": str,
    "decided_at": str,
    "decision": Literal["allow", "require_approval", "deny"],
    # Also the id of the approval, if it needs one.
    "decision_id": str,
    # The approval, if a person asked this by editing its action.
    "edit_of": NotRequired[str],
    "environment": NotRequired[str],
    "idempotent": NotRequired[bool],
    "kind": Literal["tool_call", "call", "message"],
    # When that review was made.
    "occasion": NotRequired[Literal["begin", "consume", "repeat"]],
    "once": NotRequired[str],
    # Present if the gateway asks. It names the tool's definition and the server's address.
    "pin": NotRequired[str],
    "policy_version": int,
    "reason": str,
    "redact": NotRequired['Redaction'],
    # Of the action as its tool is to get it, if a field is blanked for that.
    "redacted_hash": NotRequired[str],
    # Its agent begins it before acting, so until then it has not happened.
    "reports": NotRequired[bool],
    # The action, if this overrules what policy said of it before.
    "review_of": NotRequired[str],
    # Those that decided, as policy/rule.
    "rules": NotRequired[list[str]],
    "trust": NotRequired[str],
    # What brought the trust down. Policy does not see it.
    "trust_lowered_by": NotRequired[str],
    # If a field is blanked for the record: what policy is asked about again.
    "whole_parameters": NotRequired['Sealed'],
})

Definition = TypedDict("Definition", {
    # Each matches itself and its family: issues matches issues.opened. All match by default.
    "event_types": NotRequired[list[str]],
    # For hmac and bearer.
    "format": NotRequired['Format'],
    "name": NotRequired[str],
    # Of its calls, in place of the function's.
    "retry": NotRequired['RetryPolicy'],
    # For cron.
    "schedule": NotRequired[str],
    # It can be given later. For github, gitlab, hmac and bearer one is made if it is left out.
    "secret": NotRequired[str],
    "source": NotRequired[Literal["bearer", "cron", "github", "gitlab", "hmac", "linear", "shopify", "slack", "standard", "stripe"]],
    # agent.function for a call, or a capability for a message.
    "target": NotRequired[str],
    # Of its calls; 24h by default.
    "timeout": NotRequired[str],
    # For cron; UTC by default.
    "timezone": NotRequired[str],
    # What its calls and messages carry. By default semi_trusted_customer, or for cron trusted_internal_unsigned.
    "trust": NotRequired[str],
})

DelayedMessage = TypedDict("DelayedMessage", {
    "address": str,
    "at": str,
    "id": str,
    # Why it failed.
    "refusal": NotRequired[str],
    "sender": str,
    "status": Literal["scheduled", "held", "due", "sent", "failed", "cancelled"],
})

Delivery = TypedDict("Delivery", {
    "agent_id": str,
    # How often the agent has failed to handle it.
    "failures": NotRequired[int],
    # handed means that the broker has confirmed it.
    "status": Literal["waiting", "handed", "acked", "expired", "parked", "discarded"],
})

Departed = TypedDict("Departed", {
    "agent_id": str,
    "capabilities": list[str],
    # Those that no remaining agent has.
    "sole_capabilities": list[str],
})

DeployRequest = TypedDict("DeployRequest", {
    # That of the plan which was agreed to. If the source has changed since, nothing is done.
    "digest": str,
    # They override the manifest's, and last through upgrades. One that looks like a credential is kept as a secret.
    "env": NotRequired[dict[str, str]],
    # For git: a branch, a tag or a commit.
    "ref": NotRequired[str],
    # Values by variable, which are stored as secrets of this package.
    "secrets": NotRequired[dict[str, str]],
    # A name in the catalogue, a git URL, or the absolute path of a folder on the server. An upgrade goes by the installed one if this is left out.
    "source": NotRequired[str],
    # For an install: do not start it.
    "stopped": NotRequired[bool],
    # Where in the source parley.yaml is. All of the source is at hand for the build.
    "subfolder": NotRequired[str],
})

Deployment = TypedDict("Deployment", {
    # The one that tries it.
    "node": str,
    # Why it failed.
    "reason": NotRequired[str],
    "release": 'PackageRelease',
    "requested_at": str,
    "requested_by": str,
    "status": Literal["in_progress", "succeeded", "failed"],
})

Depth = TypedDict("Depth", {
    # Events not yet acked, and calls not yet claimed.
    "count": int,
    # There may be more: counting stops at 10,000.
    "more": bool,
})

Difference = TypedDict("Difference", {
    # From the mesh's entry to the file's, in the unified format. It is empty if only a sealed value differs.
    "diff": str,
    # keep is for what only the mesh has, without prune.
    "kind": Literal["add", "change", "remove", "keep"],
    "path": str,
    # Why this was not applied, though all else was. Only a pin can have one.
    "problem": NotRequired[str],
    "warning": NotRequired[str],
})

Discard = TypedDict("Discard", {
    # The event's cursor.
    "event": str,
    # For the record.
    "reason": NotRequired[str],
})

Discarded = TypedDict("Discarded", {
    "agent_id": str,
    "event": str,
    "reason": NotRequired[str],
})

Divergence = TypedDict("Divergence", {
    # Whoever answers must be in all of them.
    "approver_groups": NotRequired[list[str]],
    "attempt": int,
    "call_id": str,
    "new": 'list[Effect]',
    "old": 'list[Effect]',
    "replay_of": NotRequired[str],
    "target": str,
})

Edit = TypedDict("Edit", {
    # Required unless the approval is a question.
    "action_hash": NotRequired[str],
    "comment": NotRequired[str],
    # They replace all the parameters.
    "parameters": NotRequired[Any],
    "resource": NotRequired[str],
    # Any JSON for the agent, up to 64 KiB.
    "response": NotRequired[Any],
})

Effect = TypedDict("Effect", {
    # Its number in the journal. For a new one, that of the old one whose result it would take.
    "entry": NotRequired[int],
    "id": NotRequired[str],
    "kind": Literal["child", "question", "action"],
    "name": NotRequired[str],
    # The action's parameters, or the child's input.
    "request": NotRequired[Any],
    "resource": NotRequired[str],
    # Of an action.
    "result": NotRequired[Any],
    "status": NotRequired[str],
})

Enrolment = TypedDict("Enrolment", {
    # For the transport amqp.
    "amqp": NotRequired['AMQPAccess'],
    "capabilities": list[str],
    # How often to beat: a third of the silence that means offline.
    "heartbeat_interval": str,
    "id": str,
    # For the transport push: what each request to the endpoint is signed with.
    "secret": NotRequired[str],
    # The agent's bearer token.
    "token": str,
    # Names the token when it is to be revoked.
    "token_id": str,
    "transport": Literal["inbox", "amqp", "push"],
    # Those that the agent declares.
    "triggers": NotRequired['list[Trigger]'],
    # Names what was declared. A replica that shares its token gives it with each heartbeat.
    "version": str,
})

Erasure = TypedDict("Erasure", {
    "before": NotRequired[str],
    # How its events were selected. A list comes from a restore, or from parley log hold.
    "by": Literal["containing", "call", "event", "memory", "before", "list"],
    "call": NotRequired[str],
    # How many events it erases.
    "count": int,
    # How many of their keys are destroyed.
    "destroyed": int,
    "done_at": NotRequired[str],
    "event": NotRequired[str],
    # A dry run has none.
    "id": NotRequired[str],
    "kind": NotRequired[str],
    # How many it selects and has to leave, by cause: open, legal_hold, before_erasable or not_payload.
    "left": NotRequired[dict[str, int]],
    "memory_scope": NotRequired[str],
    "reason": NotRequired[str],
    "requested_at": str,
    "requested_by": str,
    # While it is searching on this node: the share of the log that is done.
    "searched": NotRequired[float],
    "status": Literal["dry_run", "searching", "erasing", "purging", "awaiting_scavenge", "done"],
})

ErasureListLine = TypedDict("ErasureListLine", {
    # The list is whole.
    "end": NotRequired[bool],
    "erasure": NotRequired['ErasureOrigin'],
    "events": NotRequired[list[str]],
    # Tells this mesh's log from any other.
    "log_id": NotRequired[str],
    # Their keys, by pool.
    "slots": NotRequired[dict[str, list[int]]],
})

ErasureOrigin = TypedDict("ErasureOrigin", {
    "id": str,
    "reason": str,
    "requested_at": str,
    "requested_by": str,
})

ErasureReport = TypedDict("ErasureReport", {
    "before": NotRequired[str],
    # How its events were selected. A list comes from a restore, or from parley log hold.
    "by": Literal["containing", "call", "event", "memory", "before", "list"],
    "call": NotRequired[str],
    # How many events it erases.
    "count": int,
    # How many of their keys are destroyed.
    "destroyed": int,
    "done_at": NotRequired[str],
    "event": NotRequired[str],
    # In the answer to a request: the first 1,000 events that go.
    "events": NotRequired['list[SelectedEvent]'],
    # A dry run has none.
    "id": NotRequired[str],
    "kind": NotRequired[str],
    # How many it selects and has to leave, by cause: open, legal_hold, before_erasable or not_payload.
    "left": NotRequired[dict[str, int]],
    # The same for those that are left.
    "left_events": NotRequired['list[SelectedEvent]'],
    "memory_scope": NotRequired[str],
    # The copies that Parley does not control.
    "out_of_reach": list[str],
    "reason": NotRequired[str],
    "requested_at": str,
    "requested_by": str,
    # While it is searching on this node: the share of the log that is done.
    "searched": NotRequired[float],
    "status": Literal["dry_run", "searching", "erasing", "purging", "awaiting_scavenge", "done"],
})

ErasureRequest = TypedDict("ErasureRequest", {
    # All that was recorded before this time.
    "before": NotRequired[str],
    # Any call of a tree: that tree, its actions and what began it.
    "call": NotRequired[str],
    # The payloads that have this text, in any letter case. At least 6 characters. It is not stored.
    "containing": NotRequired[str],
    # Only say what would go.
    "dry_run": NotRequired[bool],
    # One event's cursor.
    "event": NotRequired[str],
    # Lets you watch the search, and makes a repeat give the first erasure. By default the server picks one.
    "id": NotRequired[str],
    # With before: only events of this kind.
    "kind": NotRequired[Literal["messages", "calls", "actions", "webhooks", "memory", "other"]],
    "memory": NotRequired['MemoryToErase'],
    # Why. It is kept for good, and only a dry run needs none.
    "reason": NotRequired[str],
})

EventPage = TypedDict("EventPage", {
    "items": list[Any],
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

Exchange = TypedDict("Exchange", {
    "correlation_id": str,
    "expires_at": str,
    # The answer; until there is one, the last known or the default profile.
    "profile": 'Profile',
    "requesting_agent_id": str,
    "responding_agent_id": str,
    "source": Literal["pending", "answered", "expired"],
})

ExchangeID = TypedDict("ExchangeID", {
    "id": str,
})

Failure = TypedDict("Failure", {
    "code": NotRequired[str],
    "details": NotRequired[Any],
    "message": str,
    "retryable": NotRequired[bool],
    # Up to 64 KiB. That of a call is kept in its journal, and from its caller.
    "traceback": NotRequired[str],
    # What the worker's language calls this kind of error.
    "type": NotRequired[str],
})

Finding = TypedDict("Finding", {
    "at": str,
    "by": str,
    "comment": NotRequired[str],
    "happened": bool,
})

FlowLink = TypedDict("FlowLink", {
    # A secret to keep until the provider has answered.
    "flow": str,
    # The provider's page, for a browser.
    "url": str,
})

FlowRequest = TypedDict("FlowRequest", {
    # The port of 127.0.0.1 at which a command awaits the provider's answer. Without one, the answer goes to the console.
    "port": NotRequired[int],
})

Format = TypedDict("Format", {
    "encoding": NotRequired[Literal["hex", "base64"]],
    # By default X-Event-Type, or else the body's type.
    "event_type_header": NotRequired[str],
    # By default Idempotency-Key.
    "id_header": NotRequired[str],
    # By default X-Signature, or for bearer Authorization.
    "signature_header": NotRequired[str],
    # What stands before the signature. By default nothing or sha256=.
    "signature_prefix": NotRequired[str],
    # Holds Unix seconds. With it, <timestamp>.<body> is signed.
    "timestamp_header": NotRequired[str],
})

Function = TypedDict("Function", {
    # The least consent that a call needs.
    "consent": NotRequired[Literal["read", "execute", "admin"]],
    "description": NotRequired[str],
    # It also serves agents that call it without its triggers, so their calls keep their own trust.
    "direct": NotRequired[bool],
    # A JSON Schema that each call's input must fit.
    "input_schema": NotRequired[Any],
    # A reasoner, the default, uses a model's judgement; a skill is plain code.
    "kind": NotRequired[Literal["reasoner", "skill"]],
    # One for the whole function, one by a key, or both.
    "limits": NotRequired['list[Limit]'],
    "name": str,
    # A JSON Schema of the result, for discovery.
    "output_schema": NotRequired[Any],
    "retry": NotRequired['RetryPolicy'],
})

Grant = TypedDict("Grant", {
    # Leave it out to take the role away.
    "role": NotRequired[Literal["auditor", "analyst"]],
})

GuardSummary = TypedDict("GuardSummary", {
    "agents": int,
    "alerts": int,
    "by_trust": dict[str, int],
    "decisions": 'Outcomes',
    # The decisions in each of those hours, oldest first.
    "hourly": list[int],
    "incidents": int,
    # This hour and the 23 before it.
    "last_day": 'Outcomes',
    "open_incidents": int,
    "pending_approvals": int,
    # Critical while a high incident is open, and degraded for a day after an alert.
    "posture": Literal["healthy", "degraded", "critical"],
    "receipts": int,
})

HandedOver = TypedDict("HandedOver", {
    # How many changed hands.
    "agents": int,
    "from": str,
    "to": str,
})

Handover = TypedDict("Handover", {
    # The id of an enroller's or an admin's key that works.
    "to": str,
})

Head = TypedDict("Head", {
    "count": int,
    # Empty while there are no receipts.
    "receipt_hash": str,
})

Health = TypedDict("Health", {
    # For each part, ok or what is wrong.
    "checks": NotRequired[dict[str, str]],
    # degraded means that only AMQP agents, or signing, are affected.
    "status": Literal["ok", "degraded", "unavailable"],
})

HeldSecret = TypedDict("HeldSecret", {
    "kind": Literal["secret", "server", "channel", "trigger", "agent"],
    "name": str,
})

HeldToken = TypedDict("HeldToken", {
    # That of the master key that made it.
    "generation": int,
    "holder": str,
    "id": str,
    "issued_at": str,
    "issued_by": str,
    # That of the API key.
    "name": NotRequired[str],
    # Its API key also has a token of the current master key.
    "renewed": NotRequired[bool],
})

HeldWork = TypedDict("HeldWork", {
    "backup_at": str,
    # An action's call, or a call's parent.
    "call_id": NotRequired[str],
    "id": str,
    "kind": Literal["call", "action", "delivery", "message"],
    "status": Literal["held", "released", "cancelled", "happened"],
    # A call's target, an action's tool and resource, a delivery's trigger and type, or a message's address.
    "summary": str,
    "warning": str,
})

HoldRelease = TypedDict("HoldRelease", {
    # Why. It is kept for good.
    "reason": str,
})

HoldReleased = TypedDict("HoldReleased", {
    "name": str,
    # Why. It is kept for good.
    "reason": str,
})

HoldTerms = TypedDict("HoldTerms", {
    # What this agent did, was sent or took part in.
    "agent": NotRequired[str],
    # Any call of a tree: that tree, its actions and what began it.
    "call": NotRequired[str],
    "from": NotRequired[str],
    # Why. It is kept for good.
    "reason": str,
    "to": NotRequired[str],
})

HookAnswer = TypedDict("HookAnswer", {
    # A copy came before it.
    "duplicate": bool,
    # The delivery.
    "id": str,
    # The trigger's filter does not take it.
    "ignored": bool,
})

HookDelivery = TypedDict("HookDelivery", {
    "call_id": NotRequired[str],
    "call_status": NotRequired[str],
    "event_type": str,
    "id": str,
    # The provider's id for it.
    "idempotency_key": str,
    "message_id": NotRequired[str],
    "payload": Any,
    # Why it could not be dispatched.
    "reason": NotRequired[str],
    "received_at": str,
    "replays": int,
    # For shopify: the shop's domain.
    "shop": NotRequired[str],
    "signed": NotRequired['Signed'],
    # It is failed too if its call failed or timed out.
    "status": Literal["pending", "held", "ignored", "dispatched", "failed"],
    "test": NotRequired[bool],
    "trigger_id": str,
})

HookRefusal = TypedDict("HookRefusal", {
    "at": str,
    "detail": str,
    "reason": Literal["no_secret", "missing_signature", "wrong_signature", "stale_timestamp", "unreadable"],
})

Identity = TypedDict("Identity", {
    "issuer": str,
    "subject": str,
})

InboxLease = TypedDict("InboxLease", {
    # The name that it reads under.
    "reader": str,
})

Incident = TypedDict("Incident", {
    "agent_id": str,
    "closed_at": NotRequired[str],
    "closed_by": NotRequired[str],
    "comment": NotRequired[str],
    # The cursors of the decisions that show it, oldest first; at most the last 20.
    "evidence": list[str],
    # How often it was seen, counting once a minute at most. The other fields show the first.
    "findings": int,
    "id": str,
    "kind": Literal["deny_storm", "runaway", "repeated_approval", "exfiltration", "deny_then_allow"],
    "opened_at": str,
    # When the last of them was recorded.
    "seen_at": str,
    "severity": Literal["high", "info"],
    "status": Literal["open", "closed"],
    "summary": str,
})

IncidentStory = TypedDict("IncidentStory", {
    "agent_id": str,
    "closed_at": NotRequired[str],
    "closed_by": NotRequired[str],
    "comment": NotRequired[str],
    # The cursors of the decisions that show it, oldest first; at most the last 20.
    "evidence": list[str],
    # How often it was seen, counting once a minute at most. The other fields show the first.
    "findings": int,
    "id": str,
    "kind": Literal["deny_storm", "runaway", "repeated_approval", "exfiltration", "deny_then_allow"],
    # Plain text, built from its events.
    "narrative": str,
    "opened_at": str,
    # When the last of them was recorded.
    "seen_at": str,
    "severity": Literal["high", "info"],
    "status": Literal["open", "closed"],
    "summary": str,
})

Inclusion = TypedDict("Inclusion", {
    "hashes": list[str],
    # The event's place among the lasting events, from 0.
    "index": int,
    "size": int,
})

Intent = TypedDict("Intent", {
    # Required unless the approval is a question.
    "action_hash": NotRequired[str],
})

JournalEntry = TypedDict("JournalEntry", {
    "attempt": int,
    "branch": NotRequired[str],
    # The call that made it, which after a retry is an earlier one.
    "call_id": str,
    # A worker must read this step by its name before it skips it, which accounts for what was done inside.
    "encloses": NotRequired[bool],
    # Of a step, unless it is over 2 KiB, or of an attempt.
    "error": NotRequired['Failure'],
    # A later run is not given it.
    "forgotten": NotRequired[bool],
    # Of the child, the approval or the action.
    "id": NotRequired[str],
    "kind": Literal["step", "message", "memory", "model", "sleep", "child", "question", "action", "error"],
    # Of a step, a child's target, or tool.action.
    "name": NotRequired[str],
    "number": int,
    "resource": NotRequired[str],
    # Of a step, unless it is over 2 KiB.
    "result": NotRequired[Any],
    # Of a child or an action. A sleep is sleeping or over.
    "status": NotRequired[str],
    "time": str,
    # Counts the failures of a step.
    "try": NotRequired[int],
    # When a sleep ends.
    "until": NotRequired[str],
})

KeyName = TypedDict("KeyName", {
    "id": str,
    "name": str,
})

KeyRequest = TypedDict("KeyRequest", {
    # For an enroller: all that its agents may hold.
    "capabilities": NotRequired[list[str]],
    # The same as a point in time.
    "expires_at": NotRequired[str],
    # For an approver or an admin: the groups that policies can ask for.
    "groups": NotRequired[list[str]],
    # Who or what holds the key.
    "name": str,
    "role": Literal["admin", "approver", "auditor", "analyst", "enroller"],
    # How long from now, such as 90s or 720h.
    "ttl": NotRequired[str],
})

KeyStatus = TypedDict("KeyStatus", {
    # If present, all that its agents may hold.
    "capabilities": NotRequired[list[str]],
    "expires_at": NotRequired[str],
    # The approver groups that it is in.
    "groups": NotRequired[list[str]],
    "id": str,
    # Present for a person who signs on. The role and the groups are then the last that they had.
    "identity": NotRequired['Identity'],
    "issued_at": str,
    "issued_by": str,
    "name": str,
    "revoked_at": NotRequired[str],
    "role": Literal["admin", "approver", "auditor", "analyst", "enroller"],
    "status": Literal["active", "expired", "revoked"],
    # When a person's name, role or groups last changed.
    "updated_at": NotRequired[str],
})

Leave = TypedDict("Leave", {
    "action_id": str,
    # For the tool's provider. It is the same on every try.
    "idempotency_key": str,
    "status": Literal["begun"],
    # Give it with the outcome.
    "try": int,
})

LegalHold = TypedDict("LegalHold", {
    # What this agent did, was sent or took part in.
    "agent": NotRequired[str],
    # Any call of a tree: that tree, its actions and what began it.
    "call": NotRequired[str],
    "from": NotRequired[str],
    "name": str,
    "placed_at": str,
    "placed_by": str,
    # Why. It is kept for good.
    "reason": str,
    "to": NotRequired[str],
})

Letter = TypedDict("Letter", {
    # The same as a point in time. One that has passed means now.
    "at": NotRequired[str],
    # The capability of a multicast.
    "capability": NotRequired[str],
    # The id of an event that the caller sent or received.
    "causation_id": NotRequired[str],
    "correlation_id": NotRequired[str],
    # How long from now, such as 90s, 72h or 14d, up to 366 days.
    "delay": NotRequired[str],
    # The same as a point in time.
    "expires_at": NotRequired[str],
    # If given, it must be the caller's own id.
    "from": NotRequired[str],
    # May be left out when to or capability is given.
    "pattern": NotRequired[Literal["unicast", "multicast", "broadcast"]],
    # Any JSON value; {} if left out.
    "payload": NotRequired[Any],
    # The recipient of a unicast.
    "to": NotRequired[str],
    "traceparent": NotRequired[str],
    # Lowers the trust that the message would have.
    "trust": NotRequired[str],
    # How long from now, such as 90s or 720h.
    "ttl": NotRequired[str],
})

Lifetime = TypedDict("Lifetime", {
    # The same as a point in time.
    "expires_at": NotRequired[str],
    # How long from now, such as 90s or 720h.
    "ttl": NotRequired[str],
})

Limit = TypedDict("Limit", {
    # How many may be under way at once.
    "concurrency": NotRequired[int],
    # A path in the input, or in a trigger's payload. Each value found there has a limit of its own.
    "key": NotRequired[str],
    # That period, from 1s to 24h. It is required with rate.
    "per": NotRequired[str],
    # How many may start in any one period.
    "rate": NotRequired[int],
})

Link = TypedDict("Link", {
    # Open /#code=<code> in the browser.
    "code": str,
    "expires_at": str,
})

LogLine = TypedDict("LogLine", {
    "from": Literal["parley", "build", "process"],
    "text": str,
    "time": str,
})

LogPage = TypedDict("LogPage", {
    # Give it as after to get what follows.
    "cursor": str,
    "items": 'list[LogLine]',
    "node": str,
})

LoginLink = TypedDict("LoginLink", {
    # The provider must allow it for the client.
    "redirect_url": str,
    # Open it in a browser within ten minutes.
    "url": str,
})

LogoutResult = TypedDict("LogoutResult", {
    # False if the login had been ended before, or is unknown.
    "ended": bool,
})

Mail = TypedDict("Mail", {
    # Ack it once the items are dealt with. Empty when there are none.
    "cursor": str,
    # CloudEvents that have not been acked, oldest first.
    "items": list[Any],
})

MailFailure = TypedDict("MailFailure", {
    # The event's <parleystream>@<parleyrevision>.
    "cursor": str,
    # For people. Up to 500 characters of its first line are kept.
    "error": NotRequired[str],
    # No further try could succeed, so it is parked at once.
    "final": NotRequired[bool],
})

Manifest = TypedDict("Manifest", {
    # Commands, each a list of arguments.
    "build": NotRequired[list[list[str]]],
    # All that its agent may hold.
    "capabilities": NotRequired[list[str]],
    "description": NotRequired[str],
    # Its settings, with their defaults.
    "env": NotRequired[dict[str, str]],
    # Also the id of its agent.
    "name": str,
    "run": list[str],
    "secrets": NotRequired['list[WantedSecret]'],
    # The gateway's servers that it may use.
    "tools": NotRequired[list[str]],
    "version": str,
})

MasterKeyChange = TypedDict("MasterKeyChange", {
    # Those of the current master key.
    "current_tokens": 'TokenList',
    # Those that the last retirement ended.
    "ended_tokens": 'TokenList',
    # Why it is not, if this node has tried to finish it. It keeps trying.
    "failure": NotRequired[str],
    # Whether the last rotation is.
    "finished": bool,
    # Oldest first. The last is the current one.
    "keys": 'list[MasterKeyInfo]',
    # Those that were set under an earlier master key, and that its holder can read in the log.
    "old_secrets": 'SecretList',
    # Those of earlier master keys that still work. A retirement would end them.
    "old_tokens": 'TokenList',
    # After a retirement: the token of the caller's API key under the new master key. A person who has signed on gets none.
    "token": NotRequired[str],
})

MasterKeyInfo = TypedDict("MasterKeyInfo", {
    "fingerprint": str,
    "generation": int,
    # When the mesh moved to it.
    "rotated_at": NotRequired[str],
    "rotated_by": NotRequired[str],
    "status": Literal["current", "accepted", "retiring", "retired"],
})

MasterKeyStatus = TypedDict("MasterKeyStatus", {
    # Those of the current master key.
    "current_tokens": 'TokenList',
    # Those that the last retirement ended.
    "ended_tokens": 'TokenList',
    # Why it is not, if this node has tried to finish it. It keeps trying.
    "failure": NotRequired[str],
    # Whether the last rotation is.
    "finished": bool,
    # Oldest first. The last is the current one.
    "keys": 'list[MasterKeyInfo]',
    # Those that were set under an earlier master key, and that its holder can read in the log.
    "old_secrets": 'SecretList',
    # Those of earlier master keys that still work. A retirement would end them.
    "old_tokens": 'TokenList',
})

MemoryChange = TypedDict("MemoryChange", {
    "cursor": str,
    "deleted": NotRequired[bool],
    # Only when one key is read.
    "embedding": NotRequired[Any],
    # This version's key and content were erased.
    "erased": NotRequired[bool],
    "key": str,
    "metadata": NotRequired[Any],
    "read_only": NotRequired[bool],
    # This version changed only trust or read_only.
    "relabelled": NotRequired[bool],
    "scope": str,
    # That of the work that wrote it, unless an admin has relabelled it.
    "trust": NotRequired[str],
    "updated_at": NotRequired[str],
    "updated_by": NotRequired[str],
    # Absent for a deletion, and in the answer to a write.
    "value": NotRequired[Any],
    "version": int,
})

MemoryChanges = TypedDict("MemoryChanges", {
    # Pass it as after to get what follows.
    "cursor": str,
    "items": 'list[MemoryChange]',
})

MemoryItem = TypedDict("MemoryItem", {
    "deleted": NotRequired[bool],
    # Only when one key is read.
    "embedding": NotRequired[Any],
    # This version's key and content were erased.
    "erased": NotRequired[bool],
    "key": str,
    "metadata": NotRequired[Any],
    "read_only": NotRequired[bool],
    # This version changed only trust or read_only.
    "relabelled": NotRequired[bool],
    "scope": str,
    # That of the work that wrote it, unless an admin has relabelled it.
    "trust": NotRequired[str],
    "updated_at": NotRequired[str],
    "updated_by": NotRequired[str],
    # Absent for a deletion, and in the answer to a write.
    "value": NotRequired[Any],
    "version": int,
})

MemoryMatch = TypedDict("MemoryMatch", {
    "deleted": NotRequired[bool],
    # Only when one key is read.
    "embedding": NotRequired[Any],
    # This version's key and content were erased.
    "erased": NotRequired[bool],
    "key": str,
    "metadata": NotRequired[Any],
    "read_only": NotRequired[bool],
    # This version changed only trust or read_only.
    "relabelled": NotRequired[bool],
    "scope": str,
    # The cosine of the two embeddings.
    "score": float,
    # That of the work that wrote it, unless an admin has relabelled it.
    "trust": NotRequired[str],
    "updated_at": NotRequired[str],
    "updated_by": NotRequired[str],
    # Absent for a deletion, and in the answer to a write.
    "value": NotRequired[Any],
    "version": int,
})

MemoryMatches = TypedDict("MemoryMatches", {
    # The nearest first.
    "items": 'list[MemoryMatch]',
})

MemoryToErase = TypedDict("MemoryToErase", {
    # Without it, every key of the scope. It is not stored.
    "key": NotRequired[str],
    "scope": str,
})

MeshStatus = TypedDict("MeshStatus", {
    # Messages ever sent; a broadcast counts once.
    "message_count": int,
    "online": int,
    # Registered agents.
    "total": int,
})

Minute = TypedDict("Minute", {
    "events": int,
    "start": str,
})

NewKey = TypedDict("NewKey", {
    # If present, all that its agents may hold.
    "capabilities": NotRequired[list[str]],
    "expires_at": NotRequired[str],
    # The approver groups that it is in.
    "groups": NotRequired[list[str]],
    "id": str,
    # Present for a person who signs on. The role and the groups are then the last that they had.
    "identity": NotRequired['Identity'],
    "issued_at": str,
    "issued_by": str,
    "name": str,
    "revoked_at": NotRequired[str],
    "role": Literal["admin", "approver", "auditor", "analyst", "enroller"],
    "status": Literal["active", "expired", "revoked"],
    "token": str,
    # When a person's name, role or groups last changed.
    "updated_at": NotRequired[str],
})

NewLogin = TypedDict("NewLogin", {
    "expires_at": str,
    # The approver groups that they are in.
    "groups": NotRequired[list[str]],
    "name": str,
    "role": Literal["admin", "approver", "auditor", "analyst", "enroller"],
    "token": str,
})

NewToken = TypedDict("NewToken", {
    "agent_id": str,
    # For the transport amqp.
    "amqp": NotRequired['AMQPAccess'],
    "id": str,
    "issued_at": str,
    "issued_by": str,
    "revoked_at": NotRequired[str],
    "token": str,
})

Note = TypedDict("Note", {
    # The current one by default.
    "attempt": NotRequired[int],
    "message": NotRequired[str],
    "progress": NotRequired[float],
})

OfferedTool = TypedDict("OfferedTool", {
    "description": str,
    "input_schema": Any,
    # By the word of whoever pinned it.
    "mutates_state": bool,
    "name": str,
    "server": str,
})

Opening = TypedDict("Opening", {
    # The attempt that asks. The request is refused once that is over.
    "attempt": NotRequired[int],
    # The path of steps and tasks that the request is made in, joined by slashes.
    "branch": NotRequired[str],
    # The call that the agent is working on.
    "call_id": NotRequired[str],
    # The most that the model is allowed to write.
    "max_tokens": int,
    "model": str,
    # The size of all that the model is sent.
    "prompt_bytes": int,
})

Outcomes = TypedDict("Outcomes", {
    "allow": int,
    "deny": int,
    "require_approval": int,
    "total": int,
})

OutputItem = TypedDict("OutputItem", {
    "attempt": int,
    # Pass it as after, to go on behind this item.
    "cursor": str,
    # At the end of any other.
    "error": NotRequired['Failure'],
    # At the end of a call that has succeeded.
    "result": NotRequired[Any],
    # At the end.
    "status": NotRequired[Literal["succeeded", "failed", "cancelled", "timed_out"]],
    "text": NotRequired[str],
    "type": Literal["text", "restart", "gap", "truncated", "end"],
})

OutputPage = TypedDict("OutputPage", {
    # Pass it as after to read on. It is end once the outcome has been given.
    "cursor": str,
    "items": 'list[OutputItem]',
})

OutputReceipt = TypedDict("OutputReceipt", {
    # That of the next write.
    "offset": int,
    # The call has reached its limit, so some of the text was left out.
    "truncated": NotRequired[bool],
})

OutputToken = TypedDict("OutputToken", {
    "expires_at": str,
    "token": str,
    # Has the token in it, for an EventSource.
    "url": str,
})

OutputTokenRequest = TypedDict("OutputTokenRequest", {
    # How long it lasts: 1h by default, and 24h at most.
    "ttl": NotRequired[str],
    # Its holder gets the call's result or error too, and not only its status.
    "with_result": NotRequired[bool],
})

OutputWrite = TypedDict("OutputWrite", {
    "attempt": NotRequired[int],
    # How many bytes of UTF-8 this attempt wrote before the text. With it, a repeat adds nothing.
    "offset": NotRequired[int],
    # Up to 64 KiB.
    "text": str,
})

Overrun = TypedDict("Overrun", {
    # What is asked for.
    "amount": str,
    "approver_groups": NotRequired[list[str]],
    # Absent for the budget that a caller gave a tree.
    "budget": NotRequired[str],
    # With all that people have added to it.
    "limit": str,
    "over": str,
    "per": Literal["hour", "day", "week", "month", "tree"],
    "spent": str,
    "unit": str,
})

Package = TypedDict("Package", {
    "deployed_at": NotRequired[str],
    "deployed_by": NotRequired[str],
    # The latest install or upgrade.
    "deployment": 'Deployment',
    "name": str,
    # Why it is not running as it should.
    "problem": NotRequired[str],
    # Those that are up or are to be restarted, on every node.
    "processes": 'list[PackageProcess]',
    # What is installed.
    "release": NotRequired['PackageRelease'],
    "status": Literal["installing", "failed", "starting", "running", "restarting", "unresponsive", "stopping", "stopped"],
    # The optional variables that it goes without.
    "unset_secrets": NotRequired[list[str]],
})

PackagePlan = TypedDict("PackagePlan", {
    # If the source is a git repository, or a folder in one.
    "commit": NotRequired[str],
    # A hash of all the files.
    "digest": str,
    # The settings that it would get.
    "env": dict[str, str],
    # What it asks for, and the installed release does not.
    "gains": NotRequired[list[str]],
    # What it would replace.
    "installed": NotRequired['PackageRelease'],
    "manifest": 'Manifest',
    # The folder differs from that commit.
    "modified": NotRequired[bool],
    # For git: a branch, a tag or a commit.
    "ref": NotRequired[str],
    "secrets": 'list[PlannedSecret]',
    # Those of the gateway that it could use.
    "servers": 'list[PlannedServer]',
    # A name in the catalogue, a git URL, or the absolute path of a folder on the server. An upgrade goes by the installed one if this is left out.
    "source": NotRequired[str],
    # Where in the source parley.yaml is. All of the source is at hand for the build.
    "subfolder": NotRequired[str],
})

PackageProcess = TypedDict("PackageProcess", {
    "ended_at": NotRequired[str],
    "id": str,
    "node": str,
    "package": str,
    "pid": NotRequired[int],
    # Such as: it ended with exit status 1.
    "reason": NotRequired[str],
    "release_id": str,
    # When it is tried again, if it is.
    "restart_at": NotRequired[str],
    # How often this node has had to start it again.
    "restarts": int,
    "started_at": NotRequired[str],
    "status": Literal["starting", "running", "restarting", "unresponsive", "stopping"],
    "token_id": NotRequired[str],
    "version": str,
})

PackageRelease = TypedDict("PackageRelease", {
    # If the source is a git repository, or a folder in one.
    "commit": NotRequired[str],
    # A hash of all the files.
    "digest": str,
    # The settings that an admin gave, which override the manifest's.
    "env": NotRequired[dict[str, str]],
    "id": str,
    "manifest": 'Manifest',
    # The folder differs from that commit.
    "modified": NotRequired[bool],
    # For git: a branch, a tag or a commit.
    "ref": NotRequired[str],
    # For each variable, the name of the secret that fills it.
    "secrets": NotRequired[dict[str, str]],
    # A name in the catalogue, a git URL, or the absolute path of a folder on the server. An upgrade goes by the installed one if this is left out.
    "source": NotRequired[str],
    # Where in the source parley.yaml is. All of the source is at hand for the build.
    "subfolder": NotRequired[str],
})

PackageUninstalled = TypedDict("PackageUninstalled", {
    "name": str,
})

PageActionState = TypedDict("PageActionState", {
    "items": 'list[ActionState]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageAgent = TypedDict("PageAgent", {
    "items": 'list[Agent]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageAlert = TypedDict("PageAlert", {
    "items": 'list[Alert]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageApproval = TypedDict("PageApproval", {
    "items": 'list[Approval]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageBudgetState = TypedDict("PageBudgetState", {
    "items": 'list[BudgetState]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageCallState = TypedDict("PageCallState", {
    "items": 'list[CallState]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageCallSummary = TypedDict("PageCallSummary", {
    "items": 'list[CallSummary]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageCapability = TypedDict("PageCapability", {
    "items": 'list[Capability]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageChannel = TypedDict("PageChannel", {
    "items": 'list[Channel]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageDeadLetter = TypedDict("PageDeadLetter", {
    "items": 'list[DeadLetter]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageDecision = TypedDict("PageDecision", {
    "items": 'list[Decision]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageDelayedMessage = TypedDict("PageDelayedMessage", {
    "items": 'list[DelayedMessage]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageDelivery = TypedDict("PageDelivery", {
    "items": 'list[Delivery]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageErasure = TypedDict("PageErasure", {
    "items": 'list[Erasure]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageHeldWork = TypedDict("PageHeldWork", {
    "items": 'list[HeldWork]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageHookRefusal = TypedDict("PageHookRefusal", {
    "items": 'list[HookRefusal]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageIncident = TypedDict("PageIncident", {
    "items": 'list[Incident]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageJournalEntry = TypedDict("PageJournalEntry", {
    "items": 'list[JournalEntry]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageKeyName = TypedDict("PageKeyName", {
    "items": 'list[KeyName]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageKeyStatus = TypedDict("PageKeyStatus", {
    "items": 'list[KeyStatus]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageLegalHold = TypedDict("PageLegalHold", {
    "items": 'list[LegalHold]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageManifest = TypedDict("PageManifest", {
    "items": 'list[Manifest]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageMemoryItem = TypedDict("PageMemoryItem", {
    "items": 'list[MemoryItem]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageOfferedTool = TypedDict("PageOfferedTool", {
    "items": 'list[OfferedTool]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PagePackage = TypedDict("PagePackage", {
    "items": 'list[Package]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PagePolicy = TypedDict("PagePolicy", {
    "items": 'list[Policy]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PagePublicView = TypedDict("PagePublicView", {
    "items": 'list[PublicView]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageRetentionRule = TypedDict("PageRetentionRule", {
    "items": 'list[RetentionRule]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageSent = TypedDict("PageSent", {
    "items": 'list[Sent]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageServerSummary = TypedDict("PageServerSummary", {
    "items": 'list[ServerSummary]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageStoredSecret = TypedDict("PageStoredSecret", {
    "items": 'list[StoredSecret]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageToken = TypedDict("PageToken", {
    "items": 'list[Token]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageToolSet = TypedDict("PageToolSet", {
    "items": 'list[ToolSet]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageTrigger = TypedDict("PageTrigger", {
    "items": 'list[Trigger]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageTriggerDelivery = TypedDict("PageTriggerDelivery", {
    "items": 'list[TriggerDelivery]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageUsageTotal = TypedDict("PageUsageTotal", {
    "items": 'list[UsageTotal]',
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

PageValue = TypedDict("PageValue", {
    "items": list[Any],
    # Pass it as after to get the next page. Absent on the last.
    "next": NotRequired[str],
})

Pause = TypedDict("Pause", {
    # The attempt that asks. The request is refused once that is over.
    "attempt": NotRequired[int],
    # The path of steps and tasks that the request is made in, joined by slashes.
    "branch": NotRequired[str],
    # Any JSON for the person, up to 64 KiB.
    "details": NotRequired[Any],
    # The same as a point in time.
    "expires_at": NotRequired[str],
    "question": str,
    # The worker will not wait: offer the call again as soon as there is an answer.
    "release": NotRequired[bool],
    # How long from now, such as 90s or 720h.
    "ttl": NotRequired[str],
})

Pin = TypedDict("Pin", {
    # No policy can decide more leniently. By default as it was before; allow takes that away.
    "at_least": NotRequired[Literal["allow", "require_approval", "deny"]],
    # Of the definition that the person has read. If the tool has another by now, it is not pinned. Without it, the definition must have been shown to the caller.
    "digest": NotRequired[str],
    # Running it twice is as good as once, so a call that is in doubt can be made again.
    "idempotent": NotRequired[bool],
    # By default as it was pinned before, or true.
    "mutates_state": NotRequired[bool],
    "name": str,
    # By default as it was pinned before, or medium.
    "risk": NotRequired[Literal["low", "medium", "high", "critical"]],
})

Pins = TypedDict("Pins", {
    "tools": 'list[Pin]',
})

Plan = TypedDict("Plan", {
    # Only this agent's spending counts. By default all agents share the budget.
    "agent": NotRequired[str],
    # Whoever allows more must be in all of them.
    "approver_groups": NotRequired[list[str]],
    # A decimal number above zero. A request may also give it as a JSON number.
    "limit": str,
    # A period of the calendar in UTC, or each tree of calls.
    "per": Literal["hour", "day", "week", "month", "tree"],
    # What to add up. Without it, the limit is in tokens.
    "sum": NotRequired['Sum'],
})

PlanRequest = TypedDict("PlanRequest", {
    # For git: a branch, a tag or a commit.
    "ref": NotRequired[str],
    # A name in the catalogue, a git URL, or the absolute path of a folder on the server. An upgrade goes by the installed one if this is left out.
    "source": NotRequired[str],
    # Where in the source parley.yaml is. All of the source is at hand for the build.
    "subfolder": NotRequired[str],
    # The name of the installed package that this would replace.
    "upgrade": NotRequired[str],
})

PlannedSecret = TypedDict("PlannedSecret", {
    "description": NotRequired[str],
    "is_set": bool,
    "name": str,
    "optional": NotRequired[bool],
    # The name of the secret that would fill it.
    "secret": str,
    # That secret is the mesh's, and not this package's own.
    "shared": bool,
})

PlannedServer = TypedDict("PlannedServer", {
    "exists": bool,
    "name": str,
})

Policy = TypedDict("Policy", {
    "description": NotRequired[str],
    "name": str,
    "set_at": str,
    "set_by": str,
    # Any number of Cedar rules, in up to 256 KiB.
    "source": str,
    # Counts the changes to all the mesh's policies.
    "version": int,
})

PolicyRemoved = TypedDict("PolicyRemoved", {
    "name": str,
    "version": int,
})

Problem = TypedDict("Problem", {
    # A stable name for the cause.
    "code": str,
    # From /v1/authorize, where any error is a denial.
    "decision": NotRequired[Literal["deny"]],
    "detail": str,
    # The field, parameter or header at fault, as a dotted path.
    "field": NotRequired[str],
    "status": int,
    "title": str,
})

Profile = TypedDict("Profile", {
    "custom": NotRequired[dict[str, str]],
    "format": NotRequired[Literal["plain", "structured", "markdown"]],
    # Any JSON value, passed through.
    "personality": NotRequired[Any],
    "technical_depth": NotRequired[Literal["high_level", "moderate", "deep", "implementation"]],
    "tone": NotRequired[Literal["casual", "conversational", "professional", "formal"]],
    "verbosity": NotRequired[Literal["terse", "concise", "normal", "detailed", "verbose"]],
})

Proposal = TypedDict("Proposal", {
    "action": str,
    # The attempt that asks. The request is refused once that is over.
    "attempt": NotRequired[int],
    # The path of steps and tasks that the request is made in, joined by slashes.
    "branch": NotRequired[str],
    # The call that the agent is working on.
    "call_id": NotRequired[str],
    # The id of the message that the agent is handling, whose trust the action has.
    "causation_id": NotRequired[str],
    "contains_sensitive_data": NotRequired[bool],
    "environment": NotRequired[str],
    # The tool passes on its idempotency_key, so it can be begun again when it is in doubt.
    "idempotent": NotRequired[bool],
    # The catalogue overrides it.
    "mutates_state": NotRequired[bool],
    # The author's name for the deed. With the tool and the action, it is done at most once.
    "once": NotRequired[str],
    # An object of up to 256 KiB; {} if left out.
    "parameters": NotRequired[Any],
    "resource": NotRequired[str | None],
    "tool": str,
    # Lowers the trust that the action would have.
    "trust": NotRequired[str],
    # Shortens the life of the approval, if one is needed.
    "ttl": NotRequired[str],
})

ProviderInfo = TypedDict("ProviderInfo", {
    # Absent if the server has no single sign-on.
    "issuer": NotRequired[str],
})

PublicColumn = TypedDict("PublicColumn", {
    "description": NotRequired[str],
    "name": str,
    # Analysts do not have it.
    "payload": NotRequired[bool],
    "type": Literal["text", "integer", "real", "boolean", "time", "json"],
})

PublicKey = TypedDict("PublicKey", {
    # The same key, as the issuer of credentials.
    "did": str,
    # The keys from before each rotation of the master key, oldest first.
    "earlier": NotRequired['list[SigningKey]'],
    # Checks checkpoints and packs. It is a signed note's verifier key.
    "key": str,
    # The first line of each checkpoint.
    "origin": str,
})

PublicView = TypedDict("PublicView", {
    "columns": 'list[PublicColumn]',
    "description": str,
    "name": str,
})

Pulse = TypedDict("Pulse", {
    "id": str,
    "last_seen": str,
    "status": Literal["online"],
})

Question = TypedDict("Question", {
    # Fields of the profile, or custom:<key>.
    "domains": NotRequired[list[str]],
    # The same as a point in time.
    "expires_at": NotRequired[str],
    "to": str,
    # How long from now, such as 90s or 720h.
    "ttl": NotRequired[str],
})

Rating = TypedDict("Rating", {
    "reason": NotRequired[str],
    "tier": Literal["low", "medium", "high"],
})

Redaction = TypedDict("Redaction", {
    # In the result that the gateway returns.
    "model": NotRequired[list[str]],
    # In the parameters and the result that are stored.
    "record": NotRequired[list[str]],
    # In the parameters that the tool gets.
    "tool": NotRequired[list[str]],
})

Refill = TypedDict("Refill", {
    "since": str,
})

RefillRequested = TypedDict("RefillRequested", {
    "agent_id": str,
    "since": str,
})

Registration = TypedDict("Registration", {
    # They replace any earlier ones. With its own token an agent can name only those that a key has given it.
    "capabilities": NotRequired[list[str]],
    # A URL whose origin discovery shows. With the transport push, calls are posted to it.
    "endpoint": NotRequired[str],
    # They replace any earlier ones, but for those of a replica that is still live.
    "functions": NotRequired['list[Function]'],
    "id": str,
    # For push: claim its calls with journal.
    "journal": NotRequired[bool],
    # For push: signs each request. By default the one before, or a new one.
    "secret": NotRequired[str],
    # The signals to put in its inbox.
    "signals": NotRequired[list[Literal["arrival", "departure", "offline", "online"]]],
    # By default the one that the agent has, or inbox.
    "transport": NotRequired[Literal["inbox", "amqp", "push"]],
    # If given, they replace those that the agent declared before, in the same way.
    "triggers": NotRequired['list[Definition]'],
})

Relabelling = TypedDict("Relabelling", {
    # Change the key only if it has this version; 0 means that it must not exist.
    "if_version": NotRequired[int],
    "read_only": NotRequired[bool],
    # Any level. Give if_version too, so that it goes to the value that you have read.
    "trust": NotRequired[str],
})

Release = TypedDict("Release", {
    # The current one by default.
    "attempt": NotRequired[int],
    # The name of a sleep. The call is not offered again until that ends.
    "sleep": NotRequired[str],
    # As in the claim. If another has it, nothing is given back.
    "worker": NotRequired[str],
})

ReleasedWork = TypedDict("ReleasedWork", {
    # How much was released now. A call's actions count too.
    "count": int,
    # After a release of all: the first ids of what is left. Work that was erased can only be cancelled.
    "still_held": NotRequired[list[str]],
    # Says that it may have run already.
    "warning": NotRequired[str],
})

Removed = TypedDict("Removed", {
    "name": str,
})

RemovedBudget = TypedDict("RemovedBudget", {
    "name": str,
})

RenewedKey = TypedDict("RenewedKey", {
    # That of the master key.
    "generation": int,
    "id": str,
    "name": str,
    "token": str,
})

Replays = TypedDict("Replays", {
    "count": int,
})

Report = TypedDict("Report", {
    "attempt": NotRequired[int],
    "error": NotRequired['Failure'],
    # With an error: the names of the failed steps, and the ids of the actions, that led to it. The next run tries those again.
    "forget": NotRequired[list[str]],
    # Any JSON value.
    "result": NotRequired[Any],
})

Request = TypedDict("Request", {
    # The same as a point in time. One that has passed means now.
    "at": NotRequired[str],
    # The attempt that asks. The request is refused once that is over.
    "attempt": NotRequired[int],
    # The path of steps and tasks that the request is made in, joined by slashes.
    "branch": NotRequired[str],
    # Limits what the whole tree spends. Only a root can have one.
    "budget": NotRequired['Cap'],
    "capability": NotRequired[str],
    # The parent's by default, and execute for a root.
    "consent": NotRequired[Literal["read", "execute", "admin"]],
    # How long from now, such as 90s, 72h or 14d, up to 366 days.
    "delay": NotRequired[str],
    # The parent will not wait for it. It then borrows no place under a limit, and its sleeps put off no timeout above it.
    "detached": NotRequired[bool],
    "function": NotRequired[str],
    # Any JSON value; {} if left out.
    "input": NotRequired[Any],
    # By default that of the function's retry policy, or 3.
    "max_attempts": NotRequired[int],
    # Put the outcome in the caller's inbox. The default is false over HTTP, and true for the command.
    "notify": NotRequired[bool],
    # A call that the caller is working on.
    "parent": NotRequired[str],
    # Names the memory that related calls share. The parent's by default.
    "session": NotRequired[str],
    # agent.function; or else give capability and function.
    "target": NotRequired[str],
    # For the whole call, time in the queue included. By default 15m, or 24h if the function has limits, and the pauses of its retry policy.
    "timeout": NotRequired[str],
    "traceparent": NotRequired[str],
    # Lowers the trust that the call would have.
    "trust": NotRequired[str],
    # Where to post the outcome.
    "webhook": NotRequired['Webhook'],
})

Resolution = TypedDict("Resolution", {
    "comment": NotRequired[str],
    "happened": bool,
    # If it happened: what the function gets in place of the tool's result. null by default.
    "result": NotRequired[Any],
    # The action's, as the person saw it.
    "try": int,
})

Response = TypedDict("Response", {
    # What it leaves out stays as the asker assumed.
    "profile": 'Profile',
})

Retention = TypedDict("Retention", {
    # Such as 90d or 36h.
    "age": str,
})

RetentionRemoved = TypedDict("RetentionRemoved", {
    "kind": Literal["messages", "calls", "actions", "webhooks", "memory", "other"],
})

RetentionRule = TypedDict("RetentionRule", {
    # Such as 90d or 36h.
    "age": str,
    "kind": Literal["messages", "calls", "actions", "webhooks", "memory", "other"],
    "set_at": str,
    "set_by": str,
})

Retried = TypedDict("Retried", {
    "count": int,
})

Retry = TypedDict("Retry", {
    # One event's cursor. Without it, the oldest 1,000.
    "event": NotRequired[str],
})

RetryPolicy = TypedDict("RetryPolicy", {
    # The pause after the first failure. It doubles after each further one.
    "backoff": NotRequired[str],
    # Codes or types of errors that fail the call at once, unless they are retryable. * stands for all.
    "final": NotRequired[list[str]],
    # A call's own max_attempts overrides it.
    "max_attempts": NotRequired[int],
    # The longest pause: 1m by default, or backoff if that is longer.
    "max_backoff": NotRequired[str],
})

Revocation = TypedDict("Revocation", {
    # Also revoke the keys that it made, and those that they made.
    "keys": NotRequired[bool],
    # Also revoke the agents' tokens that it got, and with keys those that they got. A push agent that it registered last is unregistered.
    "tokens": NotRequired[bool],
})

RevokedKey = TypedDict("RevokedKey", {
    # How many of all such keys still work.
    "active_keys": int,
    # How many agents' tokens that it or they got have not been revoked.
    "active_tokens": int,
    # If present, all that its agents may hold.
    "capabilities": NotRequired[list[str]],
    "expires_at": NotRequired[str],
    # The approver groups that it is in.
    "groups": NotRequired[list[str]],
    "id": str,
    # Present for a person who signs on. The role and the groups are then the last that they had.
    "identity": NotRequired['Identity'],
    "issued_at": str,
    "issued_by": str,
    # Up to 1,000 of the keys that it made, and that they made. Those that still work come first.
    "made": 'list[KeyStatus]',
    "name": str,
    "revoked_at": NotRequired[str],
    "role": Literal["admin", "approver", "auditor", "analyst", "enroller"],
    "status": Literal["active", "expired", "revoked"],
    # When a person's name, role or groups last changed.
    "updated_at": NotRequired[str],
})

Rotation = TypedDict("Rotation", {
    # How long the secret before it still counts; 0s ends that at once.
    "overlap": NotRequired[str],
    # For github, gitlab, hmac and bearer one is made if it is left out.
    "secret": NotRequired[str],
})

RotationRequest = TypedDict("RotationRequest", {
    # Also end every token that an earlier master key made, at the same moment. It is for a key that has leaked.
    "retire": NotRequired[bool],
})

Ruling = TypedDict("Ruling", {
    # Required unless the approval is a question.
    "action_hash": NotRequired[str],
    "comment": NotRequired[str],
    # Any JSON for the agent, up to 64 KiB.
    "response": NotRequired[Any],
})

SQL = TypedDict("SQL", {
    # The most rows to give.
    "limit": NotRequired[int],
    # One SELECT in SQLite's dialect, of up to 64 KiB.
    "sql": str,
})

Sample = TypedDict("Sample", {
    # By default one that the trigger takes.
    "event_type": NotRequired[str],
    # An object. The id and the type are added where the provider has them.
    "payload": NotRequired[Any],
})

Sanction = TypedDict("Sanction", {
    # Kept in the event.
    "reason": NotRequired[str],
})

Sealed = TypedDict("Sealed", {
    # Base64 of an AES-256-GCM nonce, ciphertext and tag.
    "ciphertext": str,
    "master_key_fingerprint": str,
})

Search = TypedDict("Search", {
    # An array of numbers.
    "embedding": Any,
    # An object: only keys whose metadata has these members.
    "filter": NotRequired[Any],
    "limit": NotRequired[int],
    # The least cosine, from -1 to 1.
    "min_score": NotRequired[float],
    # Only entries that are trusted at least so far.
    "min_trust": NotRequired[str],
    # Only keys that begin with it.
    "prefix": NotRequired[str],
})

SecretList = TypedDict("SecretList", {
    "count": int,
    # Up to 1,000 of them.
    "items": 'list[HeldSecret]',
})

SecretRemoved = TypedDict("SecretRemoved", {
    "name": str,
})

SecretValue = TypedDict("SecretValue", {
    # From 4 bytes to 16 KiB.
    "value": str,
})

Secured = TypedDict("Secured", {
    "credential": 'Credential',
    # The credential as application/vc+jwt. Only this is signed.
    "jwt": str,
})

SelectedEvent = TypedDict("SelectedEvent", {
    # Why it is left.
    "because": NotRequired[Literal["open", "legal_hold", "before_erasable", "not_payload"]],
    "cursor": str,
    "recorded_at": str,
    "type": str,
})

Sent = TypedDict("Sent", {
    # When a delayed message will be sent. It has no recipients until then.
    "at": NotRequired[str],
    "count": int,
    "id": str,
    "recipients": list[str],
})

Server = TypedDict("Server", {
    # The agents that may use it.
    "agents": NotRequired[list[str]],
    # Whoever holds one of these may use it too.
    "capabilities": NotRequired[list[str]],
    "changed": int,
    "command": NotRequired[list[str]],
    # As the headers.
    "env": NotRequired[dict[str, str]],
    # Each value is the name of a secret, or (sealed).
    "headers": NotRequired[dict[str, str]],
    # Strike card numbers, keys and the like from its results, and raise an alert.
    "inspect": NotRequired[bool],
    "name": str,
    # How many of its tools have that status.
    "new": int,
    "pinned": int,
    # Why this node could not use it, when it last tried.
    "problem": NotRequired[str],
    # The revision of MCP that it speaks with this node.
    "protocol": NotRequired[str],
    "quarantined": NotRequired[bool],
    # Its agents reach it by themselves, and report its tools through AegisAgent's routes.
    "reported": NotRequired[bool],
    # The names of those that it needs.
    "secrets": NotRequired[list[str]],
    # How long a call may take: by default 50s for a read, and 5m for an action.
    "timeout": NotRequired[str],
    "tools": 'list[ServerTool]',
    # That of all it says.
    "trust": NotRequired[str],
    # Only its origin.
    "url": NotRequired[str],
})

ServerLogin = TypedDict("ServerLogin", {
    # For a provider that does not register clients by itself.
    "client_id": NotRequired[str],
    "client_secret": NotRequired[str],
    # By default those that the server asks for.
    "scopes": NotRequired[list[str]],
})

ServerRemoved = TypedDict("ServerRemoved", {
    "name": str,
})

ServerSetup = TypedDict("ServerSetup", {
    # The agents that may use it.
    "agents": NotRequired[list[str]],
    # Whoever holds one of these may use it too.
    "capabilities": NotRequired[list[str]],
    # A program and its arguments, for a server that speaks over stdio.
    "command": NotRequired[list[str]],
    # All of its environment, besides PATH and HOME.
    "env": NotRequired[dict[str, str]],
    "headers": NotRequired[dict[str, str]],
    # Strike card numbers, keys and the like from its results, and raise an alert.
    "inspect": NotRequired[bool],
    # The answer only counts the tools, so it does not let the caller pin them.
    "summary": NotRequired[bool],
    # How long a call may take: by default 50s for a read, and 5m for an action.
    "timeout": NotRequired[str],
    # That of all it says.
    "trust": NotRequired[str],
    # Of a server that speaks streamable HTTP.
    "url": NotRequired[str],
})

ServerSummary = TypedDict("ServerSummary", {
    # The agents that may use it.
    "agents": NotRequired[list[str]],
    # Whoever holds one of these may use it too.
    "capabilities": NotRequired[list[str]],
    "changed": int,
    "command": NotRequired[list[str]],
    # As the headers.
    "env": NotRequired[dict[str, str]],
    # Each value is the name of a secret, or (sealed).
    "headers": NotRequired[dict[str, str]],
    # Strike card numbers, keys and the like from its results, and raise an alert.
    "inspect": NotRequired[bool],
    "name": str,
    # How many of its tools have that status.
    "new": int,
    "pinned": int,
    # Why this node could not use it, when it last tried.
    "problem": NotRequired[str],
    # The revision of MCP that it speaks with this node.
    "protocol": NotRequired[str],
    "quarantined": NotRequired[bool],
    # Its agents reach it by themselves, and report its tools through AegisAgent's routes.
    "reported": NotRequired[bool],
    # The names of those that it needs.
    "secrets": NotRequired[list[str]],
    # How long a call may take: by default 50s for a read, and 5m for an action.
    "timeout": NotRequired[str],
    # That of all it says.
    "trust": NotRequired[str],
    # Only its origin.
    "url": NotRequired[str],
})

ServerTool = TypedDict("ServerTool", {
    "at_least": NotRequired[Literal["require_approval", "deny"]],
    # MCP's Tool. The hints in it are the server's own word.
    "definition": Any,
    # From the pinned definition to this one, in the unified format.
    "diff": NotRequired[str],
    # Of the definition.
    "digest": str,
    # The server no longer lists it.
    "gone": NotRequired[bool],
    "idempotent": NotRequired[bool],
    # Absent for a new one.
    "mutates_state": NotRequired[bool],
    "name": str,
    # For one that has changed: what was pinned.
    "pinned_definition": NotRequired[Any],
    "risk": NotRequired[Literal["low", "medium", "high", "critical"]],
    # Those who can pin this definition without its digest.
    "shown_to": NotRequired[list[str]],
    "status": Literal["new", "pinned", "changed"],
})

Setback = TypedDict("Setback", {
    "failures": int,
    # How long to wait before the next try, such as 1.5s.
    "retry_in": NotRequired[str],
    # Unless it is retrying, go on with the next event. acked means that another reader has handled it.
    "status": Literal["retrying", "parked", "acked"],
})

Settings = TypedDict("Settings", {
    # Each matches itself and its family: issues matches issues.opened. All match by default.
    "event_types": NotRequired[list[str]],
    # For hmac and bearer.
    "format": NotRequired['Format'],
    "name": NotRequired[str],
    # Of its calls, in place of the function's.
    "retry": NotRequired['RetryPolicy'],
    # For cron.
    "schedule": NotRequired[str],
    "source": NotRequired[Literal["bearer", "cron", "github", "gitlab", "hmac", "linear", "shopify", "slack", "standard", "stripe"]],
    # agent.function for a call, or a capability for a message.
    "target": NotRequired[str],
    # Of its calls; 24h by default.
    "timeout": NotRequired[str],
    # For cron; UTC by default.
    "timezone": NotRequired[str],
    # What its calls and messages carry. By default semi_trusted_customer, or for cron trusted_internal_unsigned.
    "trust": NotRequired[str],
})

Setup = TypedDict("Setup", {
    # Leaves out the requests for approval that do not need this group.
    "approver_group": NotRequired[str],
    # For slack: the id of the key that each Slack user id decides as.
    "approvers": NotRequired[dict[str, str]],
    # By default all that its kind can tell of, but for failed calls, parked events and checkpoints.
    "event_types": NotRequired[list[str]],
    "kind": NotRequired[Literal["webhook", "slack", "aegis"]],
    # Signs what is sent. For slack, the app's signing secret.
    "secret": str,
    # For slack, that of an incoming webhook.
    "url": str,
})

SetupExport = TypedDict("SetupExport", {
    # The paths of the values that are left out, and that no secret has. Another mesh cannot take those entries as they are.
    "sealed": list[str],
    # In YAML.
    "source": str,
})

SetupFile = TypedDict("SetupFile", {
    # Removes what only the mesh has, in the sections that the file has.
    "prune": NotRequired[bool],
    # YAML or JSON, as an export has it, in up to 4 MiB.
    "source": str,
})

SignIn = TypedDict("SignIn", {
    "code": NotRequired[str],
    "sign_on": NotRequired['SignOnProof'],
    "token": NotRequired[str],
})

SignOnProof = TypedDict("SignOnProof", {
    # The query with which the provider sent the browser back.
    "answer": str,
    # What the sign-on's beginning gave.
    "flow": str,
    # One of the roles that the person's groups give. By default, the first of them in this list.
    "role": NotRequired[Literal["admin", "approver", "auditor", "analyst", "enroller"]],
})

Signed = TypedDict("Signed", {
    # The very bytes. An event leaves them out if they are those of its payload.
    "body": NotRequired[str],
    # Set if the body was signed in compressed form.
    "content_encoding": NotRequired[str],
    "content_type": NotRequired[str],
    # What was signed before the body, such as a timestamp.
    "preamble": NotRequired[str],
    # The SHA-256 of the signature, as lower-case hex or base64 without its prefix.
    "signature_sha256": str,
})

SigningKey = TypedDict("SigningKey", {
    # The same key, as the issuer of credentials.
    "did": str,
    # Checks checkpoints and packs. It is a signed note's verifier key.
    "key": str,
})

Sleep = TypedDict("Sleep", {
    # The same as a point in time. One that has passed means now.
    "at": NotRequired[str],
    # The attempt that asks. The request is refused once that is over.
    "attempt": NotRequired[int],
    # The path of steps and tasks that the request is made in, joined by slashes.
    "branch": NotRequired[str],
    # How long from now, such as 90s, 72h or 14d, up to 366 days.
    "delay": NotRequired[str],
    # Tells it from the call's other sleeps.
    "name": str,
})

Standing = TypedDict("Standing", {
    "frozen": bool,
    "id": str,
    "revoked": bool,
    "role": NotRequired[Literal["auditor", "analyst"]],
    # Absent for low.
    "tier": NotRequired[Literal["medium", "high"]],
})

Start = TypedDict("Start", {
    # Of what is about to run.
    "action_hash": str,
    # By default the one that the authorize named, or else the current one.
    "attempt": NotRequired[int],
    # The call that the agent is working on. By default the one that asked last.
    "call_id": NotRequired[str],
    # Actions on the same resource that this work has begun, and takes for failed or has stopped waiting for.
    "given_up": NotRequired[list[str]],
    # Outside a call: how long the outcome may take, up to 24h.
    "ttl": NotRequired[str],
})

Step = TypedDict("Step", {
    # The attempt that asks. The request is refused once that is over.
    "attempt": NotRequired[int],
    # The path of steps and tasks that the request is made in, joined by slashes.
    "branch": NotRequired[str],
    # In place of a result.
    "error": NotRequired['Failure'],
    "kind": NotRequired[Literal["step", "message", "memory", "model"]],
    # Tells it from the call's other steps. What is done inside it has the branch <branch>/<name>.
    "name": str,
    # Any JSON value.
    "result": NotRequired[Any],
    # With an error: which failure of the step this is, from 1.
    "try": NotRequired[int],
})

StoredSecret = TypedDict("StoredSecret", {
    "name": str,
    "set_at": str,
    "set_by": str,
})

Sum = TypedDict("Sum", {
    "action": str,
    # Only actions in it count, and one in a currency that no budget has is refused.
    "currency": NotRequired[str],
    # The parameter that names an action's currency. By default it is currency.
    "currency_parameter": NotRequired[str],
    # Dots lead into objects, as in price.amount.
    "parameter": str,
    "tool": str,
})

Table = TypedDict("Table", {
    "columns": list[str],
    # What went wrong after the first rows were sent.
    "error": NotRequired[str],
    # Each is an array. A real has a point or an exponent, and a blob is in hex.
    "rows": list[Any],
    "truncated": bool,
    "truncated_by": NotRequired[Literal["rows", "time", "size", "error"]],
})

Text = TypedDict("Text", {
    "description": NotRequired[str],
    # Any number of Cedar rules, in up to 256 KiB.
    "source": str,
})

Token = TypedDict("Token", {
    "agent_id": str,
    "id": str,
    "issued_at": str,
    "issued_by": str,
    "revoked_at": NotRequired[str],
})

TokenList = TypedDict("TokenList", {
    "count": int,
    # Up to 1,000 of them. Those of API keys come first.
    "items": 'list[HeldToken]',
})

ToolAnswer = TypedDict("ToolAnswer", {
    # Absent for a read that needed no person.
    "action_id": NotRequired[str],
    # Otherwise why not, in words for a model.
    "detail": NotRequired[str],
    # MCP's CallToolResult, if it has succeeded.
    "result": NotRequired[Any],
    "status": Literal["succeeded", "pending", "failed", "denied", "rejected", "expired", "withdrawn"],
})

ToolRemoved = TypedDict("ToolRemoved", {
    "name": str,
})

ToolSet = TypedDict("ToolSet", {
    "actions": 'list[ActionProfile]',
    "name": str,
})

ToolUse = TypedDict("ToolUse", {
    # An object of up to 256 KiB; {} if left out.
    "arguments": NotRequired[Any],
    # The attempt that asks. The request is refused once that is over.
    "attempt": NotRequired[int],
    # The path of steps and tasks that the request is made in, joined by slashes.
    "branch": NotRequired[str],
    # The call that the agent is working on.
    "call_id": NotRequired[str],
    # The id of the message that the agent is handling, whose trust the action has.
    "causation_id": NotRequired[str],
    # The author's name for the deed. With the server and the tool, it is done at most once.
    "once": NotRequired[str],
    "server": str,
    "tool": str,
})

Traffic = TypedDict("Traffic", {
    "count": int,
    "from": str,
    "to": str,
})

Trial = TypedDict("Trial", {
    # Those that would change, newest first.
    "items": 'list[Change]',
    # Pass it as after to replay older decisions.
    "next": NotRequired[str],
    "replayed": int,
})

Trigger = TypedDict("Trigger", {
    "created_at": str,
    "declared_by": NotRequired[str],
    # Each matches itself and its family: issues matches issues.opened. All match by default.
    "event_types": NotRequired[list[str]],
    # For hmac and bearer.
    "format": NotRequired['Format'],
    "has_secret": bool,
    "id": str,
    "name": NotRequired[str],
    # For an active cron trigger.
    "next_tick": NotRequired[str],
    "previous_secret_until": NotRequired[str],
    # Of its calls, in place of the function's.
    "retry": NotRequired['RetryPolicy'],
    # For cron.
    "schedule": NotRequired[str],
    # Only in the answer to the request that had Parley make it.
    "secret": NotRequired[str],
    "source": NotRequired[Literal["bearer", "cron", "github", "gitlab", "hmac", "linear", "shopify", "slack", "standard", "stripe"]],
    "status": Literal["active", "paused", "removed"],
    # agent.function for a call, or a capability for a message.
    "target": NotRequired[str],
    # Of its calls; 24h by default.
    "timeout": NotRequired[str],
    # For cron; UTC by default.
    "timezone": NotRequired[str],
    # What its calls and messages carry. By default semi_trusted_customer, or for cron trusted_internal_unsigned.
    "trust": NotRequired[str],
    # Where the provider posts. A cron trigger has none.
    "url": NotRequired[str],
    # Why its target would start nothing now.
    "warning": NotRequired[str],
})

TriggerDelivery = TypedDict("TriggerDelivery", {
    "call_id": NotRequired[str],
    "call_status": NotRequired[str],
    "event_type": str,
    "id": str,
    # The provider's id for it.
    "idempotency_key": str,
    "message_id": NotRequired[str],
    # Why it could not be dispatched.
    "reason": NotRequired[str],
    "received_at": str,
    "replays": int,
    # It is failed too if its call failed or timed out.
    "status": Literal["pending", "held", "ignored", "dispatched", "failed"],
    "test": NotRequired[bool],
    "trigger_id": str,
})

Try = TypedDict("Try", {
    "agent_id": str,
    "attempt": NotRequired[int],
    "begun_at": str,
    "call_id": NotRequired[str],
    "ended_at": NotRequired[str],
    "error": NotRequired['Failure'],
    # What the tool said, if it said anything.
    "outcome": NotRequired[Literal["succeeded", "failed", "in_doubt"]],
    "resolution": NotRequired['Finding'],
    "try": int,
})

Usage = TypedDict("Usage", {
    "input_tokens": int,
    # The model that answered. By default the one that was asked.
    "model": NotRequired[str],
    "output_tokens": int,
})

UsageTotal = TypedDict("UsageTotal", {
    "exchanges": int,
    "input_tokens": int,
    # The agent, the model, the call, or the root of the tree.
    "key": str,
    "output_tokens": int,
    # Input and output, and what the unreported ones reserved.
    "tokens": int,
    # How many of them have not reported their usage.
    "unreported": int,
})

Verdict = TypedDict("Verdict", {
    # An approver must be in all of them.
    "approver_groups": NotRequired[list[str]],
    "decision": Literal["allow", "require_approval", "deny"],
    "policy_version": int,
    "reason": str,
    "redact": NotRequired['Redaction'],
    # Those that decided, as policy/rule.
    "rules": NotRequired[list[str]],
})

VerificationMethod = TypedDict("VerificationMethod", {
    "controller": str,
    "id": str,
    "publicKeyMultibase": str,
    "type": str,
})

Viewer = TypedDict("Viewer", {
    "actor": str,
    # The approver groups that it is in.
    "groups": NotRequired[list[str]],
    # Present for a person who has signed on.
    "identity": NotRequired['Identity'],
    "mesh": str,
    "name": str,
    "role": NotRequired[str],
})

WantedSecret = TypedDict("WantedSecret", {
    "description": NotRequired[str],
    "name": str,
    "optional": NotRequired[bool],
})

Webhook = TypedDict("Webhook", {
    # whsec_ and the base64 of 24 to 64 bytes, as Standard Webhooks has it.
    "secret": str,
    "url": str,
})

Write = TypedDict("Write", {
    # An array of up to 8,192 numbers, for search.
    "embedding": NotRequired[Any],
    # Change the key only if it has this version; 0 means that it must not exist.
    "if_version": NotRequired[int],
    # An object that a search can filter by.
    "metadata": NotRequired[Any],
    # For an admin: from now on only admins can change the key.
    "read_only": NotRequired[bool],
    # Lowers the trust that the entry would have.
    "trust": NotRequired[str],
    # Any JSON value.
    "value": Any,
})
