package gateway

import (
	"slices"
	"strings"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/redact"
)

// InspectionStreams has one stream for each server in whose results something was found.
var InspectionStreams = event.Category{Name: "inspection", Loading: event.LastEvent, Facts: []event.Fact{Flagged{}}}

// Flagged records that a result held what it should not. It quotes none of that.
type Flagged struct {
	Server   string           `json:"server"`
	Tool     string           `json:"tool"`
	AgentID  string           `json:"agent_id"`
	Findings []redact.Finding `json:"findings"`
}

func (f Flagged) Header() event.Envelope {
	return event.Envelope{Type: "parley.server.flagged.v1", Subject: f.Server}
}

// Categories lists what was found.
func (f Flagged) Categories() string {
	var categories []redact.Category
	for _, finding := range f.Findings {
		categories = append(categories, finding.Category)
	}
	return fault.List(categories)
}

// Blank applies a mask to an MCP result, and leaves the result's own members alone.
func Blank(result codec.Raw, mask redact.Mask) codec.Raw {
	if mask.IsZero() {
		return result
	}
	result, mask = cut(result, mask)
	return Strike(result, mask.Striker())
}

// Beside returns the mask for text that goes with a result, which may repeat what is hidden there.
func Beside(result codec.Raw, mask redact.Mask) redact.Mask {
	if !mask.IsZero() {
		_, mask = cut(result, mask)
	}
	return mask
}

func cut(result codec.Raw, mask redact.Mask) (codec.Raw, redact.Mask) {
	result, mask = mask.CutInText(result)
	members := codec.ObjectOf(result)
	structured, mask := mask.Cut(members.Get("structuredContent"))
	if structured != nil {
		result = members.With("structuredContent", structured).Encode()
	}
	return result, mask
}

// vocabulary has the words that give a result or a definition its shape. They give away no secret that happens to be a part of one.
var vocabulary = strings.Fields(`content contents messages structuredContent isError resultType complete input_required inputRequests requestState
	type text image audio resource resource_link data blob mimeType role user assistant progress total message
	name description inputSchema outputSchema properties required object string integer number boolean array`)

// Strike passes the text of what a server has said through replace.
func Strike(said codec.Raw, replace func(string) string) codec.Raw {
	return redact.Text(said, func(text string) string {
		if replaced := replace(text); replaced == text || !slices.Contains(vocabulary, text) {
			return replaced
		}
		return text
	})
}

// Said returns the text of a tool's result.
func Said(result codec.Raw) (text string) {
	var parts struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	_ = codec.DecodeStored(result, &parts) // What has another shape says nothing.
	for _, part := range parts.Content {
		text += part.Text
	}
	return text
}

// Words returns a tool's result that has only that text.
func Words(text string, isError bool) codec.Raw {
	result := Note(codec.Raw("{}"), text)
	if isError {
		return codec.ObjectOf(result).With("isError", codec.Raw("true")).Encode()
	}
	return result
}

// Note adds a piece of text to the end of a tool's result.
func Note(result codec.Raw, text string) codec.Raw {
	members := codec.ObjectOf(result)
	var content []codec.Raw
	_ = codec.DecodeStored(members.Get("content"), &content) // What is no list is replaced.
	piece := codec.Object{{Name: "type", Value: codec.Quote("text")}, {Name: "text", Value: codec.Quote(text)}}
	encoded, _ := codec.Encode(append(content, piece.Encode())) // Its items are valid JSON.
	return members.With("content", encoded).Encode()
}

// IsError reports whether a tool says in its result that it failed.
func IsError(result codec.Raw) bool { return string(codec.ObjectOf(result).Get("isError")) == "true" }

// WantsInput reports whether a server answers that it has done nothing yet, and needs more from the client.
func WantsInput(result codec.Raw) bool {
	return codec.ObjectOf(result).Text("resultType") == "input_required"
}
