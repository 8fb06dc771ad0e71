package guard

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trust"
)

// Kind is what a query is about. It is the action in Cedar.
type Kind string

// The kinds of query.
const (
	ToolCall Kind = "tool_call"
	Call     Kind = "call"
	Message  Kind = "message"
)

// Outcome is the answer to a query.
type Outcome string

// The outcomes.
const (
	Allow           Outcome = "allow"
	RequireApproval Outcome = "require_approval"
	Deny            Outcome = "deny"
)

func (o Outcome) strictness() int { return slices.Index([]Outcome{Allow, RequireApproval, Deny}, o) }

// maxRulesNamed keeps a decision small, however many rules agree.
const maxRulesNamed = 16

// Query is all that policy sees, so that a decision can be replayed.
type Query struct {
	Kind       Kind         `json:"kind" enum:"tool_call,call,message"`
	AgentID    string       `json:"agent_id"`
	Action     Action       `json:"action"`
	ActionHash string       `json:"action_hash"`
	Assessment Assessment   `json:"assessment"`
	Trust      trust.Level  `json:"trust,omitzero"`
	LoweredBy  trust.Source `json:"trust_lowered_by,omitzero" doc:"What brought the trust down. Policy does not see it."`
	Tier       Tier         `json:"agent_risk_tier,omitzero" enum:"medium,high" doc:"Absent for low."`
	Pin        string       `json:"pin,omitzero" doc:"Present if the gateway asks. It names the tool's definition and the server's address."`
	Setting
}

// Label is the query's trust, and what brought it down to that.
func (q Query) Label() trust.Label { return trust.Label{Trust: q.Trust, LoweredBy: q.LoweredBy} }

// Contact asks whether an agent may call a function of another, or with no function message it.
// It has no ActionHash until it is denied.
func Contact(agent, other, function string) Query {
	kind := Message
	target := other
	if function != "" {
		kind = Call
		target = other + "." + function
	}
	return Query{Kind: kind, AgentID: agent, Assessment: Assessment{Risk: RiskUnknown},
		Action: Action{Tool: "parley", Action: string(kind), Resource: &target, Parameters: codec.Raw("{}")}}
}

// Verdict is what policy says.
type Verdict struct {
	Decision       Outcome   `json:"decision" enum:"allow,require_approval,deny"`
	Reason         string    `json:"reason"`
	Rules          []string  `json:"rules,omitzero" doc:"Those that decided, as policy/rule."`
	ApproverGroups []string  `json:"approver_groups,omitzero" doc:"An approver must be in all of them."`
	PolicyVersion  int       `json:"policy_version"`
	Redact         Redaction `json:"redact,omitzero"`
	// TTL is the shortest that any of the rules gives an approval.
	TTL time.Duration `json:"-"`
}

// Differs reports whether another verdict would have another effect.
func (v Verdict) Differs(other Verdict) bool {
	return v.Decision != other.Decision || !slices.Equal(v.ApproverGroups, other.ApproverGroups) || !reflect.DeepEqual(v.Redact, other.Redact)
}

// Judge answers queries by one version of the policies.
type Judge struct {
	Engine
	Version int
}

// Decide gives the strictest outcome that a rule or the catalogue asks for. A
// tool needs a permit; calls and messages need only that nothing forbids them.
func (j Judge) Decide(q Query) Verdict {
	v := j.outcome(q)
	v.Redact = j.Redaction(q)
	return v
}

func (j Judge) outcome(q Query) Verdict {
	rules, err := j.Match(q)
	rules = withoutDisplaced(rules)
	switch {
	case err != nil:
		return Verdict{Decision: Deny, Reason: fmt.Sprintf("%.*s", maxReasonBytes, err), PolicyVersion: j.Version}
	case len(rules) == 0 && q.Kind == ToolCall:
		return Verdict{Decision: Deny, Reason: "no policy permits it", PolicyVersion: j.Version}
	case q.Assessment.AtLeast != "":
		rules = append(rules, Rule{ID: "catalogue", Outcome: q.Assessment.AtLeast, Reason: "the catalogue of tools says so"})
	}
	v := Verdict{Decision: Allow, PolicyVersion: j.Version}
	for _, r := range rules {
		if r.Outcome.strictness() > v.Decision.strictness() {
			v = Verdict{Decision: r.Outcome, PolicyVersion: j.Version}
		}
		if r.Outcome == v.Decision {
			v.add(r)
		}
	}
	if v.Reason == "" && len(v.Rules) > 0 {
		v.Reason = "by the rule " + v.Rules[0]
	}
	return v
}

// withoutDisplaced drops the fallback rules if another rule allows the action or names its own
// approvers, and otherwise puts them last. A rule that only asks for approval does not displace them:
// an agent could match such a rule by lowering its own trust, and so escape the fallbacks' groups.
func withoutDisplaced(rules []Rule) []Rule {
	firm := slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return r.Fallback })
	if slices.ContainsFunc(firm, func(r Rule) bool { return r.Outcome == Allow || r.Group != "" }) {
		return firm
	}
	return append(firm, slices.DeleteFunc(rules, func(r Rule) bool { return !r.Fallback })...)
}

func (v *Verdict) add(r Rule) {
	v.Reason = cmp.Or(v.Reason, r.Reason)
	if len(v.Rules) < maxRulesNamed {
		v.Rules = append(v.Rules, r.ID)
	}
	if at, known := slices.BinarySearch(v.ApproverGroups, r.Group); r.Group != "" && !known {
		v.ApproverGroups = slices.Insert(v.ApproverGroups, at, r.Group)
	}
	if r.TTL != 0 {
		v.TTL = min(r.TTL, cmp.Or(v.TTL, r.TTL))
	}
}

// Decided records a query and its answer.
type Decided struct {
	DecisionID string   `json:"decision_id" doc:"Also the id of the approval, if it needs one."`
	CallID     string   `json:"call_id,omitzero"`
	EditOf     string   `json:"edit_of,omitzero" doc:"The approval, if a person asked this by editing its action."`
	ReviewOf   string   `json:"review_of,omitzero" doc:"The action, if this overrules what policy said of it before."`
	Occasion   Occasion `json:"occasion,omitzero" enum:"begin,consume,repeat" doc:"When that review was made."`
	Query
	Terms
	Verdict
	RedactedHash    string        `json:"redacted_hash,omitzero" doc:"Of the action as its tool is to get it, if a field is blanked for that."`
	WholeParameters access.Sealed `json:"whole_parameters,omitzero" doc:"If a field is blanked for the record: what policy is asked about again."`
}

// Occasion is when policy is asked again about an action.
type Occasion string

// The occasions.
const (
	AtBegin   Occasion = "begin"
	AtConsume Occasion = "consume"
	AtRepeat  Occasion = "repeat"
)

// Mutates reports whether the agent or the catalogue says that the action changes something.
func (q Query) Mutates() bool { return q.Action.MutatesState || q.Assessment.MutatesState }

func (f Decided) Header() event.Envelope {
	return event.Envelope{Type: "parley.action.decided.v1", Subject: f.DecisionID}
}

// ApprovalID is empty for a decision that has nothing to do with one.
func (f Decided) ApprovalID() string {
	if f.EditOf == "" && f.Decision == RequireApproval {
		return cmp.Or(f.ReviewOf, f.DecisionID)
	}
	return f.EditOf
}

// Err is a denial as a refusal.
func (f Decided) Err() error {
	return fault.PolicyDenied.New("policy denies %s: %s", strings.TrimSpace(f.Action.Name()+" "+f.Action.ResourceName()), f.Reason)
}
