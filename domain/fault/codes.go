package fault

// These names are public API: docs/api.md lists them.
var (
	Internal = Code{"internal", KindInternal}

	MalformedRequest = Code{"malformed_request", KindMalformed}
	MalformedJSON    = Code{"malformed_json", KindMalformed}
	InvalidUTF8      = Code{"invalid_utf8", KindMalformed}

	InvalidField  = Code{"invalid_field", KindInvalid}
	InvalidEvent  = Code{"invalid_event", KindInvalid}
	InvalidCursor = Code{"invalid_cursor", KindInvalid}
	ReservedType  = Code{"reserved_type", KindInvalid}
	InvalidInput  = Code{"invalid_input", KindInvalid}
	LimitReached  = Code{"limit_reached", KindInvalid}
	InvalidPolicy = Code{"invalid_policy", KindInvalid}
	InvalidQuery  = Code{"invalid_query", KindInvalid}
	TooDeep       = Code{"too_deep", KindInvalid}

	Unauthenticated = Code{"unauthenticated", KindUnauthenticated}
	BadSignature    = Code{"bad_signature", KindUnauthenticated}
	TokenExpired    = Code{"token_expired", KindUnauthenticated}
	TokenRevoked    = Code{"token_revoked", KindUnauthenticated}

	Forbidden       = Code{"forbidden", KindForbidden}
	WrongIdentity   = Code{"wrong_identity", KindForbidden}
	ConsentExceeded = Code{"consent_exceeded", KindForbidden}
	PolicyDenied    = Code{"policy_denied", KindForbidden}
	OverBudget      = Code{"over_budget", KindForbidden}
	AgentFrozen     = Code{"agent_frozen", KindForbidden}
	AgentRevoked    = Code{"agent_revoked", KindForbidden}

	NotFound        = Code{"not_found", KindNotFound}
	UnknownAgent    = Code{"unknown_agent", KindNotFound}
	UnknownFunction = Code{"unknown_function", KindNotFound}
	NotRegistered   = Code{"not_registered", KindNotFound}

	MethodNotAllowed = Code{"method_not_allowed", KindUnsupported}

	IdempotencyConflict = Code{"idempotency_conflict", KindConflict}
	AlreadyClaimed      = Code{"already_claimed", KindConflict}
	AlreadyDecided      = Code{"already_decided", KindConflict}
	ApprovalUsed        = Code{"approval_used", KindConflict}
	NotApproved         = Code{"not_approved", KindConflict}
	HashMismatch        = Code{"action_hash_mismatch", KindConflict}
	CallEnded           = Code{"call_ended", KindConflict}
	CallOpen            = Code{"call_open", KindConflict}
	LogContradicted     = Code{"log_contradicted", KindConflict}
	StaleAttempt        = Code{"stale_attempt", KindConflict}
	VersionConflict     = Code{"version_conflict", KindConflict}
	AlreadySent         = Code{"already_sent", KindConflict}
	AlreadyBegun        = Code{"already_begun", KindConflict}
	InDoubt             = Code{"in_doubt", KindConflict}
	StaleTry            = Code{"stale_try", KindConflict}
	OnceTaken           = Code{"once_taken", KindConflict}
	Held                = Code{"held", KindConflict}
	Corrected           = Code{"corrected", KindConflict}
	JournalNeeded       = Code{"journal_needed", KindConflict}
	AlreadyAnswered     = Code{"already_answered", KindConflict}
	RotationRefused     = Code{"rotation_refused", KindConflict}
	Replayed            = Code{"replayed", KindConflict}
	NotErasable         = Code{"not_erasable", KindConflict}
	Erased              = Code{"erased", KindGone}
	ApprovalExpired     = Code{"approval_expired", KindGone}
	QueryExpired        = Code{"query_expired", KindGone}

	TooLarge     = Code{"too_large", KindTooLarge}
	TooSlow      = Code{"too_slow", KindTooSlow}
	Overloaded   = Code{"overloaded", KindOverloaded}
	RateLimited  = Code{"rate_limited", KindOverloaded}
	Unavailable  = Code{"unavailable", KindUnavailable}
	ServerFailed = Code{"server_failed", KindUpstream}
)
