package gateway

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/guard"
)

const (
	// MaxTools bounds one server's list.
	MaxTools = 500
	// MaxToolBytes keeps it within one event.
	MaxToolBytes = 700 << 10
	// ShortDigest is how much of a digest is enough to name a definition.
	ShortDigest = 24
	reading     = "reading:"
)

var toolName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

// Status says whether a person has accepted a tool as it is.
type Status string

// The statuses of a tool.
const (
	StatusNew     Status = "new"
	StatusPinned  Status = "pinned"
	StatusChanged Status = "changed"
)

// Listed is a tool as its server describes it.
type Listed struct {
	Name       string    `json:"name"`
	Definition codec.Raw `json:"definition" doc:"MCP's Tool. The hints in it are the server's own word."`
	Digest     string    `json:"digest" doc:"Of the definition."`
}

// Tool is one of a server's, and what a person has said of it.
type Tool struct {
	Listed
	Status     Status        `json:"status" enum:"new,pinned,changed"`
	Accepted   codec.Raw     `json:"pinned_definition,omitzero" doc:"For one that has changed: what was pinned."`
	Idempotent bool          `json:"idempotent,omitzero"`
	Gone       bool          `json:"gone,omitzero" doc:"The server no longer lists it."`
	ShownTo    []event.Actor `json:"shown_to,omitzero" doc:"Those who can pin this definition without its digest."`
}

// Offered reports whether agents may see and call the tool.
func (t Tool) Offered() bool { return t.Status == StatusPinned && !t.Gone }

// HasChangedBack reports whether a tool that is withheld is again as it was pinned.
func (t Tool) HasChangedBack() bool {
	accepted, _ := ReadList([]codec.Raw{t.Accepted}) // It was read when it was pinned.
	return t.Status == StatusChanged && len(accepted) == 1 && accepted[0].Digest == t.Digest
}

// knownTo reports whether a pin by that person would accept nothing that they have not been shown.
func (t Tool) knownTo(person event.Actor) bool {
	return t.Status == StatusPinned || slices.Contains(t.ShownTo, person)
}

// CheckShown refuses a pin by a person who has not been shown the tool as it is now.
func (t Tool) CheckShown(server string, person event.Actor) error {
	if t.knownTo(person) {
		return nil
	}
	return fault.VersionConflict.At("name", "you have not been shown %s as it is now; read it with 'parley servers diff %s', or pin it by its digest", t.Name, server)
}

// WhyWithheld is for a tool that is not offered.
func (t Tool) WhyWithheld() string {
	switch {
	case t.Gone:
		return "the server no longer has the tool"
	case t.Status == StatusChanged:
		return "the tool has changed, and is withheld until a person accepts that"
	default:
		return "the server has no such tool that a person has pinned"
	}
}

// Input returns a function with the tool's input schema, by which arguments can be checked.
func (l Listed) Input() function.Function {
	return function.Function{Name: "tool", InputSchema: codec.ObjectOf(l.Definition).Get("inputSchema")}
}

// ToolsSeen records how a server's list differs from the one before.
type ToolsSeen struct {
	Server   string   `json:"server"`
	Tools    []Listed `json:"tools,omitzero" doc:"Those that are new, different or back, or new to whoever has asked."`
	Gone     []string `json:"gone,omitzero"`
	Withheld []string `json:"withheld,omitzero" doc:"Those of the tools that were pinned until now."`
}

// Pin is a person's word on one tool.
type Pin struct {
	Name         string        `json:"name" required:"true"`
	MutatesState *bool         `json:"mutates_state,omitzero" nullable:"false" doc:"By default as it was pinned before, or true."`
	Risk         guard.Risk    `json:"risk,omitzero" enum:"low,medium,high,critical" doc:"By default as it was pinned before, or medium."`
	AtLeast      guard.Outcome `json:"at_least,omitzero" enum:"allow,require_approval,deny" doc:"No policy can decide more leniently. By default as it was before; allow takes that away."`
	Idempotent   bool          `json:"idempotent,omitzero" doc:"Running it twice is as good as once, so a call that is in doubt can be made again."`
	Digest       string        `json:"digest,omitzero" doc:"Of the definition that the person has read. If the tool has another by now, it is not pinned. Without it, the definition must have been shown to the caller."`
}

// Pins is the request to pin tools.
type Pins struct {
	Tools []Pin `json:"tools" required:"true" maxItems:"500"`
}

// Pinned records that a person accepts tools with those definitions.
type Pinned struct {
	Server string `json:"server"`
	Tools  []Pin  `json:"tools"`
}

// Unpinned makes a tool new again.
type Unpinned struct {
	Server string `json:"server"`
	Tool   string `json:"tool"`
}

func (f ToolsSeen) Header() event.Envelope {
	return event.Envelope{Type: "parley.server.tools_seen.v1", Subject: f.Server}
}

func (f Pinned) Header() event.Envelope {
	return event.Envelope{Type: "parley.server.pinned.v1", Subject: f.Server}
}

func (f Unpinned) Header() event.Envelope {
	return event.Envelope{Type: "parley.server.unpinned.v1", Subject: f.Server}
}

func search(tools []Tool, name string) (int, bool) {
	return slices.BinarySearchFunc(tools, name, func(t Tool, name string) int { return strings.Compare(t.Name, name) })
}

// Tool returns the zero Tool for a name that the server has not listed.
func (s Server) Tool(name string) Tool {
	if at, found := search(s.Tools, name); found {
		return s.Tools[at]
	}
	return Tool{}
}

// Listing returns the tools as the server last listed them.
func (s Server) Listing() (listed []Listed) {
	for _, tool := range s.Tools {
		if !tool.Gone {
			listed = append(listed, tool.Listed)
		}
	}
	return listed
}

// PinOf ties an action to the tool as it is now, on the server where it is now.
func (s Server) PinOf(t Tool) string {
	return canon.ShortSum(fmt.Sprint(s.Setup.Place, t.Digest, t.Idempotent))
}

// readingPin is that of a request for a resource or a prompt, which have none of their own.
func (s Server) readingPin() string { return reading + s.PinOf(Tool{}) }

// IsReading reports whether a pin is that of a request for a resource or a prompt.
func IsReading(pin string) bool { return strings.HasPrefix(pin, reading) }

// ReadList checks the tools that a server lists.
func ReadList(definitions []codec.Raw) ([]Listed, error) {
	if len(definitions) > MaxTools {
		return nil, fault.LimitReached.New("it lists more than %d tools, which is the limit", MaxTools)
	}
	var (
		listed []Listed
		size   int
	)
	for _, definition := range definitions {
		members := codec.ObjectOf(definition)
		tool := Listed{Name: members.Text("name"), Definition: definition}
		size += len(definition)
		switch {
		case size > MaxToolBytes:
			return nil, fault.LimitReached.New("its tools take more than %d bytes, which is the limit", MaxToolBytes)
		case !toolName.MatchString(tool.Name):
			continue // MCP allows no such name, so nobody can pin it.
		case slices.ContainsFunc(listed, func(other Listed) bool { return other.Name == tool.Name }):
			return nil, fault.InvalidField.New("it lists the tool %q twice", tool.Name)
		}
		if err := codec.CheckDepth(tool.Name, definition); err != nil {
			return nil, err
		}
		// These two mean nothing to a model, and may differ each time. Agents get them as they were pinned.
		form, err := canon.Form(members.Without("_meta", "icons").Encode())
		if err != nil {
			return nil, fault.Within(tool.Name, err)
		}
		tool.Digest = canon.Sum(form)
		listed = append(listed, tool)
	}
	return listed, nil
}

// See decides on a server's list. For a person, it also records what they are shown for the first time. For Parley itself,
// it records only what has happened to pinned tools, so that a server whose descriptions keep changing cannot fill the log.
func (s Server) See(listed []Listed, viewer event.Actor) []event.Fact {
	personLooks := viewer != event.System
	matters := func(t Tool) bool { return personLooks || t.Status == StatusPinned }
	return s.differences(listed, matters, func(t Tool) bool { return t.knownTo(viewer) })
}

// Discover decides on a list that a person has asked for and is not shown. It must be stored as Parley's own doing.
func (s Server) Discover(listed []Listed) []event.Fact {
	always := func(Tool) bool { return true }
	return s.differences(listed, always, always)
}

func (s Server) differences(listed []Listed, matters, isFamiliar func(Tool) bool) []event.Fact {
	seen := ToolsSeen{Server: s.Setup.Name}
	for _, now := range listed {
		known := s.Tool(now.Name)
		if known.Digest == now.Digest && !known.Gone && isFamiliar(known) || !matters(known) {
			continue
		}
		seen.Tools = append(seen.Tools, now)
		if known.Status == StatusPinned && known.Digest != now.Digest {
			seen.Withheld = append(seen.Withheld, now.Name)
		}
	}
	for _, known := range s.Tools {
		if !known.Gone && matters(known) && !slices.ContainsFunc(listed, func(now Listed) bool { return now.Name == known.Name }) {
			seen.Gone = append(seen.Gone, known.Name)
		}
	}
	if len(seen.Tools)+len(seen.Gone) == 0 {
		return nil
	}
	return []event.Fact{seen}
}

// afterSeeing leaves a tool changed even if it has changed back, since only a person can say that it is to be trusted again.
func afterSeeing(tools []Tool, seen ToolsSeen, viewer event.Actor) []Tool {
	tools = slices.Clone(tools)
	for _, now := range seen.Tools {
		at, known := search(tools, now.Name)
		if !known {
			tools = slices.Insert(tools, at, Tool{Status: StatusNew})
		}
		t := &tools[at]
		if t.Digest != now.Digest {
			t.ShownTo = nil
		}
		if viewer != event.System && !slices.Contains(t.ShownTo, viewer) {
			t.ShownTo = append(slices.Clip(t.ShownTo), viewer)
		}
		if t.Status == StatusPinned && t.Digest != now.Digest {
			t.Status, t.Accepted = StatusChanged, t.Definition
		}
		if t.Gone = false; t.Status != StatusPinned {
			t.Listed = now
		}
	}
	for _, name := range seen.Gone {
		if at, known := search(tools, name); known {
			tools[at].Gone = true
		}
	}
	return slices.DeleteFunc(tools, func(t Tool) bool { return t.Gone && t.Status == StatusNew })
}

// Pin decides on a person's accepting tools, which also puts them in the catalogue.
func (s Server) Pin(by event.Actor, wanted Pins, catalogue guard.Catalogue) ([]event.Fact, error) {
	if len(wanted.Tools) == 0 || len(wanted.Tools) > MaxTools {
		return nil, fault.InvalidField.At("tools", "give 1 to %d", MaxTools)
	}
	pinned := Pinned{Server: s.Setup.Name}
	var profiles []guard.ActionProfile
	for i, pin := range wanted.Tools {
		tool := s.Tool(pin.Name)
		if err := s.CheckPin(by, pin); err != nil {
			return nil, fault.Within("tools."+strconv.Itoa(i), err)
		}
		profile, _ := catalogue.Profile(s.Setup.Name, pin.Name)
		profile.Action, profile.AtLeast = pin.Name, cmp.Or(pin.AtLeast, profile.AtLeast)
		if pin.AtLeast == guard.Allow {
			profile.AtLeast = ""
		}
		if tool.Status == StatusNew {
			profile = profile.Cautious()
		}
		profile.MutatesState, profile.Risk = cmp.Or(pin.MutatesState, profile.MutatesState, new(true)), cmp.Or(pin.Risk, profile.Risk, guard.RiskMedium)
		pin.MutatesState, pin.Risk, pin.Digest = profile.MutatesState, profile.Risk, tool.Digest
		profiles, pinned.Tools = append(profiles, profile), append(pinned.Tools, pin)
	}
	entry, err := catalogue.Extend(s.Setup.Name, "tools", profiles)
	return append([]event.Fact{pinned}, entry...), err
}

// CheckPin refuses one that the person cannot make now.
func (s Server) CheckPin(by event.Actor, pin Pin) error {
	tool := s.Tool(pin.Name)
	// Policy sees names in lower case.
	twin := slices.IndexFunc(s.Tools, func(t Tool) bool {
		return t.Status != StatusNew && t.Name != pin.Name && strings.EqualFold(t.Name, pin.Name)
	})
	switch {
	case len(s.Tools) == 0:
		return fault.InvalidField.At("name", "the server lists no tools, and may still be starting; ask it again with 'parley servers show %s'", s.Setup.Name)
	case tool.Name == "" || tool.Gone:
		return fault.InvalidField.At("name", "the server %s lists no tool %.140q", s.Setup.Name, pin.Name)
	case pin.Digest != "" && len(pin.Digest) < ShortDigest:
		return fault.InvalidField.At("digest", "give at least its first %d digits", ShortDigest)
	case !strings.HasPrefix(tool.Digest, pin.Digest):
		return fault.VersionConflict.At("digest", "%s has another digest, so it may have changed again since it was read; see 'parley servers diff %s'", pin.Name, s.Setup.Name)
	case pin.Digest == "" && !tool.knownTo(by):
		return tool.CheckShown(s.Setup.Name, by)
	case twin >= 0:
		return fault.InvalidField.At("name", "policy could not tell %s from %s, which is pinned", pin.Name, s.Tools[twin].Name)
	case codec.ObjectOf(tool.Input().InputSchema).Text("type") != "object":
		return fault.InvalidField.At("name", "the arguments of %s are not an object, as MCP requires", pin.Name)
	}
	if _, err := function.CheckAll([]function.Function{tool.Input()}); err != nil {
		return fault.InvalidField.At("name", "calls of %s could not be checked against its schema: %s", pin.Name, strings.TrimPrefix(err.Error(), "functions.0."))
	}
	return nil
}

func afterPinning(tools []Tool, pinned Pinned) []Tool {
	tools = slices.Clone(tools)
	for _, pin := range pinned.Tools {
		if at, known := search(tools, pin.Name); known {
			tools[at] = Tool{Listed: tools[at].Listed, Status: StatusPinned, Idempotent: pin.Idempotent, ShownTo: tools[at].ShownTo}
		}
	}
	return tools
}

// Unpin decides on withholding a tool.
func (s Server) Unpin(name string) ([]event.Fact, error) {
	switch s.Tool(name).Status {
	case "":
		return nil, fault.NotFound.At("tool", "the server %s lists no tool %.140q", s.Setup.Name, name)
	case StatusNew:
		return nil, nil
	default:
		return []event.Fact{Unpinned{s.Setup.Name, name}}, nil
	}
}

func afterUnpinning(tools []Tool, unpinned Unpinned) []Tool {
	tools = slices.Clone(tools)
	at, known := search(tools, unpinned.Tool)
	switch {
	case !known:
	case tools[at].Gone:
		return slices.Delete(tools, at, at+1)
	default:
		tools[at] = Tool{Listed: tools[at].Listed, Status: StatusNew, ShownTo: tools[at].ShownTo}
	}
	return tools
}
