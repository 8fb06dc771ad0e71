package gateway

// The revisions of MCP between which its handshake went. They compare as text.
const (
	LastWithHandshake = "2025-11-25"
	StatelessSince    = "2026-07-28"
)

// The headers of MCP over HTTP.
const (
	ProtocolHeader = "Mcp-Protocol-Version"
	SessionHeader  = "Mcp-Session-Id"
	MethodHeader   = "Mcp-Method"
	NameHeader     = "Mcp-Name"
)

// The methods of MCP that only browse, and are not put to policy.
const (
	ListTools             = "tools/list"
	ListResources         = "resources/list"
	ListResourceTemplates = "resources/templates/list"
	ListPrompts           = "prompts/list"
	Complete              = "completion/complete"
)
