package mcp

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/gateway"
)

func (s *toolServer) isStateless() bool {
	return s.request.Header.Get(gateway.ProtocolHeader) >= gateway.StatelessSince
}

// rawResult is a server's result as it wrote it. The SDK's types would lose digits, and members that they do not know.
type rawResult struct {
	mcp.ResultBase
	members codec.Object
}

// resultOf fits a result to the client's revision, which may not be the server's. Nothing may be cached, since policy has to be asked each time.
func (s *toolServer) resultOf(method string, result codec.Raw) *rawResult {
	members := codec.ObjectOf(result).Without("ttlMs", "cacheScope")
	if !s.isStateless() {
		return &rawResult{members: members.Without("resultType")}
	}
	members = members.WithDefault("resultType", `"complete"`)
	if cacheable := method != gateway.CallTool && method != gateway.GetPrompt && method != gateway.Complete; cacheable && members.Text("resultType") == "complete" {
		members = members.With("ttlMs", codec.Raw("0")).With("cacheScope", codec.Quote("private"))
	}
	return &rawResult{members: members}
}

// MarshalJSON lays the SDK's _meta over the server's.
func (r *rawResult) MarshalJSON() ([]byte, error) {
	meta := codec.ObjectOf(r.members.Get("_meta")).Without(mcp.MetaKeyServerInfo)
	for name, value := range r.Meta {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		meta = meta.With(name, encoded)
	}
	if len(meta) == 0 {
		return r.members.Without("_meta").Encode(), nil
	}
	return r.members.With("_meta", meta.Encode()).Encode(), nil
}
